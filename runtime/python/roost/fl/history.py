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
    node: str
    num_examples: int
    metrics: dict[str, float]
    update_bytes: int
    #: Why it was not counted; empty if it was.
    absence: str
    #: The node's own error, or why its update was rejected.
    error: BaseException | None


@dataclass(frozen=True)
class Phase:
    """The training or the evaluation of one round. Its metrics are weighted means."""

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
    _document: dict[str, Any] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Result:
    model: Tensors = field(repr=False)
    #: Indexed by round.
    history: list[Round]


@dataclass(frozen=True)
class NodeProgress:
    node: str
    connected: bool
    stage: str
    bytes: int
    bytes_total: int


@dataclass(frozen=True)
class Status:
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
