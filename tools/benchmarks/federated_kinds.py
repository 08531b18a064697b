"""Flower apps, secure rounds and buffered rounds, for federated.py."""

import json
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import numpy as np

from roost import fl

import flower_peer


def flower_app_on_roost(program: Path, elements: int, nodes: int, rounds: int) -> list[float]:
    """Deploy the app of `flower_peer.run` on a link and nodes, and give each round's seconds."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="roost-bench-")))
        report = flower_peer.write_app(folder, elements, nodes, rounds)

        def start(name: str, *words: object) -> flower_peer.Process:
            command = [program, "fl", *words, "app", "--state", name]
            return flower_peer.start(stack, command, folder, name, ROOST_PYTHON=sys.executable)

        needed = [start("link", "link", "--min-nodes", nodes)]
        flower_peer.wait_until(lambda: "listening" in (folder / "link.log").read_text(), needed)
        for name in map(str, range(nodes)):
            fl.invite(folder / "link", name, folder / f"{name}.json")
            needed.append(start(name, "node", "--invitation", f"{name}.json"))
        flower_peer.wait_until(report.exists, needed)
        seconds: list[float] = json.loads(report.read_text())
        return seconds


def secure_rounds(elements: int, nodes: int, rounds: int) -> list[float]:
    stamps: list[float] = []
    app = fl.App(
        lambda model, _: fl.Update({k: v + np.float32(0.001) for k, v in model.items()}, 100)
    )
    fl.simulate(
        app,
        flower_peer.model_of(elements),
        nodes=nodes,
        rounds=rounds,
        workers=nodes,
        secure_aggregation=True,
        fraction_evaluate=0,
        on_round=lambda _: stamps.append(time.monotonic()),
    )
    return [later - earlier for earlier, later in pairwise(stamps)]


def time_to_accuracy(accuracy: float, buffer_size: int | None) -> float:
    """Train softmax regression on the digits, with five nodes of which one is ten times slower."""
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    images, held_out = images / 16, slice(1400, None)
    stamps: list[tuple[float, float]] = []

    def train(model: fl.Tensors, context: fl.Context) -> fl.Update:
        x, y = images[context.examples], np.eye(10)[labels[context.examples]]
        for _ in range(5):
            odds = np.exp(x @ model["w"])
            model["w"] -= 0.2 * x.T @ (odds / odds.sum(1, keepdims=True) - y) / len(x)
        time.sleep(1 if context.parameters["partition"] == 0 else 0.1)
        return fl.Update(model, len(x))

    def evaluate(_: int, model: fl.Tensors) -> None:
        right = (images[held_out] @ model["w"]).argmax(1) == labels[held_out]
        stamps.append((time.monotonic(), right.mean()))
        if right.mean() >= accuracy:
            raise StopIteration

    parts = fl.dirichlet_partition(labels[:1400], 5, alpha=1)
    try:
        fl.simulate(
            fl.App(train),
            {"w": np.zeros((64, 10))},
            partition=parts,
            workers=5,
            rounds=1000,
            buffer_size=buffer_size,
            evaluate=evaluate,
            fraction_evaluate=0,
        )
    except StopIteration:
        return stamps[-1][0] - stamps[0][0]
    raise RuntimeError(f"the accuracy reached only {max(each for _, each in stamps)}")
