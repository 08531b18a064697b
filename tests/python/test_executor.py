"""roost.Executor against what CPython documents for executors."""

import asyncio
import concurrent.futures as cf
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import eventually

import roost


class Gate:
    """A call that says when it has started, and runs until it is let through."""

    def __init__(self, folder):
        self.started, self.opened = folder / "started", folder / "opened"

    def __call__(self):
        self.started.write_text(str(os.getpid()))
        while not self.opened.exists():
            time.sleep(0.01)
        return "through"

    def reached(self):
        eventually(lambda: self.started.exists() and self.started.read_text())
        return int(self.started.read_text())

    def open(self):
        self.opened.touch()


@pytest.fixture
def gate(tmp_path):
    made = Gate(tmp_path)
    yield made
    made.open()


@pytest.fixture
def executor(client):
    made = roost.Executor(client=client)
    yield made
    made.kill_workers()


@pytest.fixture
def single(client):
    made = roost.Executor(1, client=client)
    yield made
    made.kill_workers()


def test_a_call_gives_a_standard_future_of_its_result_or_exception(executor):
    assert isinstance(executor, cf.Executor)
    future = executor.submit(pow, 2, exp=5)
    assert isinstance(future, cf.Future)
    assert future.result() == 32
    assert isinstance(executor.submit(int, "x").exception(), ValueError)
    assert executor.submit(os.getpid).result() != os.getpid()


def test_keywords_belong_to_the_function_even_if_submit_has_them(executor):
    keywords = {"key": 1, "workers": 2, "fn": 3, "self": 4, "pure": 5, "actor": 6}
    assert executor.submit(dict, **keywords).result() == keywords


@pytest.mark.parametrize("chunksize", [1, 4, 100])
def test_map_keeps_the_order_and_ends_with_the_shortest_iterable(executor, chunksize):
    results = executor.map(pow, range(30), [2] * 22, chunksize=chunksize)
    assert list(results) == [n**2 for n in range(22)]


def test_map_takes_its_input_at_once_and_raises_in_the_failed_place(executor):
    items = iter([1, 2, 0, 4])
    results = executor.map(lambda n: 4 // n, items)
    assert list(items) == []
    assert [next(results), next(results)] == [4, 2]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_timeouts_raise_and_leave_the_call_running(executor, gate):
    future = executor.submit(gate)
    with pytest.raises(cf.TimeoutError):
        future.result(timeout=0.05)
    with pytest.raises(cf.TimeoutError):
        next(executor.map(lambda _: gate(), [0], timeout=0.05))
    gate.open()
    assert future.result() == "through"


def test_only_a_call_that_has_not_started_can_be_cancelled(single, gate, tmp_path):
    running = single.submit(gate)
    waiting = single.submit((tmp_path / "ran").touch)
    gate.reached()
    assert (running.running(), waiting.running()) == (True, False)
    assert (running.cancel(), waiting.cancel()) == (False, True)
    gate.open()
    single.shutdown()
    assert running.result() == "through"
    assert not (tmp_path / "ran").exists()


def test_shutdown_waits_for_every_call_and_refuses_more(single):
    futures = [single.submit(time.sleep, 0.02) for _ in range(5)]
    single.shutdown()
    assert all(future.done() and not future.cancelled() for future in futures)
    with pytest.raises(RuntimeError, match="after shutdown"):
        single.submit(int)
    with pytest.raises(RuntimeError, match="after shutdown"):
        single.map(int, [1])
    single.shutdown()
    assert single.client.submit(int).result() == 0


def test_cancel_futures_cancels_the_waiting_and_spares_the_running(single, gate):
    running = single.submit(gate)
    waiting = [single.submit(int) for _ in range(5)]
    gate.reached()
    single.shutdown(wait=False, cancel_futures=True)
    assert all(future.cancelled() for future in waiting)
    assert cf.wait(waiting, timeout=0).not_done == set()
    assert not running.done()
    gate.open()
    assert running.result() == "through"


def test_wait_and_as_completed_of_the_standard_library(executor, gate):
    slow, failing = executor.submit(gate), executor.submit(int, "x")
    for condition in (cf.FIRST_COMPLETED, cf.FIRST_EXCEPTION):
        assert cf.wait([slow, failing], return_when=condition) == ({failing}, {slow})
    order = cf.as_completed([slow, failing])
    assert next(order) is failing
    gate.open()
    assert list(order) == [slow]


def test_a_callback_may_submit_more(executor):
    second = cf.Future()
    executor.submit(int).add_done_callback(lambda _: second.set_result(executor.submit(abs, -2)))
    assert second.result().result() == 2


def test_asyncio_can_run_in_it(executor):
    async def main():
        return await asyncio.get_running_loop().run_in_executor(executor, abs, -3)

    assert asyncio.run(main()) == 3


def test_a_bad_call_fails_alone(client):
    with client.get_executor(memory="200MiB") as executor:
        unsendable = executor.submit(id, (n for n in ()))
        crashed = executor.submit(os._exit, 3)
        greedy = executor.submit(lambda: len(b"x" * (1 << 30)))
        assert isinstance(unsendable.exception(), roost.SerializationFailed)
        assert crashed.exception().exit_code == 3
        assert greedy.exception().budget_bytes == 200 << 20
        assert executor.submit(abs, -1).result() == 1


def test_kill_workers_stops_a_running_call(single, gate):
    running, waiting = single.submit(gate), single.submit(int)
    pid = gate.reached()
    single.kill_workers()
    assert isinstance(running.exception(), roost.Cancelled)
    assert waiting.cancelled()
    eventually(lambda: not Path(f"/proc/{pid}").exists())


def test_calls_fail_when_their_client_closes(gate):
    with roost.Client(n_workers=1, set_as_default=False) as own:
        executor = own.get_executor()
        futures = [executor.submit(gate), executor.submit(int)]
        gate.reached()
    assert all(isinstance(future.exception(), roost.Error) for future in futures)
    executor.shutdown()


def test_an_own_cluster_is_initialized_once_and_ends_with_the_executor(tmp_path):
    def note(text):
        with (tmp_path / "log").open("a") as log:
            log.write(text)

    with roost.Executor(max_workers=1, initializer=note, initargs=["once"]) as executor:
        (pid,) = {executor.submit(os.getpid).result() for _ in range(3)}
    assert (tmp_path / "log").read_text() == "once"
    eventually(lambda: not Path(f"/proc/{pid}").exists())


def test_a_failed_initializer_breaks_the_calls(client):
    executor = roost.Executor(client=client, initializer=int, initargs=["x"])
    with executor, pytest.raises(cf.BrokenExecutor, match="initializer raised ValueError"):
        executor.submit(int).result()


def test_wrong_arguments_are_refused_by_name(client, executor):
    with pytest.raises(ValueError, match="max_workers"):
        roost.Executor(0)
    with pytest.raises(TypeError, match="mp_context"):
        roost.Executor(client=client, mp_context=None)
    with pytest.raises(ValueError, match="chunksize"):
        executor.map(int, [1], chunksize=0)


def test_tasks_that_fill_every_slot_can_wait_for_their_own_executors(client):
    def parent(n):
        with roost.get_client().get_executor() as inner:
            return sum(inner.map(abs, range(n)))

    assert client.gather(client.map(parent, [3, 4, 5, 6])) == [3, 6, 10, 15]


def test_the_program_does_not_exit_before_its_calls_have_run(tmp_path):
    program = """
import pathlib, roost
executor = roost.Executor(1)
for name in "abc":
    executor.submit(pathlib.Path(name).touch)
executor.shutdown(wait=False)
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, timeout=120)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b", "c"]
