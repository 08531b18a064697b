"""Times a small LightGBM fit on two workers, with roost.lightgbm and with lightgbm.dask.

Each system runs in a process of its own, and fits the same two partitions, held by the client.
"first fit" includes starting the cluster; "later fit" is the median of the fits after it.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median
from typing import Any

WORKERS = 2
RUN_TIMEOUT_S = 600
SYSTEMS = ("roost", "dask")

Fit = Callable[[Any, Any, dict[str, Any]], Any]


@contextmanager
def on_roost() -> Iterator[Fit]:
    import roost
    from roost.lightgbm import LGBMClassifier

    with roost.Client(n_workers=WORKERS):
        yield lambda x, y, params: LGBMClassifier(**params).fit(x, y, members=WORKERS).to_local()


@contextmanager
def on_dask() -> Iterator[Fit]:
    import dask.array
    import distributed
    from lightgbm.dask import DaskLGBMClassifier

    def fit(x: Any, y: Any, params: dict[str, Any]) -> Any:
        # Left to Dask, both partitions may land on one worker, which then trains alone.
        def spread(values: Any) -> Any:
            parts = []
            for index, worker in enumerate(client.nthreads()):
                part = values[index::WORKERS].copy()
                future = client.scatter(part, workers=[worker], hash=False)
                parts.append(dask.array.from_delayed(future, part.shape, part.dtype))
            return dask.array.concatenate(parts)

        model = DaskLGBMClassifier(**params).fit(spread(x), spread(y)).to_local()
        if model.booster_.params["num_machines"] != WORKERS:
            raise RuntimeError("lightgbm.dask did not use every worker")
        return model

    with distributed.Client(
        n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        yield fit


def measure(system: str, rows: int, rounds: int, repeat: int) -> dict[str, Any]:
    import lightgbm  # noqa: F401  Imported before the clock starts, for both.
    from sklearn.datasets import make_classification

    x, y = make_classification(rows, 20, random_state=0)
    seconds = []
    start = time.perf_counter()
    with {"roost": on_roost, "dask": on_dask}[system]() as fit:
        for _ in range(repeat + 1):
            model = fit(x, y, {"n_estimators": rounds, "verbose": -1})
            seconds.append(time.perf_counter() - start)
            start = time.perf_counter()
    return {"first fit": seconds[:1], "later fit": seconds[1:], "accuracy": model.score(x, y)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--repeat", type=int, default=9, help="fits after the first")
    parser.add_argument("--json", action="store_true", help="print every run")
    parser.add_argument("--system", choices=SYSTEMS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if min(args.rows, args.rounds, args.repeat) < 1:
        parser.error("--rows, --rounds and --repeat must be at least 1")
    if args.system:
        print(json.dumps(measure(args.system, args.rows, args.rounds, args.repeat)))
        return
    runs = {}
    for system in SYSTEMS:
        command = [sys.executable, __file__, *sys.argv[1:], "--system", system]
        output = subprocess.check_output(command, text=True, timeout=RUN_TIMEOUT_S)
        runs[system] = json.loads(next(x for x in output.splitlines() if x.startswith("{")))
    if args.json:
        print(json.dumps(runs))
        return
    print(f"{'':12}{'Roost':>10}{'Dask':>10}{'ratio':>8}  target")
    for row in ("first fit", "later fit"):
        ours, theirs = (median(runs[system][row]) for system in SYSTEMS)
        print(f"{row:12}{ours:9.3f}s{theirs:9.3f}s{theirs / ours:7.2f}x  over 1x")
    print(f"{'accuracy':12}{runs['roost']['accuracy']:10.3f}{runs['dask']['accuracy']:10.3f}")


if __name__ == "__main__":
    main()
