"""Runs a client of Flower's older interface, `NumPyClient`, as a node's app."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from roost.errors import InvalidRequest
from roost.fl.apps import App, Context, Evaluation, Update
from roost.fl.tensors import Tensors


def _client_of(source: Any, context: Context) -> Any:
    is_client = hasattr(source, "fit") and not isinstance(source, type)
    return source if is_client else source(context)


def _train(source: Any, model: Tensors, context: Context) -> Update:
    arrays, count, metrics = _client_of(source, context).fit(list(model.values()), context.config)
    if len(arrays) != len(model):
        raise InvalidRequest(f"fit gave {len(arrays)} arrays, and the model has {len(model)}")
    return Update(dict(zip(model, arrays, strict=True)), count, metrics)


def _evaluate(source: Any, model: Tensors, context: Context) -> Evaluation:
    client = _client_of(source, context)
    if not hasattr(client, "evaluate"):
        return Evaluation(0)
    loss, count, metrics = client.evaluate(list(model.values()), context.config)
    return Evaluation(count, {"loss": loss, **metrics})


def from_numpy_client(client: Any | Callable[[Context], Any]) -> App:
    """Make an app of a `NumPyClient`, or of a function that makes one from the node's context.

    Its `fit` and `evaluate` get the model's arrays as a list, in the model's order.
    """
    if not (hasattr(client, "fit") or callable(client)):
        raise InvalidRequest("a NumPyClient has a method fit, or a function makes one that has")
    return App(functools.partial(_train, client), functools.partial(_evaluate, client))
