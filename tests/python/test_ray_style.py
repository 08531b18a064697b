"""Programs that are written as for Ray."""

import asyncio
import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from support import hold

import roost


@roost.remote
def fibonacci(n):
    return n if n < 2 else sum(roost.get([fibonacci.remote(n - 1), fibonacci.remote(n - 2)]))


def test_a_script_needs_no_client(script):
    ended = script("""
        import roost

        @roost.remote
        def factorial(n):
            return 1 if n == 0 else n * roost.get(factorial.remote(n - 1))

        @roost.remote(num_cpus=0)
        class Total:
            value = 0
            def add(self, amounts):
                self.value += sum(amounts)
                return self.value

        total = Total.remote()
        total.add.remote(roost.put([1, 2]))
        print(roost.get(total.add.remote([factorial.remote(4)])))
    """)
    assert ended.stdout == "27\n"


def test_a_modules_function_calls_itself(client):
    assert roost.get(fibonacci.remote(5), timeout=120) == 5


def test_rays_options_take_effect_and_keywords_are_the_functions(client):
    @roost.remote(num_cpus=2, num_returns=3)
    def describe(key, retries):
        return roost.this_task().cpus, os.getenv("MODE"), (key, retries)

    futures = describe.options(runtime_env={"env_vars": {"MODE": "a"}}).remote(key=1, retries=2)
    assert roost.get(futures) == [2, "a", (1, 2)]


@pytest.mark.parametrize(
    "options",
    [
        {"max_retries": -1},
        {"runtime_env": {"conda": "x"}},
        {"num_cpu": 1},
        {"lifetime": "detatched"},
        {"retry_exceptions": True},
    ],
)
def test_an_option_that_cannot_be_followed_is_refused(options):
    with pytest.raises((roost.InvalidRequest, TypeError)):
        fibonacci.options(**options)


def test_wait_gives_so_many_in_the_lists_order(client, tmp_path):
    slow = roost.remote(hold).remote(tmp_path)
    quick = [fibonacci.remote(n) for n in (0, 1)]
    futures = [slow, *quick]
    assert roost.wait(futures, num_returns=2) == (quick, [slow])
    assert roost.wait(futures, num_returns=1) == (quick[:1], [slow, quick[1]])
    assert roost.wait(futures, num_returns=3, timeout=0.1) == (quick, [slow])
    with pytest.raises(TimeoutError):
        roost.get(futures, timeout=0.1)
    with pytest.raises(roost.InvalidRequest, match="num_returns"):
        roost.wait(futures, num_returns=4)
    (tmp_path / "go").touch()


def test_an_async_class_overlaps_its_calls_unless_told_otherwise(client: roost.Client) -> None:
    @roost.remote
    class Room:
        inside = 0

        async def visit(self) -> int:
            self.inside += 1
            await asyncio.sleep(0.01)
            self.inside -= 1
            return self.inside

        async def meet(self) -> None:
            self.inside += 1
            while self.inside < 3:
                await asyncio.sleep(0.01)

    shared, single = Room.remote(), Room.options(max_concurrency=1).remote()
    roost.get([shared.meet.remote() for _ in range(3)], timeout=120)
    assert roost.get([single.visit.remote() for _ in range(3)]) == [0, 0, 0]


def test_a_method_takes_options(client: roost.Client, tmp_path: Path) -> None:
    @roost.remote
    class Fragile:
        def divide(self, a: int, b: int) -> tuple[int, int]:
            return divmod(a, b)

        def crash_once(self, mark: Path) -> str:
            if not mark.exists():
                mark.touch()
                os._exit(1)
            return "survived"

        def count(self) -> Iterator[int]:
            yield from range(2)

    actor = Fragile.remote()
    split = actor.divide.options(num_returns=2).options(name="shown")
    assert roost.get(split.remote(7, 2)) == [3, 1]
    assert client.submit(lambda: roost.get(split.remote(9, 2))).result() == [4, 1]
    assert isinstance(split.remote(1, 0)[1].exception(), ZeroDivisionError)
    assert roost.get(list(actor.count.options(num_returns="streaming").remote())) == [0, 1]
    with pytest.raises(roost.InvalidRequest, match="stream"):
        actor.count.options(num_returns=2)
    retried = actor.crash_once.options(max_task_retries=1)
    assert roost.get(retried.remote(tmp_path / "mark")) == "survived"


def test_get_if_exists_gives_the_actor_of_that_name(client: roost.Client) -> None:
    maker = roost.remote(list).options(name="only", get_if_exists=True)
    first = maker.remote([1])
    assert maker.remote([2]) == first
    with pytest.raises(roost.InvalidRequest, match="taken"):
        maker.options(get_if_exists=False).remote()
    roost.Actor.stop(first)


def test_a_remote_class_reaches_its_constants_by_its_name(client: roost.Client) -> None:
    @roost.remote
    class Scaler:
        FACTOR = 3

        def scale(self, x: int) -> int:
            return x * Scaler.FACTOR

    assert roost.get(Scaler.remote().scale.remote(2)) == 2 * Scaler.FACTOR


def test_what_a_remote_class_cannot_do_is_refused_at_once(client: roost.Client) -> None:
    @roost.remote
    class Model:
        pass

    with pytest.raises(TypeError, match=r"Model\.remote\("):
        client.spawn(Model)
    with pytest.raises(TypeError, match=r"Model\.remote\("):
        client.supervise([roost.Child("model", Model)])
    with pytest.raises(roost.InvalidRequest, match="num_returns"):
        Model.options(num_returns=2)
    with pytest.raises(TypeError, match="base class"):

        class Larger(Model):
            pass
