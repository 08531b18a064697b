"""Pools of equal actors."""

import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import eventually, hold, is_gone

import roost


class Scaler:
    def __init__(self, factor=1):
        self.factor = 1 / (1 / factor)

    def scale(self, x, offset=0):
        if x == "crash":
            os.abort()
        if x == "hog":
            return len(b"x" * (2 << 30))
        return x * self.factor + offset

    def pid(self, _):
        return os.getpid()

    def wait(self, folder):
        return hold(folder)


def test_results_come_in_order_from_an_endless_input_that_is_read_little_ahead(client):
    numbers = itertools.count()
    with roost.ActorPool(Scaler, 2, size=2) as pool:
        first = itertools.islice(pool.map("scale", numbers, offset=1), 100)
        assert [each.result() for each in first] == list(range(1, 200, 2))
    assert next(numbers) <= 100 + 17


def test_only_the_poisoned_items_fail(client):
    items = [1, "crash", 2, "crash", "crash", 3, "hog", 4, None, 5] * 3
    with roost.ActorPool(Scaler, size=2) as pool:
        seen = [
            type(x.exception()).__name__ if x.exception() else x.result()
            for x in pool.map("scale", items)
        ]
    errors = {"crash": "WorkerCrashed", "hog": "MemoryBudgetExceeded", None: "TypeError"}
    assert seen == [errors.get(each, each) for each in items]


def test_it_grows_with_demand_and_passes_a_slow_item(client, tmp_path):
    folders = [tmp_path / str(n) for n in range(9)]
    for each in folders:
        each.mkdir()
    for each in folders[1:]:
        (each / "go").touch()
    with roost.ActorPool(Scaler, size=3) as pool:
        (only,) = pool.map("pid", [0])
        assert "1 of 3" in repr(pool)
        results = pool.map_unordered("wait", folders)
        # One more may wait behind the first.
        assert [each.result() for each in itertools.islice(results, 7)] == ["went"] * 7
        (folders[0] / "go").touch()
        assert len(list(results)) == 2
    eventually(lambda: is_gone(only.result()))


def test_a_member_that_died_while_idle_costs_no_item(client):
    with roost.ActorPool(Scaler, size=1) as pool:
        (pid,) = pool.map("pid", [0])
        os.kill(pid.result(), signal.SIGKILL)
        eventually(lambda: is_gone(pid.result()))
        assert [each.result() for each in pool.map("scale", range(5))] == list(range(5))


def test_it_works_with_fewer_members_than_its_size():
    with roost.Client(n_workers=2, resources={"gpu": 1}) as client:
        pool = roost.ActorPool(Scaler, size=4, client=client.options(resources={"gpu": 1}))
        assert [each.result() for each in pool.map("scale", range(50))] == list(range(50))


def test_mistakes_are_raised(client):
    with pytest.raises(ZeroDivisionError):
        next(roost.ActorPool(Scaler, 0).map("scale", [1]))
    with pytest.raises(roost.InvalidRequest, match="no method 'predict'"):
        roost.ActorPool(Scaler).map("predict", [1])


def test_a_bound_method_travels_and_can_be_mapped(client):
    scaler = client.spawn(Scaler, 3)
    assert client.submit(lambda method: method(1).result(), scaler.scale).result() == 3
    assert client.gather(client.map(scaler.scale, range(3))) == [0, 3, 6]


@pytest.mark.slow
def test_the_example_labels_sentences(tmp_path):
    example = Path(__file__).parents[2] / "apps/examples/batch_inference/main.py"
    lines = "What a wonderful day.\nThis is dreadful.\n" * 20
    ended = subprocess.run(
        [sys.executable, example], input=lines, capture_output=True, text=True, check=True
    )
    assert ended.stdout.split() == ["POSITIVE", "NEGATIVE"] * 20


def test_an_item_that_cannot_be_sent_fails_alone(client):
    @roost.remote
    class Echo:
        def echo(self, item):
            return item

    with roost.ActorPool(Echo, size=1, client=client) as pool:
        first, second, third = pool.map("echo", [1, (each for each in ()), 3])
    assert (first.result(), third.result()) == (1, 3)
    assert isinstance(second.exception(), roost.SerializationFailed)


def test_a_list_of_actors_is_refused_at_once(client: roost.Client) -> None:
    with pytest.raises(TypeError, match="their class"):
        roost.ActorPool([client.spawn(list)], client=client)
