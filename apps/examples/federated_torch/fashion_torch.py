"""Four nodes with skewed shares of Fashion-MNIST train a small convolutional network in PyTorch.

Usage: python fashion_torch.py [--rounds N] [--examples N] [--plot FILE.svg]
"""

import argparse
import gzip
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from roost import fl

DATA = Path(os.environ.get("FASHION_MNIST_DIR", "/usr/share/datasets/fashion-mnist"))


def load(part: str) -> tuple[Any, Any]:
    images = gzip.decompress((DATA / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((DATA / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    return (
        torch.tensor(np.frombuffer(images, np.uint8, offset=16)).reshape(-1, 1, 28, 28),
        torch.tensor(np.frombuffer(labels, np.uint8, offset=8), dtype=torch.int64),
    )


def network(model: fl.Tensors | None = None) -> Any:
    layers = nn.Sequential(
        nn.Conv2d(1, 16, 5, stride=2),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * 12 * 12, 10),
    )
    if model is not None:
        layers.load_state_dict(fl.to_state_dict(model))
    return layers


class Classifier:
    """The app. It stays in its worker from round to round, so it loads the data once."""

    data: tuple[Any, Any] | None = None

    def train(self, model: fl.Tensors, context: fl.Context) -> fl.Update:
        images, labels = self.data = self.data or load("train")
        layers = network(model)
        optimiser = torch.optim.SGD(layers.parameters(), lr=context.config["rate"])
        total = 0.0
        for batch in torch.from_numpy(context.examples).split(32):
            loss = nn.functional.cross_entropy(layers(images[batch] / 255), labels[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.item() * len(batch)
        count = len(context.examples)
        return fl.Update(fl.from_state_dict(layers.state_dict()), count, {"loss": total / count})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--examples", type=int, default=60_000)
    parser.add_argument("--plot", metavar="FILE.svg")
    options = parser.parse_args()
    if not DATA.is_dir():
        parser.error(f"there is no {DATA}; install dataset-fashion-mnist, or set FASHION_MNIST_DIR")
    images, labels = load("t10k")

    def evaluate(_: int, model: fl.Tensors) -> dict[str, float]:
        layers = network(model).eval()
        with torch.no_grad():
            guesses = torch.cat([layers(batch / 255).argmax(1) for batch in images.split(500)])
        return {"accuracy": (guesses == labels).float().mean().item()}

    torch.manual_seed(1)
    torch.set_num_threads(1)
    result = fl.simulate(
        Classifier(),
        fl.from_state_dict(network().state_dict()),
        partition=fl.dirichlet_partition(load("train")[1][: options.examples].numpy(), 4, alpha=1),
        memory="2GiB",
        # Momentum could carry a variance below zero, so batch-norm statistics are only averaged.
        strategy=fl.FedAvgM(server_momentum=0.3, buffers="*.running_*"),
        rounds=options.rounds,
        quorum=4,
        config=lambda number: {"rate": 0.03 / number},
        fraction_evaluate=0,
        evaluate=evaluate,
        on_round=lambda done: print(f"Round {done.round}: accuracy {done.central['accuracy']:.4f}"),
    )
    if options.plot:
        fl.plot(result.history, options.plot)


if __name__ == "__main__":
    main()
