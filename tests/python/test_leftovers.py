"""Child processes and shared memory that tasks leave."""

import os
import subprocess
import sys
import time
import uuid
from multiprocessing import shared_memory
from pathlib import Path

import pytest
from support import eventually, hold, is_gone

import roost


@pytest.fixture
def segment():
    path = Path("/dev/shm", f"roost-test-{uuid.uuid4().hex}")
    yield path
    path.unlink(missing_ok=True)


def test_a_later_task_reads_the_exit_status_of_an_earlier_ones_child():
    def start():
        sys.helper = subprocess.Popen(["sh", "-c", "exit 7"])
        eventually(lambda: is_gone(sys.helper.pid))

    with roost.Client(n_workers=1) as client:
        client.submit(start).result()
        client.gather(client.map(time.sleep, [0.002] * 5))
        assert client.submit(lambda: sys.helper.wait()).result() == 7  # noqa: PLW0108


def test_a_worker_with_many_ended_orphans_is_replaced():
    def orphan_many():
        subprocess.run(["sh", "-c", "for n in $(seq 300); do (true &); done"], check=True)
        return os.getpid()

    with roost.Client(n_workers=1) as client:
        first = client.submit(orphan_many).result()
        eventually(lambda: client.submit(os.getpid).result() != first)
        eventually(lambda: not Path(f"/proc/{first}").exists())


@pytest.mark.parametrize("ending", ["budget", "crash"])
def test_the_shared_memory_of_a_task_that_dies_is_deleted(client, segment, ending, capfd):
    def make_and_die():
        shared_memory.SharedMemory(segment.name, create=True, size=1 << 20).close()
        assert segment.exists()
        if ending == "crash":
            os.abort()
        held = b"x" * (300 << 20)
        time.sleep(600)
        return held

    failure = client.options(memory="150MiB").submit(make_and_die).exception()
    assert isinstance(failure, roost.errors.KilledWorker)
    assert not segment.exists()
    assert "leaked" not in capfd.readouterr().err


def test_shared_memory_that_a_killed_task_had_only_attached_to_stays(client, segment, tmp_path):
    def attach():
        attached = shared_memory.SharedMemory(segment.name)
        return hold(tmp_path), attached

    segment.write_bytes(b"the client's")
    task = client.submit(attach)
    eventually((tmp_path / "pid").exists)
    client.restart()
    assert isinstance(task.exception(), roost.Cancelled)
    assert segment.read_bytes() == b"the client's"


def test_closing_after_nested_joblib_leaves_nothing_in_shared_memory():
    def nested():
        import joblib
        import numpy as np

        calls = (joblib.delayed(np.sum)(np.ones(200_000)) for _ in range(2))
        assert joblib.Parallel(n_jobs=2, backend="loky")(calls) == [200_000] * 2
        return os.getpid()

    with roost.Client(n_workers=1) as client:
        pid = client.submit(nested).result()
        assert list(Path("/dev/shm").glob(f"*[-_]{pid}[-_]*"))
    assert not list(Path("/dev/shm").glob(f"*[-_]{pid}[-_]*"))
