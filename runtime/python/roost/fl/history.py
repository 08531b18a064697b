"""What a run has done, by round and node."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from roost import _core
from roost._core import fl as _fl
from roost.errors import InvalidRequest
from roost.fl.tensors import File, Tensors


@dataclass(frozen=True)
class NodeResult:
    """What became of one node's part in a round."""

    node: str
    num_examples: int
    metrics: dict[str, Any]
    update_bytes: int
    #: Why it was not counted; empty if it was.
    absence: str
    #: The node's own error, or why its update was rejected.
    error: BaseException | None
    #: From being asked to having answered.
    seconds: float = 0.0
    #: In buffered rounds: the rounds that closed while it worked.
    staleness: int = 0


@dataclass(frozen=True)
class Phase:
    """The training or the evaluation of one round. By default its metrics are weighted means."""

    nodes: dict[str, NodeResult]
    metrics: dict[str, float]
    seconds: float

    @property
    def counted(self) -> list[str]:
        return [name for name, each in self.nodes.items() if not each.absence]


@dataclass(frozen=True)
class Round:
    """Round 0 is the initial model. `central` is what the link's own `evaluate` gave."""

    round: int
    model_hash: str
    training: Phase
    evaluation: Phase
    central: dict[str, float]
    strategy: str
    config: dict[str, Any]
    secure_aggregation: bool
    #: With differential privacy: what the run has spent so far, and this round's clip.
    epsilon: float | None
    clip: float | None
    _document: dict[str, Any] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Result:
    """The last model, and the record of each round."""

    model: Tensors = field(repr=False)
    #: Indexed by round.
    history: list[Round]
    #: Why it ended before its last round, if it did.
    reason: str = ""


@dataclass(frozen=True)
class NodeProgress:
    """Where a node stands in the open round."""

    node: str
    connected: bool
    stage: str
    bytes: int
    bytes_total: int


@dataclass(frozen=True)
class Status:
    """A run's progress."""

    state: str
    round: int
    rounds: int
    error: BaseException | None
    nodes: dict[str, NodeProgress]
    history: list[Round]


def _metrics(values: dict[str, float | None]) -> dict[str, float]:
    return {name: math.nan if value is None else value for name, value in values.items()}


def _error(document: dict[str, str] | None) -> BaseException | None:
    return None if document is None else _core.decode_error(bytes.fromhex(document["encoded"]))


def _phase(document: dict[str, Any]) -> Phase:
    nodes = {
        each["node"]: NodeResult(
            each["node"],
            each["num_examples"],
            _metrics(each["metrics"]),
            each["update_bytes"],
            each["absence"],
            _error(each["error"]),
            each["seconds"],
            each["staleness"],
        )
        for each in document["nodes"]
    }
    return Phase(nodes, _metrics(document["metrics"]), document["seconds"])


def round_of(document: dict[str, Any]) -> Round:
    return Round(
        document["round"],
        document["model_hash"],
        _phase(document["training"]),
        _phase(document["evaluation"]),
        _metrics(document["central"]),
        document["strategy"],
        document["config"],
        document["secure_aggregation"],
        document.get("epsilon"),
        document.get("clip"),
        document,
    )


def status(directory: File) -> Status:
    """Read a link's progress from its directory, whether or not it runs."""
    document = json.loads(_fl.status(os.fspath(directory)))
    nodes = {each["node"]: NodeProgress(**each) for each in document["nodes"]}
    history = [round_of(each) for each in document["history"]]
    return Status(
        document["state"],
        document["round"],
        document["rounds"],
        _error(document["error"]),
        nodes,
        history,
    )


def plot(history: Iterable[Round], file: File | None = None) -> str:
    """Give an SVG image of each metric and of the nodes counted, and write it to `file`."""
    image = _fl.plot([json.dumps(each._document) for each in history])
    if file is not None:
        if Path(file).suffix != ".svg":
            raise InvalidRequest(f"the plot is an SVG image, so {file} must end in .svg")
        Path(file).write_text(image)
    return image
