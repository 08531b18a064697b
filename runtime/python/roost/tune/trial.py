"""What a trial's function calls, in its worker."""

from __future__ import annotations

import json
import pickle
from collections.abc import Callable, Mapping
from typing import Any

import cloudpickle

from roost import _core
from roost._values.functions import label_of
from roost.errors import InvalidRequest
from roost.tune.nesting import Space
from roost.tune.space import to_scalar

_running: list[_core.tune.RunningTrial] = []


class TrialStopped(BaseException):
    """Unwinds a trial that the study has stopped. `except Exception` lets it through."""


def _current(caller: str) -> _core.tune.RunningTrial:
    if not _running:
        raise InvalidRequest(f"roost.tune.{caller} was called outside a trial of roost.tune.run")
    return _running[-1]


def _go_on_if(allowed: bool) -> None:
    if not allowed:
        raise TrialStopped


def _scalars(fields: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(name): to_scalar(value) for name, value in fields.items()}


def report(fields: Mapping[str, Any] | None = None, /, **more: Any) -> None:
    """Record figures, such as `epoch=3, loss=0.2`. Raise `TrialStopped` if the trial is over."""
    _go_on_if(_current("report").report(_scalars({**(fields or {}), **more}), False))


def save_checkpoint(state: Any) -> None:
    """Keep a pickle of up to 512 MiB in the study's record, until this trial ends."""
    _go_on_if(_current("save_checkpoint").save(cloudpickle.dumps(state)))


def load_checkpoint(default: Any = None) -> Any:
    """Give what this trial last saved, in any of its runs."""
    allowed, saved = _current("load_checkpoint").load()
    _go_on_if(allowed)
    return default if saved is None else pickle.loads(saved)


def trial_number() -> int:
    return _current("trial_number").number


class TrialTask:
    """The user's function as the task that a study submits."""

    def __init__(self, function: Callable[..., Any], space: Space) -> None:
        self.__name__ = label_of(function)
        self._function = function
        self._space = space

    def __call__(self, number: int, params: str, *args: Any) -> float | None:
        running = _core.tune.RunningTrial(number)
        _running.append(running)
        try:
            flat = self._space.flat(json.loads(params))
            returned = self._function(self._space.nested(flat), *args)
        except TrialStopped:
            return None
        finally:
            _running.pop()
        if isinstance(returned, Mapping):
            running.report(_scalars(returned), True)
            return None
        value = to_scalar(returned)
        if isinstance(value, str):
            raise TypeError(
                f"{self.__name__} returned a {type(returned).__name__}; a trial returns its "
                "metric, a dict of figures, or nothing"
            )
        return None if value is None else float(value)
