"""The soak's kinds of work. Each takes a client and a random number, and checks its answers."""

import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

import roost

#: Work that takes longer hangs.
PATIENCE = 300


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"got {found!r}, and expected {wanted!r}")


def small_tasks(client: roost.Client, n: int) -> None:
    squares = client.map(lambda x: x * x, range(n, n + 300))
    expect(client.submit(sum, squares).result(PATIENCE), sum(x * x for x in range(n, n + 300)))


def large_objects(client: roost.Client, n: int) -> None:
    parts = [client.submit(np.full, 200_000, n + each) for each in range(6)]
    total = client.submit(np.sum, parts, axis=0).result(PATIENCE)
    expect(set(total.tolist()), {6 * n + 15})


def shuffle(client: roost.Client, n: int) -> None:
    def split(source: int) -> list[Any]:
        return [np.full(20_000, n + 10 * source + target) for target in range(3)]

    pieces = [client.submit_outputs(3, split, source) for source in range(3)]
    for target, column in enumerate(zip(*pieces, strict=True)):
        joined = client.submit(lambda *parts: [int(x.max()) for x in parts], *column)
        expect(joined.result(PATIENCE), [n + 10 * source + target for source in range(3)])


def generator(client: roost.Client, n: int) -> None:
    def count() -> Iterator[Any]:
        for each in range(8):
            yield np.full(20_000, n + each)

    stream: Iterable[Any] = client.submit(count)
    expect([item.result(PATIENCE)[-1] for item in stream], list(range(n, n + 8)))


def nested_under_a_lock(client: roost.Client, n: int) -> None:
    def outer(x: int) -> int:
        with roost.Lock("soak"):
            return roost.get_client().submit(lambda: x).result()

    expect([each.result(PATIENCE) for each in client.map(outer, [n, n + 1])], [n, n + 1])


def actor(client: roost.Client, n: int) -> None:
    class Adder:
        def __init__(self) -> None:
            self.base = n

        def add(self, x: int) -> int:
            return self.base + x

    adder = client.spawn(Adder)
    expect([each.result(PATIENCE) for each in map(adder.add, range(50))], list(range(n, n + 50)))


def gang(client: roost.Client, n: int) -> None:
    def member(me: Any) -> int:
        return int(me.allreduce(np.array([n + me.rank]))[0])

    expect(client.options(retries=3).gang(member, size=2).result(PATIENCE), [2 * n + 1] * 2)


def culprits(client: roost.Client, n: int) -> None:
    def hog() -> None:
        held = b"x" * 2**29
        time.sleep(len(held))

    def crash() -> None:
        os.kill(os.getpid(), signal.SIGSEGV)

    cases: list[tuple[Callable[[], object], dict[str, Any], type]] = [
        (hog, {"memory": "150MiB"}, roost.MemoryBudgetExceeded),
        (signal.pause, {"time_limit": 0.2}, roost.TimeLimitExceeded),
        (crash, {}, roost.WorkerCrashed),
        (lambda: 1 / 0, {}, ZeroDivisionError),
    ]
    function, options, wanted = cases[n % 4]
    failure = client.options(**options).submit(function).exception(PATIENCE)
    if not isinstance(failure, wanted):
        raise failure or AssertionError(f"no {wanted.__name__} came")


KINDS: list[Callable[[roost.Client, int], None]] = [
    small_tasks,
    large_objects,
    shuffle,
    generator,
    nested_under_a_lock,
    actor,
    gang,
    culprits,
]
