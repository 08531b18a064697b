"""Values that a client publishes under a name, for any client of its cluster."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterator, MutableMapping
from typing import TYPE_CHECKING, Any

from roost import errors
from roost._futures.asynchrony import run_blocking
from roost.queues import Action, _Queued

if TYPE_CHECKING:
    from roost.client import Client


class _Dataset(_Queued):
    _kind = "dataset"

    def __init__(self, name: Hashable, client: Client) -> None:
        text = repr(name)
        try:
            is_literal = ast.literal_eval(text) == name
        except (SyntaxError, ValueError):
            is_literal = False
        if not is_literal:
            raise TypeError(f"a dataset's name is a text, a number or a tuple of those, not {text}")
        super().__init__(text, client)


class Datasets(MutableMapping[Hashable, Any]):
    """`Client.datasets`. The futures in a value, and their tasks, outlast the publisher."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def _ask(self, name: Hashable, action: Action, *value: object, **terms: Any) -> Any:
        return run_blocking(_Dataset(name, self._client)._ask(action, *value, **terms))

    def publish(self, name: Hashable, value: object, override: bool = False) -> None:
        if not self._ask(name, Action.REPLACE if override else Action.CREATE, value):
            raise KeyError(f"the dataset {name!r} exists already; unpublish it, or use override=True")

    def __setitem__(self, name: Hashable, value: object) -> None:
        self.publish(name, value)

    def __getitem__(self, name: Hashable) -> Any:
        try:
            return self._ask(name, Action.READ, timeout=0)
        except errors.WaitTimedOut:
            raise KeyError(f"the dataset {name!r} was not found") from None

    def __contains__(self, name: object) -> bool:
        return bool(self._ask(name, Action.SIZE))

    def __delitem__(self, name: Hashable) -> None:
        self._ask(name, Action.CLEAR)

    def __iter__(self) -> Iterator[Hashable]:
        return map(ast.literal_eval, self._ask("", Action.NAMES))

    def __len__(self) -> int:
        return len(self._ask("", Action.NAMES))
