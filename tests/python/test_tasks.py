"""submit, map, gather, scatter, futures and waits."""

import asyncio
import collections
import concurrent.futures
import os
import queue
import random
import time
from operator import add
from pathlib import Path

import numpy as np
import pytest
from support import eventually, hold, is_gone

import roost

Pair = collections.namedtuple("Pair", "left right")


def same(value):
    return value


def fail(text="no"):
    raise KeyError(text)


def test_a_future_stands_for_its_value_in_any_nest_of_containers(client):
    one, two = client.map(same, [1, 2])
    assert client.submit(add, one, two).result() == 3
    nested = {"list": [one, (two, {one})], ("k", 1): Pair(one, [two]), two: frozenset({two})}
    plain = {"list": [1, (2, {1})], ("k", 1): Pair(1, [2]), 2: frozenset({2})}
    assert client.submit(same, nested).result() == plain
    assert client.submit(same, value=[nested]).result() == [plain]
    assert client.gather(nested) == plain
    assert type(client.gather(nested)["k", 1]) is Pair


def test_a_future_inside_another_object_stays_a_future(client):
    class Box:
        def __init__(self, content):
            self.content = content

    seven = client.submit(same, 7, key="seven")
    opened = client.submit(lambda box: (box.content.key, box.content.result()), Box(seven))
    assert opened.result() == ("seven", 7)


def test_map_zips_its_iterables_and_shares_its_keywords(client):
    offset = client.submit(same, 100)
    padding = bytes(1 << 20)
    futures = client.map(
        lambda a, b, extra: a * b + extra[0] + len(extra[1]),
        range(600),
        iter(range(700)),
        extra=[offset, padding],
    )
    assert client.gather(futures) == [n * n + 100 + (1 << 20) for n in range(600)]


def test_equal_calls_are_one_task_only_with_pure_or_a_key(client):
    for draw in (random.random, np.random.rand):
        assert len({client.submit(draw, workers=n % 2).result() for n in range(6)}) == 6
    pure = [client.submit(lambda _: random.random(), n, pure=True) for n in (1, 1, 2)]
    assert pure[0] == pure[1] != pure[2]
    named = client.submit(same, 1, key=("x", 0))
    assert client.submit(same, 2, key=("x", 0)).result() == 1
    assert named.key == ("x", 0)
    assert [x.key for x in client.map(same, [1, 2], key=["p", "q"])] == ["p", "q"]
    assert client.map(same, [1], key="step")[0].key.startswith("step-")


def test_options_cannot_collide_with_a_functions_keywords(client):
    future = client.options(memory="200MiB").submit(
        lambda memory: (memory, roost.this_task().budget_bytes), memory="mine"
    )
    assert future.result() == ("mine", 200 << 20)


def test_workers_names_the_slot(client):
    for slot in client.nthreads():
        assert client.submit(lambda: roost.this_task().worker, workers=slot).result() == slot
    with pytest.raises(roost.Unschedulable, match="elsewhere"):
        client.submit(same, 1, workers=["elsewhere"]).result()
    assert client.submit(same, 1, workers=["elsewhere"], allow_other_workers=True).result() == 1


def test_retries_run_a_failed_task_again(client):
    def third_time():
        return "lucky" if roost.this_task().attempt == 3 else fail()

    future = client.submit(third_time, retries=2)
    assert (future.result(), future.usage().attempts) == ("lucky", 3)
    assert isinstance(client.submit(third_time, retries=1).exception(), KeyError)


def test_a_higher_priority_starts_first(client, tmp_path):
    on_one = client.options(workers="local/0")
    blocker = on_one.submit(hold, tmp_path)
    eventually((tmp_path / "pid").exists)
    low, high = (on_one.submit(time.monotonic_ns, priority=each) for each in (-5, 5))
    assert client.explain(high)["state"] == "queued"
    (tmp_path / "go").touch()
    blocker.result()
    assert high.result() < low.result()


def test_gather_raises_or_skips_errors(client):
    good, bad = client.submit(same, 1), client.submit(fail)
    with pytest.raises(KeyError):
        client.gather([good, bad])
    assert client.gather([good, {"bad": bad, "n": 5}, bad], errors="skip") == [1, {"n": 5}]
    assert client.gather(good) == 1
    assert list(client.gather(iter([good, good]))) == [1, 1]


def test_gather_raises_an_error_without_waiting_for_tasks_before_it(client, tmp_path):
    endless = client.submit(hold, tmp_path)
    with pytest.raises(KeyError):
        client.gather([endless, client.submit(fail)])
    endless.cancel()


def test_scatter_keeps_the_shape_of_its_data(client):
    assert client.gather(client.scatter([1, [2]])) == [1, [2]]
    by_name = client.scatter({"a": None, "b": bytes(1 << 20)}, broadcast=True)
    assert by_name["a"].key == "a"
    assert client.submit(len, by_name["b"]).result() == 1 << 20
    assert client.who_has(by_name) == {"a": (), "b": ("local/0", "local/1")}
    assert client.scatter("text").result() == "text"


def test_cancel_stops_a_running_task_and_its_dependents(client, tmp_path):
    running = client.submit(hold, tmp_path)
    dependent = client.submit(same, running)
    eventually((tmp_path / "pid").exists)
    assert running.status == "pending"
    client.cancel([running])
    assert running.cancelled()
    for each in (running, dependent):
        with pytest.raises(concurrent.futures.CancelledError):
            each.result()
        assert each.status == "cancelled"
    assert is_gone(int((tmp_path / "pid").read_text()))


def test_a_released_future_frees_its_value(client):
    def objects():
        return client.cluster_status()["hosts"][0]["objects"]

    eventually(lambda: objects() == 0)
    future = client.submit(bytes, 1 << 20)
    eventually(lambda: objects() == 1)
    future.release()
    eventually(lambda: objects() == 0)
    with pytest.raises(roost.Cancelled, match="released"):
        client.submit(len, future)


def test_a_wait_that_times_out_says_why_and_the_task_goes_on(client, tmp_path):
    running = client.submit(hold, tmp_path)
    dependent = client.submit(same, running)
    for wait in (
        lambda: dependent.result(0.05),
        lambda: dependent.exception(timeout=0),
        lambda: roost.wait([dependent], timeout="50ms"),
        lambda: next(roost.as_completed([dependent], timeout=0.05)),
    ):
        with pytest.raises(TimeoutError, match=running.id) as late:
            wait()
        assert isinstance(late.value, roost.WaitTimedOut)
    (tmp_path / "go").touch()
    assert dependent.result() == "went"


def test_wait_returns_at_the_first_or_at_all(client, tmp_path):
    slow, quick = client.submit(hold, tmp_path), client.submit(fail)
    for when in ("FIRST_COMPLETED", "FIRST_EXCEPTION"):
        assert roost.wait([slow, quick], return_when=when) == ({quick}, {slow})
    (tmp_path / "go").touch()
    assert roost.wait({"a": slow, "b": [quick]}).done == {slow, quick}
    assert (slow.status, quick.status) == ("finished", "error")


def test_as_completed_gives_the_order_of_finishing_and_takes_more(client, tmp_path):
    slow = client.submit(hold, tmp_path)
    stream = roost.as_completed([slow, client.submit(same, 0)], with_results=True)
    seen = []
    for _, value in stream:
        seen.append(value)
        if value == 2:
            (tmp_path / "go").touch()
        elif value != "went":
            stream.add(client.submit(add, value, 1))
    assert seen == [0, 1, 2, "went"]
    [(_, (kind, _, _))] = roost.as_completed([client.submit(fail)], None, True, False)
    assert kind is KeyError
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(roost.as_completed([client.submit(next, iter([]))], with_results=True))
    batches = roost.as_completed([*client.map(same, range(50)), slow, slow]).batches()
    assert sum(map(len, batches)) == 52


def test_a_callback_runs_though_nobody_holds_the_future(client):
    heard = queue.Queue()
    client.submit(same, 5).add_done_callback(lambda future: heard.put(future.result()))
    assert heard.get(timeout=60) == 5


def test_futures_can_be_awaited(client):
    async def doubled(n):
        return 2 * n

    async def main():
        streamed = [x.result() async for x in roost.as_completed(client.map(same, [4]))]
        return await asyncio.gather(*client.map(doubled, [1, 2])), streamed

    assert asyncio.run(main()) == ([2, 4], [4])


def test_tasks_submit_tasks_and_lend_their_slots(client):
    def fibonacci(n):
        if n < 2:
            return n
        with roost.worker_client() as own:
            assert own is roost.get_client()
            return sum(x.result() for x in roost.as_completed(own.map(fibonacci, [n - 1, n - 2])))

    assert client.submit(fibonacci, 4).result() == 3
    assert client.submit(lambda: roost.get_client().submit(same, 9)).result().result() == 9
    with pytest.raises(KeyError):
        client.submit(lambda: roost.get_client().submit(fail).result()).result()
    assert roost.default_client() is roost.get_client() is client


def test_fire_and_forget_runs_the_task(client, tmp_path):
    roost.fire_and_forget(client.submit(Path.touch, tmp_path / "ran"))
    eventually((tmp_path / "ran").exists)


def test_progress_counts_what_is_done_and_what_failed(client, capsys):
    roost.progress(client.map(same, range(4)), client.submit(fail))
    assert "5/5 done, 1 failed" in capsys.readouterr().out


def test_run_reaches_every_slot(client):
    assert client.run(lambda: roost.this_task().worker) == {x: x for x in ("local/0", "local/1")}
    assert len(set(client.run(hash, "text").values())) == 1
    assert os.getpid() not in client.run(os.getpid).values()
    assert isinstance(client.run(fail, workers=[1], on_error="return")["local/1"], KeyError)


def test_what_a_task_prints_is_there_before_its_result(client, capsys):
    def chat():
        print("größe", end="")
        os.write(2, b"raw\n")

    client.submit(chat).result()
    assert capsys.readouterr() == ("größe", "raw\n")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"memroy": 1}, "no option memroy; did you mean memory"),
        ({"memory": "lots"}, "option memory"),
        ({"memory": -1}, "option memory"),
        ({"time_limit": float("nan")}, "option time_limit"),
        ({"cpus": 1.5}, "option cpus"),
        ({"resources": ["gpu"]}, "option resources"),
        ({"restart": "always"}, "'permanent', 'transient'"),
    ],
)
def test_a_bad_option_is_refused_by_name(client, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        client.options(**options)


def test_a_shared_task_lasts_until_each_submission_has_released_it(client):
    first, second = (client.submit(same, 5, key="shared") for _ in range(2))
    first.release()
    assert second.result() == 5
    second.release()
    assert second.cancelled()


@pytest.mark.filterwarnings("error::UserWarning")
def test_get_executor_takes_pure(client):
    with client.get_executor(pure=False) as executor:
        assert executor.submit(same, 5).result() == 5
    with client.get_executor(pure=True) as executor:
        assert executor.submit(same, 5).result() == 5
