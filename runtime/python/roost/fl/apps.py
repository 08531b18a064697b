"""What a node's owner writes, and the workers that run it."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from roost._core import fl as _fl
from roost.errors import InvalidRequest
from roost.fl.tensors import (
    File,
    Items,
    Tensors,
    from_items,
    to_items,
    to_reported_metrics,
    to_weight,
)

if TYPE_CHECKING:
    from roost.client import Client
    from roost.future import Future


@dataclass
class Update:
    """A node's trained model. Its weight is `num_examples`, and the link fills in `node`."""

    tensors: Mapping[str, Any]
    num_examples: int = 1
    metrics: Mapping[str, Any] = field(default_factory=dict)
    node: str = ""


@dataclass
class Evaluation:
    """What a node has measured on so many of its examples."""

    num_examples: int
    metrics: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Context:
    """What a node knows when it trains or evaluates."""

    node: str
    round: int
    #: From the link, for this round.
    config: dict[str, Any]
    #: From the node's owner.
    parameters: dict[str, Any]
    #: In a simulation, the indices of its part of the data.
    examples: Any
    #: The node's own arrays. Changes are stored in one step with the result.
    state: Tensors
    #: Under SCAFFOLD, add each to its tensor's gradient in every step.
    correction: Tensors = field(default_factory=dict)


@dataclass
class App:
    """A node's code. Any object or module with `train`, and perhaps `evaluate`, serves as well."""

    train: Callable[[Tensors, Context], Update]
    evaluate: Callable[[Tensors, Context], Evaluation] | None = None


def fields_of(update: Update) -> tuple[Items, int, dict[str, float | str], str]:
    if not isinstance(update, Update):
        raise InvalidRequest(f"an update is a roost.fl.Update, not a {type(update).__name__}")
    weight = to_weight(update.num_examples)
    return to_items(update.tensors), weight, to_reported_metrics(update.metrics), str(update.node)


def _checked(app: Any) -> App:
    if not callable(getattr(app, "train", None)):
        raise InvalidRequest("an app has a function train, as roost.fl.App(train, evaluate) does")
    return App(app.train, getattr(app, "evaluate", None))


def _evaluation_of(report: Any) -> Evaluation:
    match report:
        case Evaluation():
            return report
        case (count, Mapping() as metrics):
            return Evaluation(count, metrics)
        case (loss, count, Mapping() as metrics):  # As Flower's clients give it
            return Evaluation(count, {"loss": loss, **metrics})
    raise InvalidRequest(f"evaluate gave a {type(report).__name__}, not a roost.fl.Evaluation")


def _call(app: App, evaluate: bool, model: Items, facts: tuple[Any, ...]) -> tuple[Any, Items]:
    node, number, config, parameters, examples, state, correction = facts
    indices = np.array(examples, dtype=np.int64)
    context = Context(
        node, number, config, parameters, indices, from_items(state), from_items(correction)
    )
    if not evaluate:
        made: Any = app.train(from_items(model), context)
        update = Update(*made) if isinstance(made, tuple) and len(made) in (2, 3) else made
    elif app.evaluate is None:
        update = Update({}, 0)
    else:
        report = _evaluation_of(app.evaluate(from_items(model), context))
        update = Update({}, report.num_examples, report.metrics)
    return fields_of(update), to_items(context.state)


def _app(app: App, request: bytes) -> bytes:
    return _fl.perform(functools.partial(_call, app), request)


def answer(app: Any, folder: File | None = None) -> None:
    """Do the tasks of `roost fl node` as its command, whose last argument is the task's folder.

    The process stays from task to task, so that it imports its libraries and loads its data once.
    """
    call, where = functools.partial(_call, _checked(app)), os.fspath(folder or sys.argv[-1])
    while True:
        _fl.answer(call, where)
        sys.stdout.flush()
        if not _fl.await_next_task(where):
            return


class AppWorkers:
    """A local cluster for an app. It is started again if it is lost, so that its node stays."""

    def __init__(self, app: Any, workers: int | None, limits: dict[str, Any]) -> None:
        self._function = functools.partial(_app, _checked(app))
        self._workers = workers and max(workers, limits["cpus"] or 1)
        self._limits = limits
        self._lock = threading.Lock()
        self._client: Client | None = self._start()

    def _start(self) -> Client:
        from roost.client import Client

        client = Client(n_workers=self._workers, set_as_default=False)
        try:
            client.options(**self._limits)
            # Send the app now, so that a pickling error reaches the caller and fails no round.
            client._function(self._function)
        except BaseException:
            client.close()
            raise
        return client

    def submit(self, request: bytes) -> Future[bytes]:
        with self._lock:
            self._client = self._client or self._start()
            return self._client.options(**self._limits).submit(self._function, request)

    def lost(self, future: Future[bytes]) -> None:
        with self._lock:
            if self._client is not None and self._client._link.id == future._client_id:
                self.close()

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            client.close()
