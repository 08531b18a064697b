"""Federated rounds on Roost, beside Flower's deployment runtime. All traffic stays on loopback.

  large     a round of 4 nodes with 21.3 M float32 in 218 tensors, and the server's peak memory
            Also the same Flower app on Roost's link and nodes
  secure    a round of 5 nodes with a million float32, beside Flower's SecAgg+
  buffered  the time to 85% on the digits with one of 5 nodes ten times slower, beside plain rounds
  tiny      a round of 4 nodes with 1,000 float32
  crowd     the link's peak memory over one round of the large model with 40 nodes
  throttle  the share of a 120 Mbit/s link that a transfer, and a round, uses; 20 ms each way
  weather   rounds of the large model over 4 links that change every 10 to 20 s between 1 and
            120 Mbit/s and 5 and 600 ms each way, with resets and stalls; about a minute a round

A node adds a number to the model, and nobody evaluates. A round's time is the median after the
first round. Roost runs over TLS and flushes every update and checkpoint; Flower runs with
--insecure and its state in memory. The link and the nodes share the disk of TMPDIR, to which a
round flushes 9 models: `large` also times that alone.
"""

import argparse
import json
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import federated_kinds
import numpy as np

from roost import fl

import flower_peer
from flower_peer import model_of, peak_bytes, start

BUILD = Path(os.environ.get("ROOST_BUILD_DIR", Path(__file__).parents[2] / "build/release"))
TIME_LIMIT = 3600
THROTTLE_BYTES_PER_SECOND = 15_000_000
THROTTLE = ["--rate", f"{THROTTLE_BYTES_PER_SECOND}B", "--delay", "20ms"]
WEATHER = [
    *("--rate", "15MB", "--rate-min", "125kB", "--delay", "600ms", "--delay-min", "5ms"),
    *("--change-every", "10s", "--reset-every", "150MB", "--stall-every", "150MB"),
    *("--stall-time", "5s"),
]


@dataclass
class Run:
    seconds: list[float]
    peak_bytes: int
    history: list[fl.Round]
    resets: int
    #: Bytes a second of each of node 0's downloads and uploads, from its first chunk to its last.
    rates: list[float]


def train(model: fl.Tensors, context: fl.Context) -> fl.Update:
    for name in model:
        model[name] += np.float32(0.001 * context.round * (1 + int(context.node)))
    return fl.Update(model, 100)


def note_growth(folder: Path, growth: dict[Path, dict[int, float]]) -> None:
    """Note when each file that is being received was first seen at each size."""
    with suppress(FileNotFoundError):
        for file in [*folder.glob("0/node-files/model-*"), *folder.glob("link/inbox/*/0@*")]:
            growth.setdefault(file, {}).setdefault(file.stat().st_size, time.monotonic())


def run_roost(elements: int, nodes: int, rounds: int, faults: list[str] | None = None) -> Run:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="roost-bench-")))
        fl.save(folder / "initial", model_of(elements))
        flags = {
            "state": "link",
            "model": "initial",
            "rounds": rounds,
            "min-nodes": nodes,
            "quorum": nodes,
            "fraction-evaluate": 0,
        }
        words = [f"--{name}={value}" for name, value in flags.items()]
        link = start(stack, [BUILD / "apps/roost/roost", "fl", "link", *words], folder, "link")
        flower_peer.wait_until(
            lambda: "link.listening" in (folder / "link.log").read_text(), [link]
        )
        address = (folder / "link.log").read_text().split("address=")[1].split()[0]
        proxies = []
        for name in map(str, range(nodes)):
            if faults:
                command = [
                    BUILD / "tools/fault_proxy/roost_fault_proxy",
                    address,
                    *faults,
                    "--seed",
                    name,
                ]
                proxies.append(start(stack, command, folder, f"proxy{name}"))
                log = folder / f"proxy{name}.log"
                flower_peer.wait_until(log.read_text, proxies)
            fl.invite(
                folder / "link",
                name,
                folder / f"{name}.json",
                log.read_text().strip() if faults else "",
            )
        for name in map(str, range(nodes)):
            stack.enter_context(fl.Node(fl.App(train), folder / f"{name}.json", folder / name))
        peak, end = 0, time.monotonic() + TIME_LIMIT
        growth: dict[Path, dict[int, float]] = {}
        while link.poll() is None and time.monotonic() < end:
            peak = max(peak, peak_bytes(link.pid))
            if faults:
                note_growth(folder, growth)
            time.sleep(0.01)
        if link.returncode != 0:
            raise RuntimeError(f"the link failed:\n{(folder / 'link.log').read_text()}")
        resets = 0
        for index, proxy in enumerate(proxies):
            proxy.send_signal(signal.SIGTERM)
            proxy.wait(30)
            resets += json.loads((folder / f"proxy{index}.log").read_text().splitlines()[-1])[
                "resets"
            ]
        # From one round's commit to the next, so that nothing between them is left out.
        commits = [each.stat().st_mtime for each in sorted((folder / "link/history").iterdir())]
        seconds = [later - earlier for earlier, later in pairwise(commits)]
        rates = [
            (max(seen) - min(seen)) / (seen[max(seen)] - seen[min(seen)])
            for seen in growth.values()
            if len(seen) > 3
        ]
        return Run(seconds, peak, fl.status(folder / "link").history, resets, rates)


def flush_seconds(size: int) -> float:
    with tempfile.TemporaryFile() as file:
        block = os.urandom(2**20)
        began = time.monotonic()
        for _ in range(-(-size // len(block))):
            file.write(block)
        file.flush()
        os.fsync(file.fileno())
        return time.monotonic() - began


def steady(seconds: list[float]) -> float:
    return median(seconds[1:] or seconds)


def row(
    what: str, ours: float, peer: float | None, ratio: float, target: str, **runs: Any
) -> dict[str, Any]:
    return {"what": what, "roost": ours, "flower": peer, "ratio": ratio, "target": target} | runs


def memory_row(nodes: int, run: Run, elements: int, peer: float | None) -> dict[str, Any]:
    return row(
        f"server's peak MiB, {nodes} nodes",
        run.peak_bytes / 2**20,
        peer,
        run.peak_bytes / (4 * elements),
        "< 4 models",
    )


def measure(workload: str, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    elements = 1000 if workload == "tiny" else options.elements
    if workload in ("large", "tiny"):
        run = run_roost(elements, 4, options.rounds * (10 if workload == "tiny" else 1))
        ours = steady(run.seconds)
        seconds, peak = (
            ([], 0) if options.no_flower else flower_peer.run(elements, 4, options.rounds)
        )
        theirs = steady(seconds) if seconds else None
        target = ">= 50 x" if workload == "tiny" else ">= 8 x"
        yield row(
            f"{workload} round, seconds",
            ours,
            theirs,
            (theirs or 0) / ours,
            target,
            roost_runs=run.seconds,
            flower_runs=seconds,
        )
        if workload == "large":
            program = BUILD / "apps/roost/roost"
            app = steady(federated_kinds.flower_app_on_roost(program, elements, 4, options.rounds))
            yield row("Flower app's round, seconds", app, theirs, (theirs or 0) / app, ">= 5 x")
            floor = flush_seconds(9 * 4 * elements)
            yield row("the disk alone, seconds", floor, None, floor / ours, "(share of the round)")
            yield memory_row(4, run, elements, peak / 2**20 or None)
    elif workload == "secure":
        ours = steady(federated_kinds.secure_rounds(10**6, 5, options.rounds))
        theirs = (
            None
            if options.no_flower
            else steady(flower_peer.run(10**6, 5, options.rounds, secure=True)[0])
        )
        yield row("secure round, seconds", ours, theirs, (theirs or 0) / ours, ">= 5 x")
    elif workload == "buffered":
        plain, ours = (federated_kinds.time_to_accuracy(0.85, size) for size in (None, 3))
        yield row("to 85%, buffered, seconds", ours, None, plain / ours, f"(plain: {plain:.3g})")
    elif workload == "crowd":
        yield memory_row(options.crowd, run_roost(elements, options.crowd, 1), elements, None)
    elif workload == "throttle":
        run = run_roost(elements, 1, 2, THROTTLE)
        for what, rate, target in [
            ("transfer", median(run.rates), ">= 0.85 of the link"),
            ("round", 2 * 4 * elements / steady(run.seconds), "(of the link)"),
        ]:
            yield row(
                f"throttled {what}, MB/s",
                rate / 1e6,
                None,
                rate / THROTTLE_BYTES_PER_SECOND,
                target,
                roost_runs=run.seconds,
                rates=run.rates,
            )
    else:
        run, clean = (run_roost(elements, 4, options.rounds, each) for each in (WEATHER, None))
        if run.history[-1].model_hash != clean.history[-1].model_hash:
            raise RuntimeError("the model differs from that of a clean run")
        counted = sum(len(each.training.counted) for each in run.history)
        yield row(
            f"updates counted, {run.resets} resets",
            counted,
            None,
            counted / (4 * options.rounds),
            "1, same model",
            roost_runs=run.seconds,
        )


def main() -> None:
    workloads = ["large", "secure", "buffered", "tiny", "crowd", "throttle", "weather"]
    parser = argparse.ArgumentParser(
        "tools/bench federated",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="default: all")
    parser.add_argument("--elements", type=int, default=21_300_000, help="of the large model")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    parser.add_argument("--crowd", type=int, default=40, help="the nodes of crowd")
    parser.add_argument("--no-flower", action="store_true", help="measure only Roost")
    parser.add_argument("--json", action="store_true", help="print every run")
    options = parser.parse_args()
    for unknown in set(options.workloads) - set(workloads):
        parser.error(f"there is no workload {unknown}; there are {', '.join(workloads)}")
    rows: list[dict[str, Any]] = []
    for workload in options.workloads or workloads:
        print(f"==> {workload}", file=sys.stderr)
        rows += measure(workload, options)
    if options.json:
        print(json.dumps(rows, indent=2))
        return
    print(f"{'':32}{'Roost':>10}{'Flower':>10}{'ratio':>10}  target")
    for each in rows:
        figures = (
            f"{each[key]:10.4g}" if each[key] else f"{'-':>10}"
            for key in ("roost", "flower", "ratio")
        )
        print(f"{each['what']:32}{''.join(figures)}  {each['target']}")


if __name__ == "__main__":
    main()
