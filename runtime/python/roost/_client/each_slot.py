"""Runs a function once in each of some slots, for `Client.run`.

It is submitted as a task of the highest priority. Where that has to wait, it becomes a side call,
which runs on a thread beside the slot's task.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from roost import _core
from roost._values.functions import label_of
from roost._worker import isolation, plugins
from roost.future import Future

if TYPE_CHECKING:
    from roost._client.operations import Operations

_FIRST_PATIENCE_SECONDS = 0.05
_PATIENCE_MAX_SECONDS = 2


class Lasting:
    """A function of `Client.run`: what it sets up stays in the worker."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"a task needs a callable, and {function!r} is not one")
        self.function = function
        self.__name__ = label_of(function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        isolation.keep()
        return self.function(*args, **kwargs, **plugins.worker_keyword(self.function))


class Run:
    """It starts when it is made."""

    def __init__(
        self,
        client: Operations,
        slots: Iterable[str],
        function: Lasting,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        self._client = client
        self._call = function, args, kwargs
        self._tasks: dict[str, Future[Any]] = self._submit(slots)
        self._beside: dict[str, Future[Any]] = {}

    def finish(self) -> dict[str, Future[Any]]:
        """Wait, and give each slot's finished future."""
        pending, patience = list(self._tasks), _FIRST_PATIENCE_SECONDS
        while True:
            end = time.monotonic() + patience
            for slot in pending:
                self._current(slot)._wait(max(0, end - time.monotonic()))
            pending = [slot for slot in pending if not self._advance(slot)]
            if not pending:
                return {slot: self._current(slot) for slot in self._tasks}
            patience = min(2 * patience, _PATIENCE_MAX_SECONDS)

    def _submit(self, slots: Iterable[str]) -> dict[str, Future[Any]]:
        return self._client._submit_to_each(slots, *self._call)

    def _call_beside(self, task: Future[Any], slot: str) -> Future[Any]:
        function, args, kwargs = self._call
        return _core.call_beside(task, slot, function.__name__, (function, *args), kwargs)

    def _current(self, slot: str) -> Future[Any]:
        return self._beside.get(slot, self._tasks[slot])

    def _advance(self, slot: str) -> bool:
        """Say whether it has ended in that slot, and otherwise take the next step."""
        task, call = self._tasks[slot], self._beside.get(slot)
        if call is None:
            if task.done():
                return True
            self._beside[slot] = self._call_beside(task, slot)
        elif call.done():
            if not call.cancelled():
                return True
            del self._beside[slot]  # There was no task to run beside, or no longer.
            if task.cancelled():
                self._tasks |= self._submit([slot])
        return False
