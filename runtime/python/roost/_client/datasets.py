"""Values that a client publishes under a name, for any client of its cluster."""

from __future__ import annotations

import ast
from collections.abc import AsyncIterator, Hashable, Iterator, MutableMapping
from typing import TYPE_CHECKING, Any

from roost import errors
from roost._futures.asynchrony import in_thread, run_blocking
from roost.queues import Action, _Queued

if TYPE_CHECKING:
    from roost.client import Client


class _Dataset(_Queued):
    def __init__(self, kind: str, name: Hashable, client: Client) -> None:
        self._kind = kind
        text = repr(name)
        try:
            is_literal = ast.literal_eval(text) == name
        except (SyntaxError, ValueError):
            is_literal = False
        if not is_literal:
            raise TypeError(f"the name must be a text, a number or a tuple of those, not {text}")
        super().__init__(text, client)


class Datasets(MutableMapping[Hashable, Any]):
    """`Client.datasets`. The futures in a value, and their tasks, outlast the publisher."""

    def __init__(self, client: Client, kind: str = "dataset") -> None:
        self._client = client
        self._kind = kind

    def _ask(self, name: Hashable, action: Action, *value: Any, **terms: Any) -> Any:
        return run_blocking(_Dataset(self._kind, name, self._client)._ask(action, *value, **terms))

    def publish(self, name: Hashable, value: object, override: bool = False) -> None:
        if not self._ask(name, Action.REPLACE if override else Action.CREATE, value):
            raise KeyError(
                f"the dataset {name!r} exists already; unpublish it, or use override=True"
            )

    def __setitem__(self, name: Hashable, value: object) -> None:
        self.publish(name, value)

    def __getitem__(self, name: Hashable) -> Any:
        if self._client.asynchronous:
            return in_thread(self.__getitem__, name)
        try:
            return self._ask(name, Action.READ, timeout=0)
        except errors.WaitTimedOut:
            raise KeyError(f"the {self._kind} {name!r} was not found") from None

    def __contains__(self, name: object) -> bool:
        return bool(self._ask(name, Action.SIZE))

    def __delitem__(self, name: Hashable) -> None:
        self._ask(name, Action.CLEAR)

    def __iter__(self) -> Iterator[Hashable]:
        return map(ast.literal_eval, self._ask("", Action.NAMES))

    async def __aiter__(self) -> AsyncIterator[Hashable]:
        for name in self:
            yield name

    def __len__(self) -> int:
        return len(self._ask("", Action.NAMES))
