"""Runs one workload on one peer, and takes the measurements that are made from outside."""

import json
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from harness import MIB, RESTING, SIZES

RUN_TIMEOUT_S = 300
SETTLE_S = 2

Record = dict[str, Any]


class PeerError(Exception):
    pass


def process_tree(pid: int) -> list[psutil.Process]:
    top = psutil.Process(pid)
    return [top, *top.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    """Read the clock that clock_getcpuclockid(3) names; /proc counts only in steps of 10 ms."""
    return time.clock_gettime(~pid << 3 | 2)


def usage_at_rest(pid: int, seconds: int) -> Record:
    time.sleep(SETTLE_S)
    before = {}
    for process in process_tree(pid):
        with suppress(OSError):  # A helper process may end at any time.
            before[process] = cpu_seconds(process.pid)
    start = time.monotonic()
    time.sleep(seconds)
    rows: list[Record] = []
    for process in process_tree(pid):
        with suppress(OSError, psutil.NoSuchProcess):
            used = cpu_seconds(process.pid) - before.get(process, 0)
            memory = process.memory_full_info()
            rows.append(
                {
                    "name": process.name(),
                    "cpu_percent": 100 * used / (time.monotonic() - start),
                    "rss_mib": memory.rss / MIB,
                    "pss_mib": memory.pss / MIB,
                }
            )
    totals = {key: sum(row[key] for row in rows) for key in ("cpu_percent", "pss_mib")}
    rss = sum(row["rss_mib"] for row in rows)
    return {"value": rss, "unit": "MiB", "detail": {**totals, "processes": rows}}


def wait_until_resting(peer: subprocess.Popen[bytes], output: Path) -> bool:
    deadline = time.monotonic() + RUN_TIMEOUT_S
    while RESTING not in output.read_text().splitlines():
        if peer.poll() is not None:
            return False
        if time.monotonic() > deadline:
            raise subprocess.TimeoutExpired(peer.args, RUN_TIMEOUT_S)
        time.sleep(0.05)
    return True


def stop(peer: subprocess.Popen[bytes]) -> None:
    if peer.poll() is None:
        for process in process_tree(peer.pid):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        peer.wait()


def run_once(command: list[str], workload: str, n: int | None) -> Record:
    """Return the peer's record of one run, or raise PeerError."""
    outside: Record = {}
    with tempfile.TemporaryDirectory() as tmp:
        output, errors = Path(tmp, "output"), Path(tmp, "errors")
        arguments = [*command, workload, *([] if n is None else [str(n)])]
        with output.open("w") as out, errors.open("w") as err:
            launched_at = time.monotonic()
            peer = subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=out, stderr=err)
        try:
            if workload == "idle" and wait_until_resting(peer, output):
                outside = usage_at_rest(peer.pid, n or SIZES["idle"])
            peer.communicate(timeout=RUN_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise PeerError(f"no result within {RUN_TIMEOUT_S} s") from None
        finally:
            stop(peer)
        if peer.returncode != 0:
            last_words = errors.read_text(errors="replace").strip().rpartition("\n")[2]
            raise PeerError(f"exit status {peer.returncode}: {last_words}")
        try:
            record: Record = json.loads(output.read_text().strip().rpartition("\n")[2])
        except ValueError:
            raise PeerError("its output does not end in a line of JSON") from None
    if workload == "startup":
        record["value"] -= launched_at
    return record | outside
