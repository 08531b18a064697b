"""Calls that are answered out of turn: by a promise, by a future, or because calls overlap."""

import asyncio
import os
import threading
import time

import numpy as np
import pytest
from support import eventually, hold

import roost


class Gate:
    def __init__(self):
        self.waiters = []

    def wait(self):
        self.waiters.append(roost.Promise())
        return self.waiters[-1]

    def open(self, value):
        for index, each in enumerate(self.waiters):
            each.set_result(value if value is not None else index)

    def refuse(self):
        self.waiters[0].set_exception(KeyError("no entry"))

    def forget(self):
        self.waiters.clear()

    def count(self):
        return len(self.waiters)

    def crash(self):
        os.abort()

    def run(self, function, *args):
        return roost.get_client().submit(function, *args)

    def ask(self, other, method, *args):
        return getattr(other, method)(*args)

    def block_on(self, other, method, *args):
        return getattr(other, method)(*args).result()

    def wrapped(self):
        return [roost.get_client().submit(int)]


def test_more_promises_than_the_window_holds_are_answered_by_a_later_call(hosts_client):
    gate = hosts_client.spawn(Gate)
    waits = [gate.wait() for _ in range(3000)]
    assert [gate.count().result() for _ in range(3)] == [3000] * 3
    assert not any(each.done() for each in waits)
    gate.open(None)
    assert hosts_client.gather(waits) == list(range(3000))


def test_one_kept_promise_does_not_fill_the_mailbox(client):
    gate = client.options(mailbox=8).spawn(Gate)
    kept = gate.wait()
    assert set(client.gather([gate.count() for _ in range(1000)])) == {1}
    with pytest.raises(roost.WaitTimedOut, match="keeps a promise"):
        kept.result(0.01)
    gate.open(np.arange(1_000_000))
    assert client.submit(np.sum, kept).result() == kept.result().sum() == 499999500000
    assert isinstance(gate.open(1).exception(), roost.InvalidRequest)


@pytest.mark.parametrize(
    ("method", "kind", "text"),
    [
        ("refuse", KeyError, "no entry"),
        ("forget", roost.TaskFailed, "dropped the promise"),
        ("crash", roost.ActorDied, "SIGABRT"),
        (None, roost.ActorDied, "stopped"),
    ],
)
def test_a_promise_that_gets_no_value_ends_in_its_cause(client, method, kind, text):
    gate = client.options(shutdown_timeout=1000).spawn(Gate)
    kept = gate.wait()
    getattr(gate, method)() if method else roost.Actor.stop(gate)
    with pytest.raises(kind, match=text):
        kept.result(120)


def test_a_returned_future_delegates_and_leaves_the_actor_free(client, tmp_path):
    gate, other = client.options(time_limit=1000).spawn(Gate), client.spawn(Gate)
    slow = gate.run(hold, tmp_path)
    assert gate.ask(other, "count").result() == 0
    assert gate.ask(other, "run", np.ones, 1_000_000).result().sum() == 1_000_000
    assert isinstance(gate.run(int, "x").exception(), ValueError)
    assert isinstance(gate.run(os.abort).exception().cause, roost.WorkerCrashed)
    assert gate.wrapped().result()[0].result() == 0
    (tmp_path / "go").touch()
    assert slow.result() == "went"


def test_a_circle_through_a_delegated_call_is_a_deadlock(client):
    first, second = client.spawn(Gate), client.spawn(Gate)
    assert isinstance(first.block_on(second, "ask", first, "count").exception(120), roost.Deadlock)


class Meeting:
    def __init__(self, size):
        self.barrier = threading.Barrier(size)
        self.inside = self.most = 0
        self.lock = threading.Lock()

    def meet(self):
        with self.lock:
            self.inside += 1
            self.most = max(self.most, self.inside)
        self.barrier.wait(120)
        with self.lock:
            self.inside -= 1
        return threading.get_ident()

    def nest(self, depth):
        return depth and 1 + roost.this_actor.self().nest(depth - 1).result()

    def hold(self, folder):
        return hold(folder)

    def fail(self):
        raise KeyError("gone")


def test_threads_overlap_up_to_the_limit(client):
    meeting = client.options(max_concurrency=4).spawn(Meeting, 4)
    assert len(set(client.gather([meeting.meet() for _ in range(40)]))) == 4
    assert meeting.most == 4
    assert meeting.nest(3).result() == 3
    assert isinstance(meeting.nest(4).exception(120), roost.Deadlock)
    raised = meeting.fail().exception()
    assert raised.__traceback__.tb_frame.f_code.co_name == "fail"


def test_of_overlapping_calls_only_the_overdue_one_is_blamed(client, tmp_path):
    meeting = client.options(max_concurrency=2, time_limit=3).spawn(Meeting, 2)
    overdue = meeting.hold(tmp_path)
    eventually((tmp_path / "pid").exists)
    bystander = meeting.meet()
    assert isinstance(overdue.exception(), roost.TimeLimitExceeded)
    assert isinstance(bystander.exception(), roost.ActorDied)


class Signal:
    def __init__(self, path=None):
        self.event = asyncio.Event()
        self.path = path
        self.waiting = self.beats = 0

    async def __roost_start__(self):
        self.loop = asyncio.get_running_loop()
        roost.this_actor.tell_every(0.01, self.beat)

    async def beat(self):
        await asyncio.sleep(0)
        self.beats += 1

    async def wait(self):
        self.waiting += 1
        await self.event.wait()
        return asyncio.get_running_loop() is self.loop

    def send(self):
        self.event.set()

    async def count(self, end):
        for n in range(end):
            await asyncio.sleep(0)
            yield n

    def __roost_terminate__(self):
        if self.path:
            self.path.write_text(str(self.waiting))


def test_coroutines_overlap_on_one_event_loop(hosts_client):
    signal = hosts_client.options(max_concurrency=2000).spawn(Signal)
    waits = [signal.wait() for _ in range(1500)]
    assert [each.result() for each in signal.count(3)] == [0, 1, 2]
    eventually(lambda: signal.beats > 1)
    signal.send()
    assert hosts_client.gather(waits) == [True] * 1500


def test_by_default_coroutines_run_one_at_a_time_on_one_loop(client):
    signal = client.spawn(Signal)
    signal.send()
    assert client.gather([signal.wait(), signal.wait()]) == [True, True]
    blocked = client.spawn(Signal)
    first, second = blocked.wait(), blocked.send()
    with pytest.raises(roost.WaitTimedOut, match="1 of this caller's calls are ahead"):
        second.result(0.3)
    roost.Actor.kill(blocked)
    assert isinstance(first.exception(), roost.ActorDied)


def test_a_stop_cancels_coroutines_in_time_for_the_hook(client, tmp_path):
    signal = client.options(max_concurrency=9, shutdown_timeout=2).spawn(Signal, tmp_path / "n")
    waits = [signal.wait() for _ in range(3)]
    eventually(lambda: signal.waiting == 3)
    roost.Actor.stop(signal)
    assert (tmp_path / "n").read_text() == "3"
    assert all(isinstance(each.exception(), roost.ActorDied) for each in waits)


def test_every_answered_call_is_in_the_checkpoint_although_calls_overlap(client):
    class Sum:
        total = 0

        async def add(self):
            await asyncio.sleep(0.001)
            self.total += 1

        def crash(self):
            time.sleep(0.01)
            os.abort()

        def __roost_save__(self):
            return self.total

        def __roost_restore__(self, total):
            self.total = total

    total = client.options(max_concurrency=8).spawn(Sum)
    calls = [total.crash() if n == 100 else total.add() for n in range(200)]
    roost.wait(calls)
    assert total.total == sum(each.status == "finished" for each in calls) > 190


class Careless:
    def drop_in_a_cycle(self):
        cycle = [roost.Promise()]
        cycle.append(cycle)
        return cycle[0]

    def answer_with_a_lock(self):
        promise = roost.Promise()
        threading.Thread(target=promise.set_result, args=[threading.Lock()]).start()
        return promise

    def raise_a_class(self):
        promise = roost.Promise()
        promise.set_exception(KeyError)
        return promise


def test_a_promise_that_is_set_badly_or_lost_in_a_cycle_fails_its_call(client):
    actor = client.spawn(Careless)
    assert isinstance(actor.answer_with_a_lock().exception(), roost.SerializationFailed)
    assert isinstance(actor.raise_a_class().exception(), KeyError)
    assert "dropped the promise" in str(actor.drop_in_a_cycle().exception())


def test_a_promise_in_a_checkpoint_is_blamed_on_the_hook(client):
    class Saved(Gate):
        def __roost_save__(self):
            return self.waiters

        def __roost_restore__(self, state):
            self.waiters = state

    assert "__roost_save__'s state[0]" in str(client.spawn(Saved).wait().exception())


class Topic:
    def __init__(self):
        self.news = asyncio.Queue()

    async def publish(self, item):
        await self.news.put(item)

    async def subscribe(self):
        while (item := await self.news.get()) is not None:
            yield item

    def threads(self):
        yield threading.get_ident()

    def thread(self):
        return threading.get_ident()

    async def block_on_self(self):
        return roost.this_actor.self().thread().result()

    async def await_self(self):
        self.ticking = asyncio.ensure_future(asyncio.sleep(1000))
        return await roost.this_actor.self().thread()

    async def hold_lock_until_news(self):
        with roost.Lock("topic"):
            return await self.news.get()


def test_a_stream_that_waits_leaves_room_for_the_call_that_feeds_it(client):
    topic = client.options(max_concurrency=2).spawn(Topic)
    items = topic.subscribe()
    for each in range(20):
        topic.publish(each).result()
        assert items.next().result() == each
    topic.publish(None)
    assert list(items) == []
    assert topic.threads().next().result() == topic.thread().result()


def test_a_stream_of_an_actor_with_threads_keeps_its_order(client):
    class Slow:
        def count(self):
            for each in range(10):
                time.sleep(0.005)
                yield each

    items = client.options(max_concurrency=4).spawn(Slow).count()
    assert [each.result() for each in items] == list(range(10))


def test_a_wait_that_stops_an_actors_event_loop_for_good_is_an_error(client):
    topic = client.options(max_concurrency=4).spawn(Topic)
    assert isinstance(topic.block_on_self().exception(), roost.Deadlock)
    first, second = topic.hold_lock_until_news(), topic.hold_lock_until_news()
    assert isinstance(second.exception(), roost.Deadlock)
    topic.publish(1)
    assert first.result() == 1
    assert isinstance(client.spawn(Topic).await_self().exception(), roost.InvalidRequest)
