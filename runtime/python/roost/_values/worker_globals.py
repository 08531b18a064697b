"""Globals that last from call to call in the workers of an executor with an initializer.

A function from `__main__` travels by value, and usually gets new globals each time. Here such
functions share one namespace in each worker, as they would in a forked process: a global, a
top-level function or a class is taken from the first call that brings it, and is then the worker's.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from types import FunctionType
from typing import Any

#: Set while this thread pickles a call for an executor that has an initializer.
destination: ContextVar[WorkerGlobals | None] = ContextVar("destination", default=None)

# A worker's namespaces and functions, keyed by their `id` in the client. It serves one executor.
_namespaces: dict[int, dict[str, Any]] = {}
_functions: dict[int, FunctionType] = {}
_filled: set[FunctionType] = set()


def _namespace(key: int, first: dict[str, Any]) -> dict[str, Any]:
    return _namespaces.setdefault(key, first)


@dataclass
class _Namespace:
    key: int
    first: dict[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return _namespace, (self.key, self.first)


def _make_once(key: int, make: Callable[..., FunctionType], *parts: Any) -> FunctionType:
    if key not in _functions:
        _functions[key] = make(*parts)
    return _functions[key]


def _fill(fill: Callable[..., object], is_kept: bool, function: FunctionType, state: Any) -> None:
    """Give an unpickled function its state, without overwriting globals that the worker has."""
    if function in _filled:
        return
    brought = state[1]["__globals__"]
    for name in brought.keys() & function.__globals__.keys():
        del brought[name]
    fill(function, state)
    if is_kept:
        _filled.add(function)


class WorkerGlobals:
    """In the client: pickles one executor's functions so that they share globals in a worker."""

    def __init__(self) -> None:
        self._held: dict[int, object] = {}  # Kept alive, so that their ids are not reused.
        self._first_values: dict[tuple[int, str], object] = {}

    @contextlib.contextmanager
    def as_destination(self) -> Iterator[None]:
        token = destination.set(self)
        try:
            yield
        finally:
            destination.reset(token)

    def _key_of(self, value: object) -> int:
        self._held[id(value)] = value
        return id(value)

    def reduce(self, function: FunctionType, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
        """Adapt what cloudpickle has made of a function that travels by value."""
        make, (code, first, *others), state, _, _, fill = reduced
        home = self._key_of(function.__globals__)
        # A worker that starts late must begin as the others did, whatever the client has assigned.
        brought = state[1]["__globals__"]
        for name, value in brought.items():
            brought[name] = self._first_values.setdefault((home, name), value)
        parts = (code, _Namespace(home, first), *others)
        is_kept = function.__globals__.get(function.__name__) is function
        if is_kept:
            make, parts = _make_once, (self._key_of(function), make, *parts)
        return make, parts, state, None, None, functools.partial(_fill, fill, is_kept)
