"""SLURMCluster, LSFCluster and SSHCluster. tests/scenarios/pools has the servers they run on."""

import json
import os
import socket
import sys
from pathlib import Path

import pytest
from support import eventually

import roost

SCRIPTS = Path(__file__).parents[1] / "scenarios" / "pools"


@pytest.fixture
def lsf(tmp_path, monkeypatch):
    """The folder of a stand-in for LSF, which is on the PATH."""
    folder = tmp_path / "lsf"
    folder.mkdir()
    for name in ("bsub", "bjobs", "bkill"):
        (folder / name).symlink_to(SCRIPTS / "lsf.py")
    monkeypatch.setenv("PATH", f"{folder}:{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("LSF_ENVDIR", str(folder))
    return folder


@pytest.fixture
def on_loopback(tmp_path):
    return {"scheduler_options": {"host": "127.0.0.1"}, "shared_temp_directory": tmp_path / "own"}


def test_a_dask_jobqueue_program_runs_on_lsf_through_compat(in_site, lsf):
    program = """
        import roost.compat
        roost.compat.install()
        from dask_jobqueue import LSFCluster
        from distributed import Client

        cluster = LSFCluster(cores=1, memory='3GB', job_extra=['-R rusage[mem=2048,scratch=8000]'],
                             local_directory='$TMPDIR', walltime='12:00')
        cluster.scale(2)
        client = Client(cluster)
        print(client.submit(lambda x: x + 1, 41).result())
        client.wait_for_workers(2)
    """
    assert in_site(program) == ["42"]
    assert "#BSUB -W 720\n" in (lsf / "101" / "script").read_text()
    assert sorted(path.parent.name for path in lsf.glob("*/status")) == ["101", "102"]


def test_slurm_adapts_through_compat_and_close_leaves_nothing(in_site):
    program = """
        import os, subprocess, roost.compat
        roost.compat.install()
        from dask_jobqueue import SLURMCluster
        from distributed import Client

        with SLURMCluster(cores=2, processes=2, memory="2GB", queue="main", walltime="12:00",
                          job_script_prologue=["export GREETING=hello"]) as cluster:
            cluster.adapt(maximum_jobs=2)
            print(len(cluster.jobs))
            with Client(cluster) as client:
                print(client.submit(os.getenv, "GREETING").result())
            print(len(cluster.jobs), subprocess.getoutput("squeue -h -o %l"))
        print(repr(subprocess.getoutput("squeue -h")), os.listdir(os.path.expanduser("~/.roost")))
    """
    assert in_site(program, "slurm") == ["0", "hello", "1", "12:00", "''", "[]"]


def test_ssh_hosts_run_work_through_compat(in_site):
    program = """
        import socket, roost.compat
        roost.compat.install()
        from distributed import Client, SSHCluster

        options = {"nthreads": 1, "memory_limit": "1GiB"}
        with SSHCluster(["alpha", "beta"], {"username": "root"}, options) as cluster:
            cluster.wait_for_workers(2)
            print(*sorted(Client(cluster).run(socket.gethostname).values()))
    """
    assert in_site(program, "sshd") == ["alpha", "beta"]


def test_a_job_that_dies_reaches_the_caller_and_the_log(lsf, on_loopback, caplog):
    dying = {"job_script_prologue": ["echo no licence >&2; exit 3"], "poll_interval": 0.5}
    with (
        roost.LSFCluster(1, cores=1, memory="1GB", **dying, **on_loopback) as cluster,
        roost.Client(cluster) as client,
    ):
        with pytest.raises(roost.WorkersUnavailable, match="no licence") as raised:
            client.submit(int).result(120)
        assert len(raised.value.jobs) == 3
        with pytest.raises(roost.WorkersUnavailable, match="no licence"):
            client.wait_for_workers(1, timeout=120)
    assert "no licence" in caplog.text


def test_scaling_counts_workers_jobs_cores_or_memory(lsf, on_loopback):
    (lsf / "closed").touch()
    with roost.LSFCluster(cores=4, processes=2, memory="1GB", **on_loopback) as cluster:
        for wish, jobs in [
            ({"n": 3}, 2),
            ({"jobs": 1}, 1),
            ({"cores": 9}, 3),
            ({"memory": "2GB"}, 2),
        ]:
            cluster.scale(**wish)
            eventually(lambda n=jobs: [x["state"] for x in cluster.jobs].count("queued") == n)
        assert "--workers 2 " in cluster.job_script()
    assert cluster.status == "closed"
    with pytest.raises(roost.InvalidRequest, match="closed"):
        cluster.scale(1)


def test_adapt_keeps_within_every_maximum(lsf, on_loopback):
    (lsf / "closed").touch()
    with roost.LSFCluster(cores=4, memory="1GB", **on_loopback) as cluster:
        for wish, bounds in [
            ({"maximum_jobs": 2, "maximum_cores": 1000}, (0, 2)),
            ({"maximum_memory": "3.5GB"}, (0, 3)),
            ({"maximum": 1}, (0, 1)),
            ({"minimum": 6, "maximum": 6}, (2, 2)),
            ({}, (0, 100)),
        ]:
            cluster.adapt(**wish)
            (pool,) = json.loads(cluster._ask("status", "--json"))["pools"]
            assert (pool["minimum"], pool["maximum"]) == bounds


@pytest.mark.parametrize(
    ("wrong", "kind", "words"),
    [
        ({"wall_time": "1h"}, TypeError, "did you mean walltime"),
        ({"worker_extra_args": ["--lifetiem", "1h"]}, roost.InvalidRequest, "mean '--lifetime'"),
        ({"shebang": "#!/bin/tcsh"}, roost.InvalidRequest, "for bash, sh"),
        ({"config_name": "site"}, roost.InvalidRequest, "no jobqueue.site"),
        ({"scheduler_options": {"contact_address": "x"}}, roost.InvalidRequest, "contact_address"),
        ({"scheduler_options": {"interface": "absent"}}, roost.InvalidRequest, "no interface"),
        ({"queue": ["a", "b"]}, roost.InvalidRequest, "queue needs a text"),
        ({"job_script_prologue": [None]}, roost.InvalidRequest, "needs a text, not None"),
        ({"memory": None}, roost.InvalidRequest, "^pool 'slurm', memory: say how much"),
        ({"queue": 'a"\n[pool.b]'}, roost.InvalidRequest, "queue: a directive cannot hold"),
        ({"scheduler_options": {"host": "127.0.0.1:x"}}, roost.InvalidRequest, "127.0.0.1:x"),
    ],
)
def test_a_mistake_is_named_before_anything_is_submitted(on_loopback, wrong, kind, words):
    with pytest.raises(kind, match=words):
        roost.SLURMCluster(**{"cores": 1, "memory": "1GB"} | on_loopback | wrong)
    assert not list(on_loopback["shared_temp_directory"].glob("*"))


@pytest.mark.filterwarnings("error::UserWarning")
def test_dask_jobqueues_keywords_are_honoured_or_harmless(lsf, on_loopback):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    given = on_loopback | {"scheduler_options": {"interface": "lo", "dashboard_address": address}}
    harmless = {"ncpus": 2, "mem": 10**9, "use_stdin": True, "shebang": "#!/usr/bin/env bash"}
    with roost.LSFCluster(cores=2, memory="1GB", **given, **harmless) as cluster:
        cluster.adapt(maximum=2, interval="1s", wait_count=3)
        (listens,) = json.loads(Path(cluster.scheduler_address).read_text())["addresses"]
        assert listens.startswith("127.0.0.1:")
        assert address in cluster.dashboard_link


def test_a_killed_program_leaves_no_job(lsf, tmp_path, script):
    (lsf / "closed").touch()
    program = """
        import os, sys, time, roost
        cluster = roost.LSFCluster(1, cores=1, memory="1GB", shared_temp_directory=sys.argv[1],
                                   scheduler_options={"host": "127.0.0.1"})
        while [job["id"] for job in cluster.jobs] != ["101"]:
            time.sleep(0.1)
        os.kill(os.getpid(), 9)
    """
    script(program, tmp_path, status=-9)
    eventually((lsf / "101" / "status").exists)


def test_dask_jobqueues_requests_shebang_and_epilogue_are_honoured(lsf, on_loopback, tmp_path):
    given = {"job_cpu": 1, "job_mem": "3G", "shebang": "#!/bin/bash -l"}
    with roost.SLURMCluster(cores=2, memory="1GiB", **given, **on_loopback) as cluster:
        script = cluster.job_script()
    assert script.startswith("#!/bin/bash -l\n")
    for part in ["--cpus-per-task=1\n", "--mem=3072M", "--workers 2 ", "--host-memory 1024MiB"]:
        assert part in script
    last = [f"echo $roost_status > {tmp_path}/after"]
    with roost.LSFCluster(1, cores=1, memory="1GB", job_script_epilogue=last, **on_loopback) as one:
        one.wait_for_workers(1, timeout=120)
        assert not (tmp_path / "after").exists()
    assert (tmp_path / "after").read_text() == "0\n"


def test_jobqueue_yaml_gives_the_defaults(tmp_path, script, monkeypatch):
    monkeypatch.setenv("DASK_CONFIG", str(tmp_path / "jobqueue.yaml"))
    (tmp_path / "jobqueue.yaml").write_text("""
        jobqueue:
          pbs: {name: dask-worker, cores: 4, memory: 8GiB, queue: short, project: null,
                walltime: '02:00:00', worker-command: distributed.cli.dask_worker,
                resource-spec: 'select=1:ncpus=4:mem=9gb', job-extra-directives: []}
          sexagesimal: {cores: 1, memory: 1GB, walltime: 1:30:00}
    """)
    program = """
        import sys, pytest, roost
        here = {"shared_temp_directory": sys.argv[1], "scheduler_options": {"host": "127.0.0.1"}}
        with roost.PBSCluster(queue="long", **here) as cluster:
            text = cluster.job_script()
        for part in ['-q "long"', "walltime=02:00:00", "mem=9gb", "--workers 4 "]:
            assert part in text, text
        assert text.count("select=") == 1
        with pytest.raises(roost.InvalidRequest, match="in quotes"):
            roost.SLURMCluster(config_name="sexagesimal", **here)
    """
    script(program, tmp_path)


@pytest.mark.slow
def test_the_defaults_of_the_real_dask_jobqueue_fit_every_cluster(in_site):
    program = """
        import dask_jobqueue, roost
        for name in ("SLURM", "LSF", "PBS", "SGE", "HTCondor"):
            with getattr(roost, name + "Cluster")(cores=1, memory="1GB") as cluster:
                print(cluster.status)
    """
    assert in_site(program) == ["running"] * 5


def test_python_may_be_a_command_that_ends_with_the_interpreter(lsf, on_loopback):
    python = f"env 'WRAPPED=a b' {sys.executable}"
    with (
        roost.LSFCluster(1, cores=1, memory="1GB", python=python, **on_loopback) as cluster,
        roost.Client(cluster) as client,
    ):
        assert client.submit(os.getenv, "WRAPPED").result(120) == "a b"
