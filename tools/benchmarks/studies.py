"""Measures empty trials a second, each stored durably, beside Optuna on SQLite.

Both search one real at random, from Python, with SQLite's synchronous=FULL and their records in the
same folder. Roost has two workers; Optuna runs in this process, which is its fastest on SQLite.
"""

import argparse
import json
import statistics
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import roost
from roost import tune


def run_roost(client: roost.Client, folder: Path, trials: int) -> dict[str, float]:
    stored: list[float] = []
    start = time.perf_counter()
    study = tune.run(
        lambda params: params["x"],
        {"x": tune.real(0, 1)},
        metric="value",
        direction="min",
        trials=trials,
        file=folder / "roost.db",
        client=client,
        progress=False,
        on_trial=lambda _: stored.append(time.perf_counter()),
    )
    elapsed = time.perf_counter() - start
    kept = tune.load(folder / "roost.db").trials
    assert [each.outcome for each in kept] == ["completed"] * trials, study
    # Trials are stored in groups, so each stretch is long enough to hold several.
    stretch = trials // 11

    def rate_around(trial: int) -> float:
        begin, end = stored[trial - stretch // 2], stored[trial + stretch // 2 - 1]
        return sum(begin < each <= end for each in stored) / (end - begin)

    return {
        "roost": trials / elapsed,
        "early": rate_around(stretch),
        "late": rate_around(10 * stretch),
    }


def run_optuna(folder: Path, trials: int) -> dict[str, float]:
    optuna: Any = import_module("optuna")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        storage=f"sqlite:///{folder}/optuna.db", sampler=optuna.samplers.RandomSampler(0)
    )
    start = time.perf_counter()
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), trials)
    return {"optuna": trials / (time.perf_counter() - start)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench studies", description=__doc__)
    parser.add_argument("--trials", type=int, default=11_000, help="of each of Roost's studies")
    parser.add_argument("--peer-trials", type=int, default=300, help="of each of Optuna's")
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--folder", default=".", help="where the records go; use a real disk")
    parser.add_argument("--json", action="store_true", help="print every run")
    args = parser.parse_args()
    if args.trials < 2200 or min(args.peer_trials, args.repeat) < 1:
        parser.error("--trials must be 2200 or more, and the other counts 1 or more")

    runs = []
    with roost.Client(n_workers=2) as client:
        client.gather(client.map(time.sleep, [0.2, 0.2]))  # The workers are up, as Optuna is.
        for _ in range(args.repeat):
            with tempfile.TemporaryDirectory(dir=args.folder) as name:
                folder = Path(name).resolve()
                runs.append(
                    run_roost(client, folder, args.trials) | run_optuna(folder, args.peer_trials)
                )
    if args.json:
        print(json.dumps({"trials": args.trials, "peer_trials": args.peer_trials, "runs": runs}))
        return

    median = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    tenth = args.trials // 11
    print(f"{'trials a second':<42}{'Roost':>9}{'peer':>9}{'ratio':>8}{'target':>8}")
    for title, ours, theirs, target in (
        ("beside Optuna on SQLite", "roost", "optuna", 10),
        (f"at trial {10 * tenth:,} beside at trial {tenth:,}", "late", "early", 1),
    ):
        ratio = median[ours] / median[theirs]
        print(f"{title:<42}{median[ours]:>9,.0f}{median[theirs]:>9,.0f}{ratio:>8.2f}{target:>8}")


if __name__ == "__main__":
    main()
