"""What the Python peers share: the tasks, the timing and the command line.

A peer is run as `PEER WORKLOAD [N]` and prints one JSON line: peer, version, workload, n, value,
unit, and secondary figures under "detail". `tools/bench --help` describes the workloads. Two are
finished from outside, by compare.py, so that every system is measured alike:

  startup  the value is the monotonic clock at the first result
  idle     the peer prints RESTING, and rests until its standard input closes
"""

import argparse
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

MIB = 1 << 20
WORKERS = 2
BUDGET_MIB = 256
HOG_CAP_MIB = 3 * 1024
OOM_TIMEOUT_S = 40
NAP_S = 0.02
LOOPBACK = "127.0.0.1"
RESTING = "resting"
SIZES = {
    "startup": 1,
    "roundtrip": 300,
    "map": 10_000,
    "chain": 1_000,
    "tree": 4_096,
    "stencil": 50,
    "actor": 2_000,
    "locks": 2_000,
    "transfer": 256,
    "oom": 8,
    "recover": 100,
    "idle": 5,
}


@dataclass
class Result:
    value: float
    unit: str
    detail: dict[str, Any] = field(default_factory=dict)


class Counter:
    def __init__(self) -> None:
        self.count = 0

    def increment(self) -> int:
        self.count += 1
        return self.count


def noop(x: int = 0) -> int:
    return x


def add(a: int, b: int) -> int:
    return a + b


def nap(seconds: float) -> int:
    time.sleep(seconds)
    return os.getpid()


def stencil_point(length: float, left: int, right: int) -> int:
    end = time.thread_time() + length
    while time.thread_time() < end:
        pass
    return min(left, right) + 1


def make_array(mib: int) -> Any:
    """Return an array whose first element is the time at which it was ready."""
    import numpy  # Here, so that only this workload pays for it.

    array = numpy.ones(mib * MIB // 8)
    array[0] = time.monotonic()
    return array


def array_age(array: Any) -> float:
    """Read every page of the array; return the seconds since it was made."""
    array[::512].sum()
    return time.monotonic() - float(array[0])


def hog(log: Path) -> None:
    """Allocate touched pages up to the cap, logging the MiB held at each step."""
    held: list[bytes] = []
    with log.open("a", buffering=1) as out:
        while len(held) < HOG_CAP_MIB:
            print(len(held), file=out)
            held.append(b"x" * MIB)


def innocent(log: Path) -> None:
    with log.open("a") as out:
        print("run", file=out)
    time.sleep(0.1)


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def first_result() -> Result:
    return Result(time.monotonic(), "s")


def latency(call: Callable[[], object], n: int) -> Result:
    samples = sorted(timed(call) * 1e6 for _ in range(n))
    middle, tail = median(samples), samples[int(n * 0.99)]
    return Result(middle, "us", {"p99_us": tail, "p99_in_medians": tail / middle})


def throughput(tasks: int, run: Callable[[], object], expected: object) -> Result:
    start = time.perf_counter()
    answer = run()
    elapsed = time.perf_counter() - start
    if answer != expected:
        raise RuntimeError("the tasks gave a wrong answer")
    return Result(tasks / elapsed, "tasks/s")


def half_efficient(n: int, run: Callable[[float], object]) -> Result:
    """Find the length of task at which the workers compute for half of the time.

    `run` computes n rows of two points, each of which needs both points of the row before. The
    length doubles until it is enough, and the last two are interpolated.
    """

    def efficiency(length: float) -> float:
        return length * throughput(n, lambda: run(length), [n, n]).value

    efficiency(0)
    length, below = 10e-6, 0.0
    while (reached := efficiency(length)) < 0.5:
        if length > 1:
            raise RuntimeError("not even tasks of a second keep the workers half busy")
        length, below = 2 * length, reached
    return Result(1e6 * length * 2 ** ((0.5 - reached) / (reached - below)), "us")


def actor_calls(n: int, call: Callable[[], Any], gather: Callable[[list[Any]], Any]) -> Result:
    """`call` increments a new Counter and returns a future; `gather` waits for a list of them."""
    gather([call()])
    sequential = throughput(n, lambda: [gather([call()]) for _ in range(n)][-1], [n + 1])
    pipelined = throughput(n, lambda: max(gather([call() for _ in range(n)])), 2 * n + 1)
    return Result(sequential.value, "calls/s", {"pipelined_calls_per_s": pipelined.value})


def coordination(n: int, lock: Any, queue: Any) -> Result:
    """Both have Dask's interface. An acquire, a release, a put and a get each count as one."""

    def lock_in_turn() -> int:
        return sum(bool(lock.acquire()) + (lock.release() is not False) for _ in range(n))

    def queue_in_turn() -> list[int]:
        return [queue.put(i) or queue.get() for i in range(n)]

    lock_in_turn()
    locked = throughput(2 * n, lock_in_turn, 2 * n)
    queued = throughput(2 * n, queue_in_turn, list(range(n)))
    return Result(locked.value, "operations/s", {"queue_operations_per_s": queued.value})


def bandwidth(mib: int, from_worker: Callable[[], Any], from_client: Callable[[], Any]) -> Result:
    """Each function moves an array and returns its age on arrival."""
    between, upload = (median(move() for _ in range(3)) for move in (from_worker, from_client))
    size = mib * MIB / 1e9
    return Result(size / between, "GB/s", {"client_to_worker_gb_per_s": size / upload})


def oom_result(
    seconds: float, logs: Path, error: BaseException | None, failed: int, n: int
) -> Result:
    if error is None:
        raise RuntimeError(f"the task took {HOG_CAP_MIB} MiB and was never stopped")
    steps = [int(line) for line in (logs / "hog").read_text().split()]
    detail = {
        "error_type": type(error).__name__,
        # Ray goes on to list the machine's other processes.
        "error_text": str(error).partition("Top 10 memory users")[0],
        "runs": steps.count(0),
        "logged_overshoot_mib": max(steps) - BUDGET_MIB,
        "innocent_tasks": 2 * n,
        "innocent_reruns": len((logs / "innocent").read_text().split()) - 2 * n,
        "innocent_failed": failed,
    }
    return Result(seconds, "s", detail)


def recovery(n: int, victim: int, submit: Callable[[], Any], get: Callable[[Any], Any]) -> Result:
    """Time n naps twice, the second time killing the worker `victim` halfway through."""

    def run(kill: bool) -> None:
        futures = submit()
        if kill:
            time.sleep(n * NAP_S / WORKERS / 2)
            os.kill(victim, signal.SIGKILL)
        get(futures)

    clean = timed(lambda: run(False))
    return Result(timed(lambda: run(True)) - clean, "s", {"clean_s": clean})


def rest() -> Result:
    print(RESTING, file=sys.__stdout__, flush=True)
    return Result(timed(sys.stdin.read), "s")


def serve(peer: str, version: str, workloads: Mapping[str, Callable[[int], Result]]) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workload", choices=workloads)
    parser.add_argument("n", type=int, nargs="?", help="the workload's size")
    args = parser.parse_args()
    n = SIZES[args.workload] if args.n is None else args.n
    if n < 1:
        parser.error("n must be at least 1")
    with redirect_stdout(sys.stderr):  # Ray prints its notices on standard output.
        result = workloads[args.workload](n)
    header = {"peer": peer, "version": version, "workload": args.workload, "n": n}
    print(json.dumps({**header, **asdict(result)}))
