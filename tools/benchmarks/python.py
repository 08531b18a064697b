"""Compares Roost's Python package with Dask and Ray, on the workloads of `tools/bench --help`.

Its own workload `locks` uses a lock and a queue for which nobody else waits. Ray has no lock.
"""

import argparse
import sys
from pathlib import Path

from compare import Metric, parse_arguments, run_and_report

METRICS = (
    Metric("startup", "time to the first result", "s", ratio_min=5),
    Metric("roundtrip", "median", "us", ratio_min=6),
    Metric("roundtrip", "99th percentile", "us", "p99_us"),
    Metric("roundtrip", "99th percentile", "medians", "p99_in_medians", below=3),
    Metric("map", "rate", "tasks/s", higher_is_better=True, ratio_min=40),
    Metric("map", "one submit each", "tasks/s", "submit_tasks_per_s", higher_is_better=True),
    Metric("chain", "rate", "tasks/s", higher_is_better=True, ratio_min=12),
    Metric("tree", "rate", "tasks/s", higher_is_better=True, ratio_min=20),
    Metric("stencil", "shortest task at 50%", "us"),
    Metric("actor", "sequential", "calls/s", higher_is_better=True, ratio_min=4),
    Metric(
        "actor",
        "pipelined",
        "calls/s",
        "pipelined_calls_per_s",
        higher_is_better=True,
        ratio_min=20,
    ),
    Metric("locks", "a free lock", "operations/s", higher_is_better=True, ratio_min=10),
    Metric(
        "locks",
        "a queue",
        "operations/s",
        "queue_operations_per_s",
        higher_is_better=True,
        ratio_min=10,
    ),
    Metric("recover", "delay", "s", ratio_min=4),
    Metric("transfer", "worker to worker", "GB/s", higher_is_better=True),
    Metric("transfer", "from client", "GB/s", "client_to_worker_gb_per_s", higher_is_better=True),
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tools/bench python", description=__doc__)
    args = parse_arguments(parser, tuple(dict.fromkeys(each.workload for each in METRICS)))
    peer = [sys.executable, str(Path(__file__).with_name("python_peer.py"))]
    sys.exit(run_and_report(args, peer, METRICS))
