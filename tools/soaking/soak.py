"""A journaled scheduler and three nannies under mixed work and faults. See tools/soak."""

import argparse
import gc
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil
import work

import roost

#: No fault ever strikes this nanny's own process, so a leak in it has the whole run to show.
STEADY = "steady"
NANNIES = (STEADY, "first", "second")
EPOCHS = 12
#: How far the last third of the epochs may lie above the first, beside a tenth of its figure.
SLACK = {"MiB": 24, "descriptors": 8, "files": 4}


class Cluster:
    def __init__(self, program: str, folder: Path) -> None:
        self.program, self.folder = program, folder
        self.file = folder / "cluster.json"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        for name in ("scheduler", *NANNIES):
            self.start(name)

    def start(self, name: str) -> None:
        flags = (
            ["scheduler", "--state", self.folder / "state", "--liveness", "15s"]
            if name == "scheduler"
            else ["nanny", "--name", name, "--workers", "2", "--drain-grace", "1s"]
        )
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                [self.program, *map(str, flags), "--cluster", self.file],
                env=os.environ | {"TMPDIR": str(self.folder), "ROOST_PYTHON": sys.executable},
                stderr=log,
            )

    def restart(self, name: str, by: signal.Signals) -> None:
        self.processes[name].send_signal(by)
        self.processes[name].wait(work.PATIENCE)
        self.start(name)

    def strike(self, chance: random.Random, spare_scheduler: bool) -> str:
        """Do one fault, and say which."""
        fault = chance.choice(["kill a worker"] * 3 + ["pause"] * 2 + ["kill", "drain"])
        name = chance.choice(list(self.processes))
        if fault == "pause":
            self.processes[name].send_signal(signal.SIGSTOP)
            time.sleep(chance.uniform(0.1, 2))
            self.processes[name].send_signal(signal.SIGCONT)
        elif (
            fault == "kill a worker" or name == STEADY or (name == "scheduler" and spare_scheduler)
        ):
            below = psutil.Process(self.processes[chance.choice(NANNIES)].pid).children(
                recursive=True
            )
            with suppress(psutil.NoSuchProcess, IndexError):
                chance.choice(below).kill()
            return "kill a worker"
        elif name == "scheduler":
            self.restart(name, signal.SIGKILL)
            return "kill the scheduler"
        else:
            self.restart(name, signal.SIGKILL if fault == "kill" else signal.SIGTERM)
        return f"{fault} a process" if fault == "pause" else f"{fault} a nanny"

    def measure(self) -> dict[str, float]:
        figures: dict[str, float] = {"folder files": sum(1 for _ in self.folder.rglob("*"))}
        for name, pid in [
            ("client", os.getpid()),
            *((x, self.processes[x].pid) for x in ("scheduler", STEADY)),
        ]:
            process = psutil.Process(pid)
            memory = process.memory_info()
            figures[f"{name} MiB"] = round((memory.rss - memory.shared) / 2**20, 1)
            figures[f"{name} descriptors"] = process.num_fds()
        return figures

    def close(self) -> None:
        for each in self.processes.values():
            each.send_signal(signal.SIGCONT)
            each.send_signal(signal.SIGINT)
        for each in self.processes.values():
            each.wait(60)


def is_earned(failure: BaseException) -> bool:
    """Whether the manual gives this error for a kill: to an actor's caller, or after all reruns."""
    if isinstance(failure, roost.DependencyFailed | roost.GangFailed):
        return is_earned(failure.cause)
    if isinstance(failure, roost.WorkerCrashed):
        return bool(failure.signal == signal.SIGKILL)
    return isinstance(failure, roost.HostLost | roost.StateLost | roost.ActorDied)


def keep_working(client: roost.Client, seed: float, until: float) -> Counter[str]:
    chance, counts = random.Random(seed), Counter[str]()
    while time.monotonic() < until:
        kind = chance.choice(work.KINDS)
        try:
            kind(client, chance.randrange(10**6))
            counts["right answers"] += 1
        except roost.Error as failure:
            if not is_earned(failure):
                raise
            counts[f"{failure.kind} in {kind.__name__}"] += 1
    return counts


def growth_in(samples: list[dict[str, float]]) -> list[str]:
    third = len(samples) // 3
    grown = []
    for name in samples[0]:
        early, late = (
            median(x[name] for x in part) for part in (samples[:third], samples[-third:])
        )
        print(f"{name:24}{early:8.1f} at first{late:8.1f} at last")
        if late > 1.1 * early + SLACK[name.split()[-1]]:
            grown.append(name)
    return grown


def soak(cluster: Cluster, seconds: float, chance: random.Random) -> list[str]:
    """Give the figures that have grown. A wrong answer or a hang raises."""
    counts, samples = Counter[str](), []
    with roost.Client(cluster.file) as client, ThreadPoolExecutor(3) as threads:
        for epoch in range(EPOCHS):
            until = time.monotonic() + seconds / EPOCHS
            busy = [threads.submit(keep_working, client, chance.random(), until) for _ in range(3)]
            while time.monotonic() < until and not any(each.done() for each in busy):
                time.sleep(chance.uniform(1, 4))
                # The scheduler lives through the later epochs, so that a leak in it shows too.
                counts[cluster.strike(chance, spare_scheduler=epoch >= EPOCHS // 4)] += 1
            for each in busy:
                counts += each.result(2 * work.PATIENCE)
            gc.collect()
            client.submit(int).result(work.PATIENCE)
            samples.append(cluster.measure())
            print(f"epoch {epoch + 1} of {EPOCHS}: {samples[-1]}", flush=True)
    for name, count in sorted(counts.items()):
        print(f"{count:8} {name}")
    return growth_in(samples[EPOCHS // 4 :])


def main() -> None:
    parser = argparse.ArgumentParser("tools/soak")
    parser.add_argument("program")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    with tempfile.TemporaryDirectory(prefix="roost-soak-") as folder:
        cluster = Cluster(options.program, Path(folder))
        try:
            grown = soak(cluster, 60 * options.minutes, random.Random(options.seed))
        except BaseException:
            for log in Path(folder).glob("*.log"):
                print(
                    f"{log.name}:", *log.read_text().splitlines()[-15:], sep="\n", file=sys.stderr
                )
            raise
        finally:
            cluster.close()
    if grown:
        sys.exit(f"these have grown: {', '.join(grown)}")


if __name__ == "__main__":
    main()
