"""The workloads on Dask: two single-threaded worker processes on loopback. See harness.py."""

import logging
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
import distributed
import psutil
from distributed import Client, LocalCluster, wait

import harness
from harness import LOOPBACK, MIB, OOM_TIMEOUT_S, WORKERS, Result, add, nap, noop

SPEED_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.worker-saturation": "inf",
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.diagnostics.computations.max-history": 0,
    "distributed.admin.tick.interval": "500ms",
    # The default makes glibc map and unmap every buffer over 64 KiB.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextmanager
def cluster(memory_limit: int = 0, tuned: bool = True) -> Iterator[Client]:
    """Start a cluster. Failure workloads run untuned: they need work stealing."""
    with (
        dask.config.set(SPEED_SETTINGS if tuned else {}),
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=None,
            # The HTTP server starts even without a dashboard; keep it on loopback.
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0", "dashboard": False},
            memory_limit=memory_limit,
            silence_logs=logging.CRITICAL,
        ) as local,
        Client(local, direct_to_workers=True) as client,
    ):
        yield client


def warm_up(client: Client) -> set[int]:
    """Run a few tasks on both workers and return their process ids."""
    return set(client.gather(client.map(nap, [0.005] * 20, pure=False)))


def startup(_: int) -> Result:
    with cluster() as client:
        client.submit(noop).result()
        return harness.first_result()


def roundtrip(n: int) -> Result:
    with cluster() as client:
        warm_up(client)
        return harness.latency(lambda: client.submit(noop, pure=False).result(), n)


def map_tasks(n: int) -> Result:
    with cluster() as client:
        warm_up(client)
        return harness.throughput(
            n, lambda: client.gather(client.map(noop, range(n), pure=False)), list(range(n))
        )


def chain(n: int) -> Result:
    def run() -> object:
        graph: dict[Any, Any] = {("link", 0): (add, 0, 1)}
        graph.update({("link", i): (add, ("link", i - 1), 1) for i in range(1, n)})
        return client.get(graph, ("link", n - 1))

    with cluster() as client:
        warm_up(client)
        return harness.throughput(n, run, n)


def tree(n: int) -> Result:
    def run() -> object:
        graph: dict[Any, Any] = {("leaf", i): (noop, i) for i in range(n)}
        pending = list(graph)
        for i in range(n - 1):
            graph["sum", i] = (add, pending[2 * i], pending[2 * i + 1])
            pending.append(("sum", i))
        return client.get(graph, pending[-1])

    with cluster() as client:
        warm_up(client)
        return harness.throughput(2 * n - 1, run, sum(range(n)))


def stencil(n: int) -> Result:
    def run(length: float) -> object:
        graph: dict[Any, Any] = {}
        row: list[Any] = [0, 0]
        for step in range(n):
            keys = [(f"point-{length}", step, side) for side in range(2)]
            graph.update(dict.fromkeys(keys, (harness.stencil_point, length, *row)))
            row = keys
        return list(client.get(graph, row))

    with cluster() as client:
        warm_up(client)
        return harness.half_efficient(n, run)


def actor(n: int) -> Result:
    with cluster() as client:
        warm_up(client)
        counter = client.submit(harness.Counter, actor=True).result()
        return harness.actor_calls(n, counter.increment, lambda calls: [c.result() for c in calls])


def locks(n: int) -> Result:
    with cluster() as client:
        warm_up(client)
        return harness.coordination(n, distributed.Lock(), distributed.Queue())


def transfer(n: int) -> Result:
    with cluster() as client:
        source, sink = client.nthreads()

        def consume(array: Any) -> Any:
            return client.submit(harness.array_age, array, workers=[sink], pure=False).result()

        return harness.bandwidth(
            n,
            lambda: consume(client.submit(harness.make_array, n, workers=[source], pure=False)),
            lambda: consume(client.scatter(harness.make_array(n), workers=[sink], hash=False)),
        )


def oom(n: int) -> Result:
    with cluster(tuned=False) as client:
        baseline = max(psutil.Process(pid).memory_info().rss for pid in warm_up(client))
    limit = baseline + harness.BUDGET_MIB * MIB
    with tempfile.TemporaryDirectory() as tmp, cluster(limit, tuned=False) as client:
        logs = Path(tmp)
        innocents = client.map(harness.innocent, [logs / "innocent"] * n, pure=False)
        wait(innocents)
        start = time.perf_counter()
        guilty = client.submit(harness.hog, logs / "hog")
        innocents += client.map(harness.innocent, [logs / "innocent"] * n, pure=False)
        error = guilty.exception(timeout=OOM_TIMEOUT_S)
        elapsed = time.perf_counter() - start
        wait(innocents, timeout=OOM_TIMEOUT_S)
        failed = sum(future.status == "error" for future in innocents)
        return harness.oom_result(elapsed, logs, error, failed, n)


def recover(n: int) -> Result:
    with cluster(tuned=False) as client:
        return harness.recovery(
            n,
            min(warm_up(client)),
            lambda: client.map(nap, [harness.NAP_S] * n, pure=False),
            client.gather,
        )


def idle(_: int) -> Result:
    with cluster(tuned=False) as client:
        warm_up(client)
        return harness.rest()


if __name__ == "__main__":
    harness.serve(
        "dask",
        distributed.__version__,
        {
            "startup": startup,
            "roundtrip": roundtrip,
            "map": map_tasks,
            "chain": chain,
            "tree": tree,
            "stencil": stencil,
            "actor": actor,
            "locks": locks,
            "transfer": transfer,
            "oom": oom,
            "recover": recover,
            "idle": idle,
        },
    )
