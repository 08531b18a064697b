"""The workloads on Ray: one node with two single-CPU workers on loopback. See harness.py."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

# Ray reads these on import. Without the second, it replaces 127.0.0.1 with the
# address of the interface that routes to a public DNS server.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

import psutil
import ray

import harness
from harness import LOOPBACK, MIB, OOM_TIMEOUT_S, WORKERS, Result, add, nap, noop

SPEED_SETTINGS = {
    "enable_metrics_collection": False,
    "enable_timeline": False,
    "task_events_report_interval_ms": 0,
}


class Endpoint:
    """Pins each end of a transfer to its own worker process."""

    def make(self, mib: int) -> Any:
        return harness.make_array(mib)

    def age(self, array: Any) -> float:
        return harness.array_age(array)


@cache
def private_home() -> tempfile.TemporaryDirectory[str]:
    """One for the whole process: its later clusters look there for the first one's token."""
    home = tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)
    # Even with usage statistics off, Ray queries cloud metadata servers
    # unless it finds this file in the home directory.
    Path(home.name, "ray_bootstrap_config.yaml").write_text("{}\n")
    return home


@contextmanager
def cluster(**system_config: Any) -> Iterator[None]:
    os.environ["HOME"] = private_home().name
    ray.init(
        address="local",
        num_cpus=WORKERS,
        num_gpus=0,
        resources={"TPU": 0},
        object_store_memory=2048 * MIB,
        include_dashboard=False,
        log_to_driver=False,
        logging_level=logging.ERROR,
        _node_ip_address=LOOPBACK,
        _temp_dir=private_home().name,
        _system_config={**SPEED_SETTINGS, **system_config},
    )
    try:
        yield
    finally:
        ray.shutdown()


def warm_up() -> set[int]:
    """Run tasks until both workers have answered and return their process ids."""
    task = ray.remote(nap)
    pids: set[int] = set()
    while len(pids) < WORKERS:
        pids.update(ray.get([task.remote(0.005) for _ in range(20)]))
    return pids


def startup(_: int) -> Result:
    with cluster():
        ray.get(ray.remote(noop).remote())
        return harness.first_result()


def roundtrip(n: int) -> Result:
    with cluster():
        warm_up()
        task = ray.remote(noop)
        return harness.latency(lambda: ray.get(task.remote()), n)


def map_tasks(n: int) -> Result:
    with cluster():
        warm_up()
        task = ray.remote(noop)
        return harness.throughput(
            n, lambda: ray.get([task.remote(i) for i in range(n)]), list(range(n))
        )


def chain(n: int) -> Result:
    def run() -> object:
        link: Any = 0
        for _ in range(n):
            link = task.remote(link, 1)
        return ray.get(link)

    with cluster():
        warm_up()
        task = ray.remote(add)
        return harness.throughput(n, run, n)


def tree(n: int) -> Result:
    def run() -> object:
        pending = [leaf.remote(i) for i in range(n)]
        for i in range(n - 1):
            pending.append(combine.remote(pending[2 * i], pending[2 * i + 1]))
        return ray.get(pending[-1])

    with cluster():
        warm_up()
        leaf, combine = ray.remote(noop), ray.remote(add)
        return harness.throughput(2 * n - 1, run, sum(range(n)))


def stencil(n: int) -> Result:
    def run(length: float) -> object:
        row: list[Any] = [0, 0]
        for _ in range(n):
            row = [point.remote(length, *row) for _ in row]
        return ray.get(row)

    with cluster():
        warm_up()
        point = ray.remote(harness.stencil_point)
        return harness.half_efficient(n, run)


def actor(n: int) -> Result:
    with cluster():
        warm_up()
        counter: Any = ray.remote(harness.Counter).remote()
        return harness.actor_calls(n, counter.increment.remote, ray.get)


def transfer(n: int) -> Result:
    with cluster():
        source, sink = (ray.remote(Endpoint).remote() for _ in range(2))
        return harness.bandwidth(
            n,
            lambda: ray.get(sink.age.remote(source.make.remote(n))),
            lambda: ray.get(sink.age.remote(ray.put(harness.make_array(n)))),
        )


def failure(ref: Any) -> BaseException | None:
    error: BaseException | None = None
    try:
        ray.get(ref, timeout=OOM_TIMEOUT_S)
    except ray.exceptions.RayError as raised:
        error = raised
    return error


def oom(n: int) -> Result:
    """Ray has no per-worker limit, so the budget is put on the whole machine."""
    with cluster():
        warm_up()
        memory = psutil.virtual_memory()
    threshold = (memory.total - memory.available + harness.BUDGET_MIB * MIB) / memory.total
    with tempfile.TemporaryDirectory() as tmp, cluster(memory_usage_threshold=threshold):
        logs, task = Path(tmp), ray.remote(harness.innocent)
        innocents = [task.remote(logs / "innocent") for _ in range(n)]
        ray.wait(innocents, num_returns=n, timeout=OOM_TIMEOUT_S)
        start = time.perf_counter()
        guilty = ray.remote(harness.hog).remote(logs / "hog")
        innocents += [task.remote(logs / "innocent") for _ in range(n)]
        error = failure(guilty)
        elapsed = time.perf_counter() - start
        failed = sum(failure(ref) is not None for ref in innocents)
        return harness.oom_result(elapsed, logs, error, failed, n)


def recover(n: int) -> Result:
    with cluster():
        victim, task = min(warm_up()), ray.remote(nap)
        return harness.recovery(
            n, victim, lambda: [task.remote(harness.NAP_S) for _ in range(n)], ray.get
        )


def idle(_: int) -> Result:
    with cluster():
        warm_up()
        return harness.rest()


if __name__ == "__main__":
    harness.serve(
        "ray",
        ray.__version__,
        {
            "startup": startup,
            "roundtrip": roundtrip,
            "map": map_tasks,
            "chain": chain,
            "tree": tree,
            "stencil": stencil,
            "actor": actor,
            "transfer": transfer,
            "oom": oom,
            "recover": recover,
            "idle": idle,
        },
    )
