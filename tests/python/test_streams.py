"""Generators in tasks and actors, and maps over endless input."""

import asyncio
import itertools
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from support import eventually, hold, is_gone

import roost

MIB = 1 << 20


def blocks(folder, count, size=16 * MIB):
    (folder / "pid").write_text(str(os.getpid()))
    for n in range(count):
        (folder / f"made-{n}").touch()
        yield np.full(size, n % 256, np.uint8)


def made(folder):
    return len(list(folder.glob("made-*")))


def values(stream):
    return [each.result() for each in stream]


class Source:
    def __init__(self):
        self.given = 0

    def count(self, end=None):
        for n in itertools.islice(itertools.count(), end):
            self.given += 1
            yield n

    def blocks(self, folder):
        try:
            yield from blocks(folder, 1000)
        finally:
            (folder / "closed").touch()

    def fails(self):
        yield 1
        raise KeyError("mine")

    def die(self):
        os._exit(1)


def test_items_come_while_the_task_runs_and_can_go_to_other_tasks(client, tmp_path):
    def two(first):
        yield first
        yield hold(tmp_path)

    stream = client.submit(two, client.submit(abs, -3))
    assert client.submit(pow, next(stream), 2).result() == 9
    with pytest.raises(roost.WaitTimedOut, match="has been on"):
        stream.next(timeout=0.05)
    (tmp_path / "go").touch()
    assert values(stream) == ["went"]
    assert values(stream) == []


def test_map_gather_and_async_for_take_streams(client):
    def upto(n):
        yield from range(n)

    async def read(stream):
        return [await each async for each in stream]

    empty, short, long = client.map(upto, [0, 2, 3000])
    assert list(client.gather(long)) == list(range(3000))
    assert (values(empty), asyncio.run(read(short))) == ([], [0, 1])


class Ticker:
    async def __call__(self, count):
        for n in range(count):
            await asyncio.sleep(0)
            yield n

    ticks = __call__


def test_asynchronous_generators_give_streams_too(client):
    assert values(client.submit(Ticker(), 3)) == values(client.spawn(Ticker).ticks(3)) == [0, 1, 2]
    assert client.gather(client.submit_outputs(2, Ticker(), 2)) == [0, 1]


def test_a_coroutine_that_gives_up_waiting_loses_no_item(client, tmp_path):
    def late():
        yield hold(tmp_path)

    async def read(stream):
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(anext(stream), 0.05)
        (tmp_path / "go").touch()
        return [await each async for each in stream]

    assert asyncio.run(read(client.submit(late))) == ["went"]


def test_the_client_cancels_a_stream_and_refuses_to_wait_for_one(client):
    for given in (lambda x: x, lambda x: [x]):
        stream = client.submit(Source().count)
        with pytest.raises(roost.InvalidRequest, match="loop over it"):
            roost.wait(given(stream))
        client.cancel(given(stream))
        with pytest.raises(roost.Cancelled):
            next(stream)


def test_an_error_follows_the_items_before_it(client):
    for stream in (client.submit(Source().fails), (actor := client.spawn(Source)).fails()):
        assert next(stream).result() == 1
        with pytest.raises(KeyError, match="mine"):
            next(stream)
    assert actor.given == 0


def test_a_returned_generator_and_a_sent_stream_are_refused(client):
    with pytest.raises(roost.SerializationFailed, match="yield from"):
        client.submit(lambda: (n for n in range(3))).result()
    with pytest.raises(roost.SerializationFailed, match="one reader"):
        client.submit(list, client.submit(Source().count, 1))


def test_an_unread_stream_waits_without_its_slot_or_its_time(tmp_path):
    with roost.Client(n_workers=1) as client:
        client.submit(np.ones, 1).result()
        stream = client.options(time_limit=3).submit(blocks, tmp_path, 12)
        eventually(lambda: "to read the items" in client.explain(stream.id)["reason"])
        assert made(tmp_path) == 4
        client.submit(time.sleep, 3.5).result()
        assert [client.submit(np.max, each).result() for each in stream] == list(range(12))


def test_a_reader_that_waits_for_what_its_stream_holds_gets_an_error(tmp_path):
    # A thread that may wake by itself, as those of a notebook's kernel may.
    is_over = threading.Event()
    threading.Thread(target=is_over.wait, args=[300], daemon=True).start()
    with roost.Client(n_workers=2, resources={"gpu": 1}) as client:
        stream = client.submit(blocks, tmp_path, 100, resources={"gpu": 1})
        with pytest.raises(roost.Unschedulable, match="to read the items"):
            client.submit(len, next(stream), resources={"gpu": 1}).result()
    is_over.set()


@pytest.mark.parametrize("is_dropped", [False, True])
def test_cancelling_or_dropping_a_stream_ends_its_task(client, tmp_path, is_dropped):
    stream = client.submit(blocks, tmp_path, 10**9)
    first = next(stream)
    if is_dropped:
        del stream
    else:
        stream.cancel()
        with pytest.raises(roost.Cancelled):
            next(stream)
    eventually(lambda: is_gone((tmp_path / "pid").read_text()))
    eventually(lambda: client.cluster_status()["hosts"][0]["objects"] == 1)
    assert len(first.result()) == 16 * MIB


def test_a_rerun_repeats_no_item(client):
    def crashing(second_count):
        is_first = roost.this_task().attempt == 1
        yield from range(3 if is_first else second_count)
        if is_first:
            os._exit(1)

    assert values(client.submit(crashing, 6, retries=1)) == list(range(6))
    with pytest.raises(roost.DataLost, match="same items"):
        values(client.submit(crashing, 2, retries=1))


def test_items_that_a_lost_host_held_are_made_again(make_hosts, tmp_path):
    hosts = make_hosts("--liveness", "2s")
    hosts.add_nanny("a")
    with roost.Client(hosts.file) as client:
        stream = client.submit(blocks, tmp_path, 8)
        items = [next(stream)]
        eventually(lambda: "to read the items" in client.explain(stream.id)["reason"])
        hosts.kill("a")
        hosts.add_nanny("b")
        assert [each.result()[0] for each in items + list(stream)] == list(range(8))


def test_a_task_reads_a_stream_on_one_slot(tmp_path):
    def total():
        return sum(int(x.result()[0]) for x in roost.get_client().submit(blocks, tmp_path, 10))

    with roost.Client(n_workers=1) as client:
        assert client.submit(total).result() == 45


def test_an_actor_takes_other_calls_between_items(client):
    actor = client.spawn(Source)
    endless = actor.count()
    assert values(itertools.islice(endless, 200)) == list(range(200))
    assert 200 <= actor.given <= 264
    assert client.submit(lambda handle: values(handle.count(end=3)), actor).result() == [0, 1, 2]


def test_an_actors_stream_is_bounded_in_bytes_and_closed_when_dropped(client, tmp_path):
    actor = client.spawn(Source)
    stream = actor.blocks(tmp_path)
    assert [next(stream).result()[0] for _ in range(10)] == list(range(10))
    assert actor.given == 0
    assert made(tmp_path) <= 14
    del stream
    eventually((tmp_path / "closed").exists)


def test_an_actors_death_ends_its_stream_with_an_error(client):
    actor = roost.Actor.retrying(client.spawn(Source), 0)
    stream, seen = actor.count(), []
    seen.append(next(stream).result())
    actor.die().exception()
    with pytest.raises((roost.StateLost, roost.DataLost)):
        seen.extend(each.result() for each in stream)
    assert seen == list(range(len(seen)))


@pytest.mark.parametrize("name", ["imap", "imap_unordered"])
def test_imap_reads_an_endless_input_only_a_window_ahead(client, name):
    numbers = itertools.count()
    results = getattr(client, name)(pow, numbers, window=5, exp=2)
    first = list(itertools.islice(results, 100))
    assert next(numbers) <= 105
    assert len(set(first)) == 100
    assert first == [n * n for n in range(100)] or name == "imap_unordered"
    assert sorted(getattr(client, name)(max, range(50), range(50, 0, -1)))[0] == 25


def test_imap_unordered_passes_a_slow_task_and_cancels_it_when_closed(client, tmp_path):
    results = client.imap_unordered(lambda n: n or hold(tmp_path), range(20))
    assert sorted(itertools.islice(results, 19)) == list(range(1, 20))
    eventually((tmp_path / "pid").exists)
    results.close()
    eventually(lambda: is_gone((tmp_path / "pid").read_text()))


def test_imap_gives_results_while_a_slow_input_is_still_coming(client):
    taken = []

    def slow():
        for n in itertools.count():
            time.sleep(0.02)
            taken.append(n)
            yield n

    assert next(client.imap(abs, slow(), window=10_000)) == 0
    assert len(taken) < 10_000


def test_imap_raises_each_error_in_its_place(client):
    def broken():
        yield from (1, 2)
        raise KeyError("of the input")

    for numbers, error in (([1, 2, 0, 4], ZeroDivisionError), (broken(), KeyError)):
        results = client.imap(lambda n: 2 // n, numbers)
        assert (next(results), next(results)) == (2, 1)
        with pytest.raises(error):
            next(results)


SLOW_READER = """
import os, pathlib, signal, sys
import numpy, roost

reader, noted = os.getpid(), pathlib.Path(sys.argv[2])

def count():
    yield 1
    if not noted.exists():
        noted.write_text(str(os.getpid()))
        os.kill(reader, signal.SIGSTOP)
    yield numpy.full(1 << 20, 2)
    yield 3

with roost.Client(sys.argv[1]) as client:
    print([int(numpy.max(each.result())) for each in client.submit(count)])
"""


def stored_objects(client):
    return sum(host["objects"] for host in client.cluster_status()["hosts"])


def test_an_item_that_goes_with_its_worker_is_yielded_again(make_hosts, tmp_path):
    hosts = make_hosts()
    hosts.add_nanny("a")
    command = [sys.executable, "-c", SLOW_READER, hosts.file, tmp_path / "pid"]
    with (
        roost.Client(hosts.file) as watcher,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as reader,
    ):
        try:
            eventually(lambda: stored_objects(watcher) > 0)
            os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
            eventually(lambda: stored_objects(watcher) == 0)
        finally:
            reader.send_signal(signal.SIGCONT)
        assert reader.communicate()[0] == "[1, 2, 3]\n"
