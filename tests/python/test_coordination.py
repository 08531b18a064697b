"""Semaphores, several locks at once, queues, events, variables and published datasets."""

import os
import time

import dask.array as da
import numpy as np
import pytest
from support import eventually, hold

import roost


def reason(client, future):
    return client.explain(future)["reason"]


def test_a_semaphore_admits_so_many_and_a_dead_holder_frees_its_lease(client, tmp_path):
    semaphore = roost.Semaphore(2, "pair")

    def use():
        with semaphore:
            return hold(tmp_path)

    assert semaphore.acquire()
    holder = client.submit(use)
    eventually((tmp_path / "pid").exists)
    assert (semaphore.get_value(), semaphore.acquire(timeout=0.01)) == (2, False)
    waiter = client.submit(semaphore.acquire)
    eventually(lambda: "the semaphore 'pair'" in reason(client, waiter))
    with pytest.raises(ValueError, match="max_leases=2"):
        roost.Semaphore(3, "pair").acquire()
    holder.cancel()
    assert waiter.result(120)
    assert semaphore.release()
    assert semaphore.get_value() == 0
    with pytest.raises(RuntimeError, match="not held"):
        semaphore.release()


def test_a_semaphore_is_deadlocked_only_when_all_its_holders_are(client):
    semaphore = roost.Semaphore(2)

    def nest(depth):
        with semaphore:
            return depth and 1 + roost.get_client().submit(nest, depth - 1).result()

    assert client.submit(nest, 1).result() == 1
    assert isinstance(client.submit(nest, 2).exception(120), roost.Deadlock)


def test_claims_on_several_locks_in_any_order_exclude_and_never_deadlock(client, tmp_path):
    def count(names):
        with roost.MultiLock(names):
            for path in (tmp_path / each for each in names):
                path.write_text(path.read_text() + "x")

    for name in "abc":
        (tmp_path / name).write_text("")
    client.gather(client.map(count, [[*"ab"], [*"bc"], [*"ca"], [*"cba"]] * 25))
    assert [len((tmp_path / name).read_text()) for name in "abc"] == [75] * 3


def test_some_of_several_locks(client):
    several = roost.MultiLock(["x", "y", "z"])
    with roost.Lock("x"):
        assert not several.acquire(blocking=False)
        assert not roost.Lock("y").locked()
        assert several.acquire(num_locks=1)
        assert [roost.Lock(name).locked() for name in "yz"] == [True, False]
    several.release()
    assert not several.locked()


def test_a_bounded_queue_passes_each_value_once_among_tasks(client):
    queue = roost.Queue(maxsize=3)

    def produce(first):
        for n in range(first, first + 100):
            queue.put(n)

    consumers = client.map(lambda _: [queue.get() for _ in range(100)], range(2))
    client.gather(client.map(produce, [0, 100]))
    first, second = client.gather(consumers)
    assert sorted(first + second) == list(range(200))
    assert [n for n in first if n < 100] == sorted(n for n in first if n < 100)


def test_a_timeout_neither_adds_nor_loses_a_value(client):
    queue = roost.Queue("short", maxsize=2)
    with pytest.raises(TimeoutError, match="an item from the queue 'short'"):
        queue.get(timeout=0.01)
    queue.put(None, timeout=0)
    queue.put("b")
    with pytest.raises(TimeoutError, match="room in the queue"):
        roost.Queue("short").put("c", timeout=0.01)
    with pytest.raises(roost.InvalidRequest, match="never holds more than 2"):
        queue.get(batch=3)
    assert (queue.qsize(), queue.get(batch=True), queue.get(batch=True)) == (2, [None, "b"], [])


def test_large_values_and_futures_outlast_their_sender(hosts, hosts_client):
    with roost.Client(hosts.file) as sender:
        queue = roost.Queue("large")
        queue.put(np.arange(1_000_000))
        queue.put(sender.submit(lambda: time.sleep(0.3) or "made"))
        roost.Variable("large").set({"ones": np.ones(1_000_000)})
    queue = roost.Queue("large", hosts_client)
    assert queue.get().sum() == 499999500000
    assert queue.get().result() == "made"
    assert roost.Variable("large", hosts_client).get()["ones"].sum() == 1_000_000


def test_a_value_for_a_taker_that_dies_before_it_has_it_goes_back(client):
    queue = roost.Queue("stopped")

    def take():
        roost.Variable("pid").set(os.getpid())
        return queue.get()

    taker = client.submit(take)
    eventually(lambda: "an item from the queue 'stopped'" in reason(client, taker))
    os.kill(roost.Variable("pid").get(), 19)
    queue.put(1)
    queue.put(2)
    assert queue.qsize() == 1
    taker.cancel()
    assert queue.get(timeout=120, batch=2) == [1, 2]


def test_waiters_for_an_event_lend_their_slots_to_its_setter(client):
    event = roost.Event("ready")
    assert (event.is_set(), event.wait(0.01)) == (False, False)
    waiters = client.map(lambda _: event.wait(), range(2))
    eventually(lambda: all("the event 'ready' to be set" in reason(client, x) for x in waiters))
    client.submit(event.set)
    assert client.gather(waiters) == [True, True]
    assert (event.is_set(), event.wait(0)) == (True, True)
    event.clear()
    assert not event.is_set()


def test_a_variable_keeps_its_latest_value_until_it_is_deleted(client):
    variable = roost.Variable()
    reader = client.submit(variable.get)
    variable.set(1)
    assert reader.result() == 1
    variable.set(future := client.submit(str, 2))
    assert variable.get() == future
    variable.delete()
    with pytest.raises(TimeoutError):
        variable.get(timeout=0)


def test_a_published_collection_is_finished_after_its_publisher_has_left(
    hosts, hosts_client, tmp_path
):
    with roost.Client(hosts.file) as publisher:
        slow = da.arange(100, chunks=50).map_blocks(
            lambda x: hold(tmp_path) and x, dtype=int, meta=np.arange(0)
        )
        publisher.publish_dataset(numbers=publisher.persist(slow))
        publisher.publish_dataset("text", name=("a", 1))
        with pytest.raises(KeyError, match="exists already"):
            publisher.publish_dataset(numbers=1)
    (tmp_path / "go").touch()
    assert set(hosts_client.list_datasets()) == {"numbers", ("a", 1)}
    assert hosts_client.compute(hosts_client.get_dataset("numbers").sum()).result() == 4950
    hosts_client.unpublish_dataset("numbers")
    assert dict(hosts_client.datasets) == {("a", 1): "text"}
    assert hosts_client.get_dataset("numbers", None) is None


def test_all_of_them_outlast_a_journalled_scheduler(make_hosts, tmp_path):
    flags = ["--state", str(tmp_path / "state")]
    hosts = make_hosts(*flags)
    hosts.add_nanny("a", workers=2)
    with roost.Client(hosts.file) as client:
        queue, event, semaphore = roost.Queue(maxsize=3), roost.Event(), roost.Semaphore(2)
        for n in range(3):
            queue.put(n)
        assert queue.get() == 0
        queue.put(np.full(100_000, 3))
        roost.Variable("v").set("kept")
        client.datasets["d"] = [1]
        assert semaphore.acquire()
        waiter, writer = client.submit(event.wait), client.submit(queue.put, 4)
        eventually(lambda: "event" in reason(client, waiter) and "room" in reason(client, writer))

        hosts.kill("scheduler")
        hosts.start("scheduler", ["scheduler", *flags], {})
        assert (queue.qsize(), semaphore.get_value()) == (3, 1)
        assert [np.max(queue.get()) for _ in range(4)] == [1, 2, 3, 4]
        event.set()
        assert client.gather([waiter, writer]) == [True, None]
        assert (roost.Variable("v").get(), client.get_dataset("d")) == ("kept", [1])


def test_an_object_stays_with_the_cluster_that_it_first_used(client):
    queue, lock = roost.Queue(), roost.Lock()
    queue.put(1)
    lock.acquire()
    with roost.Client(n_workers=1):
        assert queue.qsize() == 1
        lock.release()
        later = roost.Variable()
        later.set(2)
    later.set(3)
    assert client.submit(later.get).result() == 3


def test_a_claim_that_will_time_out_closes_no_circle(client):
    def take_both():
        return roost.MultiLock(["left", "right"]).acquire(timeout=2)

    right = roost.Lock("right")
    with roost.Lock("left"):
        both = client.submit(take_both)
        eventually(lambda: both.done() or right._status().claims == 1)
        with right:
            assert both.result() is False
