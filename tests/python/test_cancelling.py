"""A task that is cancelled is told by whom."""

import subprocess
import sys

import pytest
from support import eventually, hold

import roost


@pytest.mark.parametrize("as_gang", [False, True])
def test_another_clients_restart_is_named(hosts, hosts_client, as_gang, tmp_path):
    if as_gang:
        task = hosts_client.gang(lambda _: hold(tmp_path), size=1)
    else:
        task = hosts_client.submit(hold, tmp_path)
    eventually((tmp_path / "pid").exists)
    with roost.Client(hosts.file) as other:
        other.restart()
    assert task.exception().reason == "the cluster was restarted"


def test_its_clients_death_is_named(hosts, hosts_client, tmp_path):
    source = (
        "import pathlib, sys, time, roost\n"
        "def run(path): path.touch(); time.sleep(600)\n"
        "task = roost.Client(sys.argv[1]).submit(run, pathlib.Path(sys.argv[2]))\n"
        "print(task.id, flush=True); task.result()"
    )
    command = [sys.executable, "-c", source, hosts.file, tmp_path / "began"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as program:
        task = program.stdout.readline().strip()
        eventually((tmp_path / "began").exists)
        program.kill()
    eventually(lambda: hosts_client.explain(task)["state"] != "running")
    assert "its client has left" in hosts_client.explain(task)["reason"]


@pytest.mark.parametrize("limit", [0, "0s", 1e30, float("inf"), -1])
def test_a_time_limit_that_limits_nothing_is_refused(hosts_client, limit):
    with pytest.raises(roost.InvalidRequest, match="time_limit"):
        hosts_client.options(time_limit=limit)
