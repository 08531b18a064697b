"""Batch jobs of several nodes, and the signals of a batch system."""

import os
import signal
import sys
import textwrap
import time

import pytest
from support import eventually
from watching import ROOST

import roost

#: Saves when it is told to stop, and ends at once if it finds that it has saved before.
TRAIN = """
import os, socket, subprocess, time, roost

def train(saved):
    open(saved + ".started", "w").close()
    if os.path.exists(saved):
        return "resumed"
    while not roost.should_stop():
        time.sleep(0.02)
    time.sleep(0.5)
    open(saved, "w").close()
    return "unfinished"

def await_file(name):
    while not os.path.exists(name):
        time.sleep(0.05)
"""
MEET = "hostname >>met; until [ $(wc -l <met) = 4 ]; do sleep 0.1; done"


@pytest.fixture
def train():
    names = {}
    exec(TRAIN, names)
    return names["train"]


def test_a_client_and_roost_run_use_every_node_of_their_slurm_job(in_site, tmp_path):
    (tmp_path / "job.py").write_text(
        "import socket, roost\n"
        "with roost.Client() as client:\n"
        "    print(*sorted(client.run(socket.gethostname).values()))\n"
        "    hosts = client.cluster_status()['hosts']\n"
        "    print(*{x['memory_bytes'] >> 20 for x in hosts})\n"
    )
    (tmp_path / "job.sh").write_text(
        f"#!/bin/sh\n{sys.executable} job.py\n{ROOST} run --array 1-4 -- sh -c '{MEET}'\nsort met\n"
        "pgrep roost; ls $TMPDIR\n"
    )
    program = """
        import os
        os.mkdir("tmp")
        os.system("TMPDIR=$PWD/tmp sbatch -Q -W -p wide -N2 -c2 --mem=1256M -o out job.sh; cat out")
    """
    hosts = ["localhost", "localhost", "second", "second"]
    assert in_site(program, "wide_slurm") == [*hosts, "1000", *hosts]


@pytest.mark.parametrize("nodes", [1, 2])
def test_scancel_lets_a_task_save_and_costs_it_nothing(in_site, nodes):
    program = f"""
        with roost.SLURMCluster(cores=1, memory="1GB", queue="wide", poll_interval=1,
                                nodes={nodes}) as cluster, roost.Client(cluster) as client:
            cluster.scale(jobs=1)
            client.wait_for_workers({nodes})
            print(*sorted(client.run(socket.gethostname).values()), len(cluster.jobs))
            task = client.submit(train, os.path.abspath("saved"))
            await_file("saved.started")
            subprocess.run(["scancel", cluster.jobs[0]["id"]], check=True)
            await_file("saved")
            print(task.result(), task.usage().attempts)
    """
    hosts = ["localhost", "second"][:nodes]
    assert in_site(TRAIN + textwrap.dedent(program), "wide_slurm") == [*hosts, "1", "resumed", "1"]


def test_the_grace_time_of_a_preemption_reaches_the_nanny(in_site):
    program = """
        with roost.SLURMCluster(1, cores=1, memory="1GB", queue="patient",
                                poll_interval=1) as cluster, roost.Client(cluster) as client:
            task = client.submit(train, os.path.abspath("saved"))
            await_file("saved.started")
            while "roost-signals" not in subprocess.getoutput("squeue -s -o %j"):
                time.sleep(0.1)
            os.system("sbatch -Q -p urgent -c 8 --mem=1M -o /dev/null --wrap true")
            print(task.result(), task.usage().attempts)
    """
    assert in_site(TRAIN + textwrap.dedent(program), "wide_slurm") == ["resumed", "1"]


@pytest.mark.parametrize("system", ["lsf", "pbs"])
def test_the_launchers_of_lsf_and_pbs_start_a_nanny_on_each_node(system, in_site, tmp_path):
    """These stand in for the real ones as their manuals have them: pbsdsh passes on no input."""
    launchers = {
        "blaunch": '[ "$1" = -no-shell ] && export NODE=$2 && shift 2 && exec "$@"',
        "pbsdsh": 'export NODE=$(sed -n "$(($2 + 1))p" nodes) && shift 3 && exec "$@" </dev/null',
    }
    for name, text in launchers.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "nodes").write_text("left\nleft\nright\n")
    variables = {
        "lsf": {"LSB_JOBID": "7", "LSB_MCPU_HOSTS": "left 2 right 1 "},
        "pbs": {"PBS_JOBID": "7.server", "PBS_NODEFILE": "nodes"},
    }[system]
    program = f"""
        import os, roost
        os.environ.update({variables}, PATH=os.getcwd() + ":" + os.environ["PATH"])
        with roost.Client() as client:
            print(*sorted(set(client.run(os.getenv, "NODE").values())))
    """
    assert in_site(program) == ["left", "right"]


def test_a_function_that_asks_gets_its_grace_and_its_result_does_not_count(client, train, tmp_path):
    late = client.options(time_limit=1, grace=60).submit(train, str(tmp_path / "late"))
    with pytest.raises(roost.TimeLimitExceeded):
        late.result()
    assert (tmp_path / "late").exists()
    unwanted = client.options(grace=60).submit(train, str(tmp_path / "unwanted"))
    eventually((tmp_path / "unwanted.started").exists)
    unwanted.cancel()
    eventually((tmp_path / "unwanted").exists)
    assert client.gather(client.map(lambda _: roost.should_stop(), range(4))) == [False] * 4


def test_a_function_that_does_not_ask_may_finish_during_a_drain(make_hosts, tmp_path):
    def finish():
        (tmp_path / "started").touch()
        while "nanny.draining" not in (tmp_path / "a/log").read_text():
            time.sleep(0.02)
        return os.getpid()

    hosts = make_hosts()
    hosts.add_nanny("a")
    with roost.Client(hosts.file) as client:
        task = client.submit(finish)
        eventually((tmp_path / "started").exists)
        hosts.processes["a"].send_signal(signal.SIGTERM)
        assert task.result(60) > 0


def test_a_signal_to_a_worker_alone_still_ends_it_and_its_forks(client, tmp_path):
    def end_a_fork():
        if (child := os.fork()) == 0:
            time.sleep(600)
        os.kill(child, signal.SIGTERM)
        return os.waitpid(child, 0)[1]

    def stay(path):
        if not path.exists():
            path.write_text(str(os.getpid()))
            time.sleep(600)
        return "again"

    assert client.submit(end_a_fork).result(60) == signal.SIGTERM
    task = client.submit(stay, tmp_path / "pid")
    eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGTERM)
    assert task.result(60) == "again"


def test_a_nanny_offers_only_what_slurm_has_granted(make_hosts):
    hosts = make_hosts()
    granted = {"SLURM_JOB_ID": "9", "SLURM_CPUS_ON_NODE": "1", "SLURM_MEM_PER_CPU": "1024"}
    hosts.start("a", ["nanny"], granted)
    eventually(lambda: "workers=1 memory=768 MiB" in (hosts.folder / "a/log").read_text())
