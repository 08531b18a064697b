"""The workloads on Roost's Python package, with two workers. See harness.py."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import roost

import harness
from harness import WORKERS, Result, add, nap, noop


@contextmanager
def warm_cluster() -> Iterator[roost.Client]:
    with roost.Client(n_workers=WORKERS) as client:
        client.gather(client.map(nap, [0.005] * 20))
        yield client


def startup(_: int) -> Result:
    with roost.Client(n_workers=WORKERS) as client:
        client.submit(noop).result()
        return harness.first_result()


def roundtrip(n: int) -> Result:
    with warm_cluster() as client:
        return harness.latency(lambda: client.submit(noop).result(), n)


def map_tasks(n: int) -> Result:
    expected = list(range(n))
    with warm_cluster() as client:
        mapped = harness.throughput(n, lambda: client.gather(client.map(noop, range(n))), expected)
        submitted = harness.throughput(
            n, lambda: client.gather([client.submit(noop, i) for i in range(n)]), expected
        )
        return Result(mapped.value, mapped.unit, {"submit_tasks_per_s": submitted.value})


def chain(n: int) -> Result:
    def run() -> object:
        link: Any = 0
        for _ in range(n):
            link = client.submit(add, link, 1)
        return link.result()

    with warm_cluster() as client:
        return harness.throughput(n, run, n)


def tree(n: int) -> Result:
    def run() -> object:
        pending = client.map(noop, range(n))
        for i in range(n - 1):
            pending.append(client.submit(add, pending[2 * i], pending[2 * i + 1]))
        return pending[-1].result()

    with warm_cluster() as client:
        return harness.throughput(2 * n - 1, run, sum(range(n)))


def stencil(n: int) -> Result:
    def run(length: float) -> object:
        row: list[Any] = [0, 0]
        for _ in range(n):
            row = [client.submit(harness.stencil_point, length, *row) for _ in row]
        return client.gather(row)

    with warm_cluster() as client:
        return harness.half_efficient(n, run)


def recover(n: int) -> Result:
    with warm_cluster() as client:
        victim = client.submit(nap, 0).result()
        return harness.recovery(
            n, victim, lambda: client.map(nap, [harness.NAP_S] * n), client.gather
        )


def actor(n: int) -> Result:
    with warm_cluster() as client:
        return harness.actor_calls(n, client.spawn(harness.Counter).increment, client.gather)


def locks(n: int) -> Result:
    with warm_cluster():
        return harness.coordination(n, roost.Lock(), roost.Queue())


def transfer(n: int) -> Result:
    with warm_cluster() as client:
        source, sink = client.nthreads()

        def consume(array: Any) -> Any:
            return client.submit(harness.array_age, array, workers=[sink]).result()

        return harness.bandwidth(
            n,
            lambda: consume(client.submit(harness.make_array, n, workers=[source])),
            lambda: consume(client.scatter(harness.make_array(n))),
        )


if __name__ == "__main__":
    harness.SIZES["roundtrip"] = 5_000  # As in C++. Of 300, the 99th percentile is mere chance.
    harness.serve(
        "roost",
        roost.__version__,
        {
            "startup": startup,
            "roundtrip": roundtrip,
            "map": map_tasks,
            "chain": chain,
            "tree": tree,
            "stencil": stencil,
            "recover": recover,
            "actor": actor,
            "locks": locks,
            "transfer": transfer,
        },
    )
