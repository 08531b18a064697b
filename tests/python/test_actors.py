"""Actors, their restarts and their trees."""

import os

import numpy as np
import pytest

import roost


class Counter:
    def __init__(self, start=0):
        self.total = start

    def add(self, amount):
        self.total += amount
        return self.total

    def keep(self, array):
        self.array = array

    def sum(self):
        return int(self.array.sum())

    def stop(self):
        return "its own"

    def pid(self):
        return os.getpid()

    def crash(self):
        os._exit(3)

    def retire(self):
        roost.this_actor.stop()


class SavedCounter(Counter):
    def __roost_save__(self):
        return self.total

    def __roost_restore__(self, total):
        self.total = total


def test_an_actor_keeps_its_state_and_the_order_of_its_calls(client):
    future = client.submit(Counter, client.submit(int, "10"), actor=True)
    counter = future.result()
    assert client.gather([counter.add(1) for _ in range(5)]) == [11, 12, 13, 14, 15]
    counter.add.tell(amount=client.scatter(5))
    assert counter.total == 20
    assert counter.stop().result() == "its own"
    assert not hasattr(counter, "absent")
    with pytest.raises(TypeError, match="unsupported operand"):
        counter.add("text").result()
    for handle, total in ((counter, 21), (future, 22)):
        assert client.submit(lambda x: x.add(1).result(), handle).result() == total
    assert client.submit(str, counter.add(0)).result() == "22"


def test_more_calls_than_the_mailbox_holds_wait_for_room(client):
    counter = client.options(mailbox=4).spawn(Counter)
    assert client.gather([counter.add(1) for _ in range(100)]) == list(range(1, 101))


def test_an_actor_can_keep_a_mapped_argument(client):
    counter = client.spawn(Counter)
    counter.keep(np.ones(100_000, dtype=int)).result()
    for _ in range(4):
        client.submit(np.sum, np.zeros(100_000)).result()
    assert counter.sum().result() == 100_000


def test_a_constructors_exception_comes_back_as_itself(client):
    with pytest.raises(TypeError, match="positional argument"):
        client.options(restart="temporary").submit(Counter, 1, 2, actor=True).result()


def test_a_restarted_actor_gets_its_checkpoint_back(client):
    for cls, total in ((Counter, 2), (SavedCounter, 7)):
        counter = client.spawn(cls, 1)
        deaths = roost.Actor.monitor(counter)
        counter.add(5)
        assert counter.crash().exception().exit_code == 3
        assert counter.add(1).result() == total
        cause, restarts, is_final = deaths.next()
        assert (type(cause), restarts, is_final) == (roost.WorkerCrashed, 0, False)
        with pytest.raises(TimeoutError):
            deaths.next(timeout=0.01)


def test_an_actor_that_has_ended_says_so(client):
    stopped, retired = client.spawn(Counter), client.spawn(Counter)
    roost.Actor.stop(stopped)
    retired.retire().result()
    for each in (stopped, retired):
        assert isinstance(each.add(1).exception(), roost.ActorDied)


def test_a_supervisor_restarts_by_its_strategy_and_then_gives_up(client):
    tree = client.supervise(
        [
            roost.Child("first", Counter),
            roost.Child("second", Counter, kwargs={"start": 1}, options={"memory": "200MiB"}),
            roost.Subtree("rest", [roost.Child("third", Counter, (2,))]),
        ],
        strategy="rest_for_one",
        restarts_max=1,
        period="1h",
    )
    actors = [tree["first"], tree["second"], tree["rest/third"]]
    assert [each.add(10).result() for each in actors] == [10, 11, 12]
    third_deaths, root_deaths = tree.monitor("rest/third"), tree.monitor()
    actors[1].crash().exception()
    third_deaths.next()
    assert [each.add(0).result() for each in actors] == [10, 1, 2]
    actors[1].crash()
    assert root_deaths.next().is_final
    assert isinstance(actors[0].add(0).exception(), roost.ActorDied)
    with pytest.raises(roost.InvalidRequest, match="'rest/third'"):
        tree.child("fourth")


def test_a_named_actor_outlives_its_client(hosts, hosts_client):
    padding = bytes(5000)  # Makes the class an object, which must outlive the client too.

    class Padded(SavedCounter):
        held = padding

    with roost.Client(hosts.file) as first:
        first.options(name="shared").spawn(Padded).add(4).result()
    counter = hosts_client.lookup("shared")
    counter.crash().exception()
    assert counter.add(1).result() == 5
    assert "Padded" in [each["type"] for each in hosts_client.cluster_status()["actors"]]
    roost.Actor.stop(counter)


def test_a_child_can_be_stopped_while_its_supervisor_waits_to_restart(client):
    children = [roost.Child("a", Counter), roost.Child("b", Counter)]
    tree = client.supervise(
        [roost.Subtree("inner", children, restarts_max=0)], backoff_first="1h", backoff_max="1h"
    )
    other, deaths = tree["inner/b"], tree.monitor("inner")
    other.pid().result()
    tree["inner/a"].crash()
    deaths.next()
    queued = other.pid()
    roost.Actor.stop(other)
    assert isinstance(queued.exception(), roost.ActorDied)
    tree.stop()


def test_a_supervisor_takes_no_budget_in_silence(client):
    with pytest.raises(TypeError, match="no option time_limit"):
        client.supervise([], time_limit=1)
    with pytest.raises(TypeError, match="no option memory"):
        roost.Subtree("inner", [], memory="50MiB")


def test_gather_raises_a_constructors_own_exception(client):
    future = client.options(restart="temporary").submit(Counter, 1, 2, actor=True)
    with pytest.raises(TypeError, match="positional argument"):
        client.gather([future])
    assert client.gather([future], errors="skip") == []


def test_a_handle_refuses_to_set_an_attribute(client: roost.Client) -> None:
    counter = client.spawn(Counter)
    with pytest.raises(AttributeError, match="cannot set"):
        counter.total = 5
    assert counter.total == 0


def test_a_callable_object_can_be_an_actor(client: roost.Client) -> None:
    class Doubler:
        def __call__(self, x: int) -> int:
            return 2 * x

    assert client.spawn(Doubler).__call__(2).result() == 4
    assert getattr(client.spawn(Counter), "__call__", None) is None  # noqa: B004
    with roost.ActorPool(Doubler, size=1, client=client) as pool:
        assert client.gather(list(pool.map("__call__", [1, 2]))) == [2, 4]
