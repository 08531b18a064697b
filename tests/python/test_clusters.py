"""Clients, local clusters, other hosts, and the life of the interpreter."""

import ctypes
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
from support import eventually, hold, is_gone

import roost


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"processes": False}, "scheduler='threads'"),
        ({"host": "192.0.2.1"}, "roost scheduler --listen"),
        ({"interface": "ib0"}, "roost scheduler --listen"),
        ({"security": {"tls_ca_file": "ca.pem"}}, "no certificates"),
        ({"deserializers": ["msgpack"]}, "every value is pickled"),
        ({"scheduler_kwargs": {"allowed_failures": 9}}, "no option allowed_failures"),
        ({"n_workers": 1, "dashboard_address": "99999"}, "cannot be served at '99999'"),
    ],
)
def test_a_keyword_that_would_matter_is_refused(given, words):
    with pytest.raises(roost.InvalidRequest, match=words):
        roost.Client(**given)


def test_scatter_places_values_on_the_named_workers(hosts_client):
    def holders(futures):
        return [set(each) for each in hosts_client.who_has(futures).values()]

    values = [bytes([n]) * 200_000 for n in range(3)]
    for name in "ab":
        futures = hosts_client.scatter(values, workers=name)
        assert holders(futures) == [{f"{name}/0"}] * 3
    futures = hosts_client.scatter(values, workers=["b/0", "a"])
    assert holders(futures) == [{"b/0"}, {"a/0"}, {"b/0"}]
    assert hosts_client.gather(futures) == values
    everywhere = hosts_client.scatter(values[:1], workers=["a", "b"], broadcast=True)
    eventually(lambda: holders(everywhere) == [{"a/0", "b/0"}])
    with pytest.raises(roost.InvalidRequest, match="no worker named 'c'"):
        hosts_client.scatter(values, workers=["a", "c"])


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_local_cluster_takes_dasks_keywords(tmp_path):
    cluster = roost.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        memory_limit=3e8,
        processes=True,
        local_directory=tmp_path / "new",
        silence_logs=50,
        dashboard_address=None,
        resources={"licence": 1},
        name="mine",
        host="127.0.0.1",
        security=True,
        memory_spill_fraction=0.7,
        scheduler_kwargs={"dashboard": False},
    )
    with cluster:
        with roost.Client(cluster) as client:
            assert client.nthreads() == client.ncores() == {"local/0": 1, "local/1": 1}
            task = client.submit(roost.this_task, resources={"licence": 1})
            assert task.result().budget_bytes == 3e8
            assert task.client is client
            with pytest.raises(roost.Unschedulable, match="licence"):
                client.submit(int, resources={"licence": 2}).result()
        with pytest.raises(roost.InvalidRequest, match="closed"):
            client.submit(int)
        with cluster.get_client() as again:
            pid = again.submit(os.getpid).result()
    assert is_gone(pid)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"n_worker": 1}, "no option n_worker; did you mean n_workers"),
        ({"n_workers": -1}, "n_workers is -1"),
        ({"memory_limit": "2 bananas"}, "memory_limit"),
        ({"address": "tcp://127.0.0.1:1"}, "cluster file"),
        ({"address": "cluster.json", "n_workers": 2}, "n_workers can only be given"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(arguments, words):
    with pytest.raises((TypeError, ValueError), match=words):
        roost.Client(**arguments)


def test_scale_adds_and_removes_workers(tmp_path):
    with roost.Client(n_workers=0) as client:
        folders = [tmp_path / name for name in "abc"]
        for each in folders:
            each.mkdir()
        futures = client.map(hold, folders)
        with pytest.raises(TimeoutError, match="0 of the 1 workers"):
            client.wait_for_workers(1, timeout=0.05)
        client.cluster.scale(3)
        eventually(lambda: all((each / "pid").exists() for each in folders))
        wide = client.options(cpus=3).submit(int)
        client.cluster.scale(1)
        assert isinstance(wide.exception(), roost.Unschedulable)
        for each in folders:
            (each / "go").touch()
        assert client.gather(futures) == ["went"] * 3
        assert list(client.cluster.workers) == ["local/0"]
        eventually(lambda: client.cluster_status()["hosts"][0]["workers"] == 1)
        assert client.submit(int).result() == 0


@pytest.mark.parametrize("where", ["local", "hosts"])
def test_restart_ends_all_work_and_replaces_the_workers(where, hosts, tmp_path):
    with roost.Client(n_workers=2) if where == "local" else roost.Client(hosts.file) as client:
        client.wait_for_workers(2)
        actor = client.spawn(list)
        actor.append(1).result()
        before = client.run(os.getpid).values()
        running = client.submit(hold, tmp_path)
        waiting = client.submit(str, running)
        eventually((tmp_path / "pid").exists)
        client.restart()
        assert all(map(is_gone, before))
        assert running.cancelled()
        assert isinstance(waiting.exception(), roost.Cancelled)
        assert isinstance(actor.append(2).exception(), roost.ActorDied)
        assert len(client.run(os.getpid)) == 2


def test_another_program_joins_a_local_cluster_by_its_file(script, tmp_path):
    file = tmp_path / "local.json"
    with roost.Client(n_workers=1) as client:
        client.write_scheduler_file(file)
        assert file.stat().st_mode & 0o777 == 0o600
        script(
            """
            import sys, roost
            with roost.Client(scheduler_file=sys.argv[1]) as guest:
                assert guest.submit(bytes.upper, b"a" * 200_000).result() == b"A" * 200_000
            """,
            file,
        )
        with roost.Client(client.cluster.scheduler_address) as second:
            assert second.submit(int).result() == 0
        assert client.submit(int).result() == 0
        (tmp_path / "notes").write_text("mine")
        with pytest.raises(roost.InvalidRequest, match="not a cluster file"):
            client.write_scheduler_file(tmp_path / "notes")


def test_values_cross_hosts(hosts_client, tmp_path):
    made = hosts_client.submit(bytes, 1 << 20, workers="a")
    assert hosts_client.submit(len, made, workers="b").result() == 1 << 20
    assert set(hosts_client.who_has([made])[made.key]) == {"a/0", "b/0"}
    assert hosts_client.nthreads("b") == {"b/0": 1}
    hosts_client.write_scheduler_file(tmp_path / "copy.json")
    with roost.Client(tmp_path / "copy.json") as second:
        assert second.scheduler_info()["workers"].keys() == {"a/0", "b/0"}
        with pytest.raises(roost.InvalidRequest, match="another client"):
            second.submit(len, made)


def test_shutdown_ends_the_scheduler_and_its_nannies(make_hosts):
    cluster = make_hosts()
    cluster.add_nanny("a")
    client = roost.Client(cluster.file)
    client.wait_for_workers(1)
    client.shutdown()
    assert [each.wait(60) for each in cluster.processes.values()] == [0, 0]
    assert client.status == "closed"


def test_another_python_on_a_host_is_named_with_ours(make_hosts, tmp_path):
    # This interpreter, made to give another version, so that the test needs no second one.
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 7, 0)")
    cluster = make_hosts()
    cluster.add_nanny("old", PYTHONPATH=str(tmp_path))
    ours = f"{sys.version_info.major}.{sys.version_info.minor}"
    with roost.Client(cluster.file) as client, pytest.raises(roost.EnvironmentFailed) as raised:
        client.submit(int).result()
    assert f"the client runs Python {ours}" in str(raised.value)
    assert "on this host is Python 3.7" in str(raised.value)


def test_a_host_without_the_clients_interpreter_takes_a_like_one(make_hosts, script):
    cluster = make_hosts()
    cluster.add_nanny("a", PATH=str(Path(sys.executable).parent))
    ended = script(
        """
        import sys
        sys.executable = "/nowhere/bin/python"
        import roost
        print(roost.Client(sys.argv[1]).submit(lambda: sys.prefix).result())
        """,
        cluster.file,
    )
    assert ended.stdout == sys.prefix + "\n"


def test_a_task_that_holds_the_gil_for_ten_liveness_timeouts_succeeds(make_hosts):
    cluster = make_hosts("--liveness", "1s")
    cluster.add_nanny("a")
    with roost.Client(cluster.file) as client:
        # A function of a PyDLL is called with the GIL held.
        future = client.submit(lambda: ctypes.PyDLL(None).sleep(10))
        assert (future.result(), future.usage().attempts) == (0, 1)


def test_ctrl_c_interrupts_any_wait(make_hosts, tmp_path):
    source = """
        import sys, roost
        client = roost.Client(sys.argv[1])  # It has no workers.
        future = client.submit(int)
        actor = client.options(mailbox=1).spawn(list)
        actor.append(1)
        deaths = roost.Actor.monitor(actor)
        for wait in (
            future.result,
            future.exception,
            lambda: client.gather([future]),
            lambda: roost.wait(future),
            lambda: next(roost.as_completed([future])),
            lambda: roost.progress(future),
            lambda: client.wait_for_workers(1),
            lambda: actor.append(2),
            deaths.next,
            lambda: [client.scatter(bytes(100_000)) for _ in range(200)],
            lambda: roost.Client(sys.argv[1] + ".absent", timeout="1h"),
        ):
            try:
                print("waiting", flush=True)
                wait()
                sys.exit("a wait ended by itself")
            except KeyboardInterrupt:
                pass
    """
    command = [sys.executable, "-c", textwrap.dedent(source), make_hosts().file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as program:
        interrupted = 0
        for _ in program.stdout:
            eventually(lambda: is_blocked(program.pid))
            program.send_signal(signal.SIGINT)
            interrupted += 1
    assert (program.returncode, interrupted) == (0, 11)


def is_blocked(pid):
    """Whether its main thread is asleep at each of several looks."""
    for _ in range(10):
        if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "S":
            return False
        time.sleep(0.01)
    return True


def test_the_interpreter_exits_with_an_unclosed_client_and_leaves_nothing(script):
    ended = script("""
        import os, threading, time, roost
        client = roost.Client(n_workers=2)
        print(*client.run(os.getpid).values(), client.submit(os.getppid).result())
        endless = client.submit(time.sleep, 1e6)
        endless.add_done_callback(id)
        def spin():
            while True:
                try:
                    endless.result(0.001)
                except roost.Error:
                    pass
        threading.Thread(target=spin, daemon=True).start()

        # This one is sure to be running Python for the extension when the interpreter ends.
        inside = threading.Event()
        class Endless:
            def __reduce__(self):
                inside.set()
                while True:
                    time.sleep(0.0001)
        threading.Thread(target=client.scatter, args=[Endless()], daemon=True).start()
        inside.wait()
    """)
    assert ended.stderr == ""
    assert [is_gone(pid) for pid in ended.stdout.split()] == [True] * 3


def test_a_fork_exits_and_leaves_its_parents_client_alone(script):
    ended = script("""
        import os, sys, roost
        client = roost.Client(n_workers=1)
        future = client.submit(bytes, 1 << 20)
        future.result()
        if os.fork() == 0:
            try:
                client.submit(int)
                sys.exit("the parent's client was used")
            except roost.InvalidRequest as refusal:
                assert "fork" in str(refusal)
            del future
            client.close()
            sys.exit(roost.Client(n_workers=1).submit(int, "7").result())
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        assert client.submit(len, future).result() == 1 << 20

        # A child that lives on must not keep the parent from ending.
        ours, childs = os.pipe()
        if os.fork() == 0:
            os.close(childs)
            os.read(ours, 1)
    """)
    assert "Traceback" not in ended.stderr


def test_a_worker_starts_with_few_modules_of_the_package(script):
    script("""
        import sys
        import roost._worker
        loaded = {name for name in sys.modules if name.startswith("roost.") and "_core" not in name}
        assert loaded == {"roost._hooks", "roost._worker", "roost._worker.ranks"}, loaded
    """)


def test_importing_the_package_loads_only_its_import_hook(script):
    script("""
        import sys
        before = set(sys.modules)
        import roost
        assert set(sys.modules) - before <= {"roost", "roost._hooks", "__future__"}
        assert not hasattr(roost, "absent")
        assert roost.__version__[0].isdigit() and roost.this_actor.stop
    """)
