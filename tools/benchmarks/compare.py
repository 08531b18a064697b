"""Runs the workloads on Roost, Dask and Ray, and compares them. See `tools/bench --help`."""

import argparse
import json
import os
import platform
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

from harness import SIZES
from runner import PeerError, Record, run_once

SYSTEMS = ("roost", "dask", "ray")
# Measured against a floor or against Roost itself, not against a peer.
ROOST_ONLY = (
    "hosts",
    "grain",
    "gang",
    "commands",
    "journal",
    "scale",
    "budgets",
    "fleet",
    "nannies",
)
PYTHON_ONLY = ("locks",)  # Of Roost and of Dask.
WORKLOADS = (*(each for each in SIZES if each not in PYTHON_ONLY), *ROOST_ONLY)


@dataclass(frozen=True)
class Metric:
    workload: str
    name: str
    unit: str
    detail: str | None = None  # Its key among a record's details; otherwise the record's value.
    higher_is_better: bool = False
    ratio_min: float | None = None  # A target for the medians, against the better peer.
    below: float | None = None  # A target for Roost's worst run.
    at_least: float | None = None  # A target for Roost's median.


METRICS = (
    Metric("startup", "time to the first result", "s", ratio_min=30),
    Metric("roundtrip", "median", "us", ratio_min=10),
    Metric("roundtrip", "99th percentile", "us", "p99_us"),
    Metric("roundtrip", "99th percentile", "medians", "p99_in_medians", below=3),
    Metric("roundtrip", "three bare round trips", "us", "floor_us"),
    Metric("map", "rate", "tasks/s", higher_is_better=True, ratio_min=200),
    Metric("chain", "rate", "tasks/s", higher_is_better=True, ratio_min=20),
    Metric("tree", "rate", "tasks/s", higher_is_better=True, ratio_min=60),
    Metric("stencil", "shortest task at 50%", "us"),
    Metric("actor", "sequential", "calls/s", higher_is_better=True, ratio_min=6),
    Metric(
        "actor",
        "pipelined",
        "calls/s",
        "pipelined_calls_per_s",
        higher_is_better=True,
        ratio_min=100,
    ),
    Metric("transfer", "worker to worker", "GB/s", higher_is_better=True),
    Metric("transfer", "from client", "GB/s", "client_to_worker_gb_per_s", higher_is_better=True),
    Metric("oom", "time to the error", "s", ratio_min=3),
    Metric("oom", "overshoot in the error", "MiB", "overshoot_mib", below=16),
    Metric("oom", "overshoot in the log", "MiB", "logged_overshoot_mib", below=16),
    Metric("oom", "runs of the culprit", "runs", "runs"),
    Metric("oom", "innocents run again", "runs", "innocent_reruns"),
    Metric("oom", "innocents failed", "tasks", "innocent_failed"),
    Metric("recover", "delay", "s", ratio_min=10),
    Metric("hosts", "nanny to nanny", "GB/s"),
    Metric("hosts", "plain TLS into new memory", "GB/s", "tls_gb_per_s"),
    Metric("hosts", "plain TLS, discarded", "GB/s", "discarding_tls_gb_per_s"),
    Metric("hosts", "of TLS into new memory", "%", "percent_of_tls", at_least=80),
    Metric("hosts", "memory beside the object", "MiB", "extra_mib", below=64),
    Metric("idle", "RSS", "MiB", below=50),
    Metric("idle", "PSS", "MiB", "pss_mib"),
    Metric("idle", "CPU", "% of a core", "cpu_percent", below=0.5),
    Metric("grain", "of a bare loop, at 100 us a task", "%", at_least=90),
    Metric("grain", "shortest task at 50%", "us", "half_efficient_us"),
    Metric("gang", "median", "us"),
    Metric("gang", "median", "round trips", "round_trips", below=5),
    Metric("commands", "rate", "commands/s"),
    Metric("commands", "of xargs -P", "%", "percent_of_xargs", at_least=80),
    Metric("journal", "rate", "tasks/s"),
    Metric("journal", "cost", "%", "cost_percent", below=30),
    Metric("journal", "recovery, all tasks ended", "s", "recovery_of_history_s"),
    Metric("journal", "recovery, as many queued", "s", "recovery_of_live_s"),
    Metric("scale", "a queued task", "bytes", below=400),
    Metric("scale", "slowdown at ten times the tasks", "%", "slowdown_percent", below=30),
    Metric("scale", "slowdown at 100 times the inputs", "%", "fan_in_slowdown_percent", below=30),
    Metric("scale", "extra cost as one task's input", "%", "as_input_percent"),
    Metric("budgets", "equal ones", "s"),
    Metric("budgets", "distinct budgets", "times", "budgets_ratio", below=2),
    Metric("budgets", "distinct time limits", "times", "time_limits_ratio", below=2),
    Metric("fleet", "deciding a task, at 10 hosts", "us", "at_10_hosts_us"),
    Metric("fleet", "deciding a task, at 2,000 hosts", "us"),
    Metric("fleet", "slowdown", "%", "slowdown_percent", below=30),
    Metric("nannies", "until each has run a task", "s", "ready_s"),
    Metric("nannies", "rate", "tasks/s"),
    Metric("nannies", "that took part", "nannies", "used"),
)


@dataclass(frozen=True)
class Spread:
    median: float
    min: float
    max: float


@dataclass(frozen=True)
class Comparison:
    workload: str
    metric: str
    unit: str
    systems: dict[str, Spread]
    better_peer: str | None
    ratio: float | None  # How many times better Roost is than that peer.
    target: str | None
    met: bool | None  # None without a target, or without the figures to judge it.


def spread(metric: Metric, records: list[Record]) -> Spread | None:
    figures = [r["detail"].get(metric.detail) if metric.detail else r["value"] for r in records]
    if not figures or None in figures:
        return None
    return Spread(median(figures), min(figures), max(figures))


def compare(metric: Metric, records: list[Record]) -> Comparison:
    systems = {}
    for system in SYSTEMS:
        own = [r for r in records if (r["peer"], r["workload"]) == (system, metric.workload)]
        if figures := spread(metric, own):
            systems[system] = figures
    roost = systems.get("roost")
    peers = {name: figures.median for name, figures in systems.items() if name != "roost"}
    best = max if metric.higher_is_better else min
    peer = best(peers, key=lambda name: peers[name]) if peers else None

    ratio = None
    if roost and peer and roost.median > 0 and peers[peer] > 0:
        ratio = (roost.median / peers[peer]) ** (1 if metric.higher_is_better else -1)
    target, met = None, None
    if metric.ratio_min is not None:
        target = f"{metric.ratio_min:g}x or more"
        met = ratio >= metric.ratio_min if ratio else None
    elif metric.below is not None:
        target = f"always under {metric.below:g}"
        met = roost.max < metric.below if roost else None
    elif metric.at_least is not None:
        target = f"{metric.at_least:g} or more"
        met = roost.median >= metric.at_least if roost else None
    return Comparison(metric.workload, metric.name, metric.unit, systems, peer, ratio, target, met)


def number(x: float) -> str:
    return f"{x:,.0f}" if abs(x) >= 100 else f"{x:.3g}"


def cell(figures: Spread | None) -> str:
    if figures is None:
        return "-"
    if figures.min == figures.max:
        return number(figures.median)
    return f"{number(figures.median)} ({number(figures.min)} to {number(figures.max)})"


def print_table(comparisons: list[Comparison]) -> None:
    verdicts = {True: "met", False: "MISSED", None: "not judged"}
    rows = [["", "", *SYSTEMS, "against the better", "target"]]
    rows += [
        [
            c.workload,
            f"{c.metric}, {c.unit}",
            *(cell(c.systems.get(system)) for system in SYSTEMS),
            f"{number(c.ratio)}x {c.better_peer}" if c.ratio else "",
            f"{c.target}: {verdicts[c.met]}" if c.target else "",
        ]
        for c in comparisons
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_notes(records: list[Record], failures: list[Record]) -> None:
    for system in SYSTEMS:
        if own := [r for r in records if r["peer"] == system]:
            sizes = {r["workload"]: r["n"] for r in own if r["workload"] != "startup"}
            notes = [f"{workload} {n:,}" for workload, n in sizes.items()]
            errors = {r["detail"]["error_type"] for r in own if r["workload"] == "oom"}
            notes += [f"oom ends in {error}" for error in sorted(errors)]
            print(f"{system} {own[0]['version']}: {'; '.join(notes)}".rstrip(": "))
    for failure in failures:
        print(f"FAILED: {failure['workload']} on {failure['peer']}: {failure['error']}")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def parse_arguments(parser: argparse.ArgumentParser, known: tuple[str, ...]) -> argparse.Namespace:
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--repeat", type=positive, default=3, metavar="N")
    parser.add_argument("--only", choices=SYSTEMS, action="append")
    parser.add_argument("--n", type=positive, metavar="SIZE")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", default=list(known))
    args = parser.parse_intermixed_args()
    for workload in args.workloads:
        if workload not in known:
            parser.error(f"there is no workload {workload!r}; choose from {', '.join(known)}")
    return args


def run_and_report(args: argparse.Namespace, roost: list[str], metrics: tuple[Metric, ...]) -> int:
    commands = {
        "roost": roost,
        "dask": [sys.executable, str(Path(__file__).with_name("dask_peer.py"))],
        "ray": [sys.executable, str(Path(__file__).with_name("ray_peer.py"))],
    }
    records: list[Record] = []
    failures: list[Record] = []
    for workload in args.workloads:
        # The systems take turns, so that a busy spell on the machine falls on all of them.
        for run in range(1, args.repeat + 1):
            for system in args.only or SYSTEMS:
                if (workload in ROOST_ONLY and system != "roost") or (
                    workload in PYTHON_ONLY and system == "ray"
                ):
                    continue
                print(f"{workload} on {system}, run {run} of {args.repeat}", file=sys.stderr)
                try:
                    records.append(run_once(commands[system], workload, args.n))
                except PeerError as error:
                    failures.append({"peer": system, "workload": workload, "error": str(error)})

    comparisons = [compare(m, records) for m in metrics if m.workload in args.workloads]
    machine = f"{len(os.sched_getaffinity(0))} cores, {platform.machine()}"
    if args.json:
        report = {
            "machine": machine,
            "repeat": args.repeat,
            "comparisons": [asdict(comparison) for comparison in comparisons],
            "runs": records,
            "failures": failures,
        }
        print(json.dumps(report, indent=2))
    else:
        print(f"Median (least to most) of {args.repeat} on {machine}\n")
        print_table(comparisons)
        print()
        print_notes(records, failures)
    return 1 if failures else 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench")
    parser.add_argument("--roost-peer", required=True, help=argparse.SUPPRESS)
    args = parse_arguments(parser, WORKLOADS)
    return run_and_report(args, [args.roost_peer], METRICS)


if __name__ == "__main__":
    sys.exit(main())
