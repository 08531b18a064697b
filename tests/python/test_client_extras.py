"""Calls beside a task, retries, copies, hosts by name, and tasks that outlive their client."""

import gc
import os
import socket
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import eventually, hold

import roost


def test_run_reaches_a_busy_worker_and_what_it_sets_up_stays(tmp_path):
    def busy():
        os.environ["OF_THE_TASK"] = "1"
        return hold(tmp_path)

    def set_up(value):
        os.environ["OF_THE_RUN"] = value
        return os.getpid()

    with roost.Client(n_workers=1) as client:
        task = client.submit(busy)
        eventually((tmp_path / "pid").exists)
        assert client.run(set_up, "2") == {"local/0": int((tmp_path / "pid").read_text())}
        with pytest.raises(ZeroDivisionError):
            client.run(lambda: 1 / 0)
        (tmp_path / "go").touch()
        assert task.result() == "went"
        seen = client.submit(lambda: [os.getenv("OF_THE_TASK"), os.getenv("OF_THE_RUN")])
        assert seen.result() == [None, "2"]


def test_a_task_does_not_pay_for_a_run_beside_it(tmp_path):
    with roost.Client(n_workers=1) as client:
        task = client.submit(hold, tmp_path)
        with pytest.raises(roost.WorkerCrashed):
            client.run(os.abort)

        def outlast_the_task():
            (tmp_path / "go").touch()
            eventually((tmp_path / "task has ended").exists)
            return "after"

        task.add_done_callback(lambda _: (tmp_path / "task has ended").touch())
        assert client.run(outlast_the_task) == {"local/0": "after"}
        assert task.result() == "went"


def test_retry_runs_the_failed_input_and_its_dependents_again(client, tmp_path):
    read = client.submit((tmp_path / "n").read_text)
    doubled, number = client.submit(lambda x: 2 * x, read), client.submit(int, read)
    roost.wait([doubled, number])
    number.retry()
    assert isinstance(number.exception(), FileNotFoundError)
    (tmp_path / "n").write_text("4")
    number.retry()
    assert client.gather([read, doubled, number]) == ["4", "44", 4]
    number.retry()
    assert (number.status, number.usage().attempts) == ("finished", 1)


def test_retry_of_one_of_many_outputs_with_a_large_argument(client, tmp_path):
    def split(numbers):
        return (tmp_path / "n").read_text(), numbers.sum()

    text, total = client.submit_outputs(2, split, np.ones(100_000))
    roost.wait([text, total])
    (tmp_path / "n").write_text("4")
    client.retry(text)
    assert client.gather([text, total]) == ["4", 100_000]


def test_what_cannot_be_retried_says_why(client):
    failed = client.submit(int, client.submit(np.ones, 100_000))
    failed.exception()
    with pytest.raises(roost.InvalidRequest, match="has been freed; submit it again"):
        failed.retry()
    assert isinstance(failed.exception(), TypeError)


def test_a_futures_type(client, tmp_path):
    pending = client.submit(hold, tmp_path)
    futures = [client.submit(dict), client.submit(np.ones, 100_000), client.submit(int, "x")]
    roost.wait(futures)
    assert [each.type for each in (*futures, pending)] == [dict, np.ndarray, None, None]
    pending.cancel()


def test_replicate_makes_so_many_copies(hosts_client):
    value = hosts_client.submit(np.ones, 100_000, workers="a")
    hosts_client.replicate(value, n=1)
    assert hosts_client.who_has(value)[value.key] == ("a/0",)
    hosts_client.replicate([value])
    assert set(hosts_client.who_has(value)[value.key]) == {"a/0", "b/0"}


def test_workers_by_their_hosts_name(client, hosts_client):
    host = socket.gethostname()
    assert hosts_client.submit(int, workers=host).result(120) == 0
    assert set(hosts_client.run(int, workers=[host])) == {"a/0", "b/0"}
    assert client.submit(int, workers="127.0.0.1").result() == 0


def test_fire_and_forget_outlives_its_client_with_its_inputs(hosts, hosts_client, tmp_path):
    def write(numbers, word):
        nested = roost.get_client().submit(np.sum, numbers)
        (tmp_path / "out").write_text(f"{word} {nested.result():.0f}")

    with roost.Client(hosts.file) as client:
        first = client.submit(hold, tmp_path)
        roost.fire_and_forget(client.submit(write, np.ones(3_000_000), first))
        client.submit(lambda _: (tmp_path / "unwanted").touch(), first)
    eventually(lambda: hosts_client.cluster_status()["waiting"] == 1)
    (tmp_path / "go").touch()
    eventually(lambda: (tmp_path / "out").exists() and (tmp_path / "out").read_text())
    assert (tmp_path / "out").read_text() == "went 3000000"
    assert not (tmp_path / "unwanted").exists()


def test_as_current_holds_only_for_its_own_thread(client, hosts_client):
    with hosts_client.as_current(), ThreadPoolExecutor(1) as other:
        assert roost.default_client() is hosts_client
        assert other.submit(roost.default_client).result() is client


def test_metadata_nests_and_is_shared_with_tasks(client):
    client.set_metadata(["run", "a"], 1)
    client.submit(lambda: roost.get_client().set_metadata(["run", "b"], 2)).result("2 minutes")
    assert client.get_metadata("run") == {"a": 1, "b": 2}
    assert client.get_metadata(["run", "c"], None) is None
    assert client.list_datasets() == ()


def test_a_method_of_dasks_that_is_absent_says_what_to_use(client):
    assert not hasattr(client, "processing")
    with pytest.raises(AttributeError, match="await its futures"):
        client.sync(int)
    with pytest.raises(AttributeError, match="named actor"):
        client.run_on_scheduler(int)


def test_a_file_that_is_not_to_be_loaded_is_not_compiled(tmp_path: Path) -> None:
    file = tmp_path / "for_another_python.py"
    file.write_text("print 1")
    with roost.Client(n_workers=1) as client:
        with pytest.raises(SyntaxError):
            client.upload_file(file)
        client.upload_file(file, load=False)
        assert client.submit(abs, -1).result() == 1


def test_get_versions_finds_a_package_that_only_the_workers_have(tmp_path: Path) -> None:
    record = tmp_path / "elsewhere-1.5.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: elsewhere\nVersion: 1.5\n")
    with roost.Client(n_workers=1) as client:
        found = client.get_versions(check=True)
        assert found["workers"] == {"local/0": found["client"]}
        assert found["client"]["packages"]["numpy"] == np.__version__
        client.run(lambda: sys.path.append(str(tmp_path)))
        with pytest.raises(ValueError, match=r"elsewhere is absent here, and 1\.5 on local/0"):
            client.get_versions(check=True, packages=["elsewhere"])


def test_a_closed_client_is_freed_without_the_collector(client: roost.Client) -> None:
    gc.disable()
    try:
        with roost.Client(client.cluster.scheduler_address, set_as_default=False) as other:
            link = weakref.ref(other.options(retries=1)._link)
        del other
        assert link() is None
    finally:
        gc.enable()
