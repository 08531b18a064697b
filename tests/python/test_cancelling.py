"""A task that is cancelled is told by whom."""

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


def test_its_clients_death_is_named(make_hosts, script, tmp_path):
    source = """
        import os, pathlib, sys, time, types, roost
        class Box:
            def put(self, content): self.content = content
        def run(began):
            began.touch()
            time.sleep(600)
        client, began = roost.Client(sys.argv[1]), pathlib.Path(sys.argv[2])
        box = client.options(name="box").spawn(Box)
        box.put(types.SimpleNamespace(task=client.submit(run, began))).result()
        while not began.exists():
            time.sleep(0.01)
        os._exit(0)
    """
    hosts = make_hosts("--liveness", "2s")
    hosts.add_nanny("a")
    script(source, hosts.file, tmp_path / "began")
    with roost.Client(hosts.file) as client:
        assert client.lookup("box").content.task.exception().reason == "its client has left"


@pytest.mark.parametrize("limit", [0, "0s", 1e30, float("inf"), -1])
def test_a_time_limit_that_limits_nothing_is_refused(hosts_client, limit):
    with pytest.raises(roost.InvalidRequest, match="time_limit"):
        hosts_client.options(time_limit=limit)
