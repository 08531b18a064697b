"""The base of locks, queues and all else that a cluster's clients share by name."""

from __future__ import annotations

import uuid
from collections.abc import Generator, Hashable
from typing import TYPE_CHECKING, Any

from roost._futures import asynchrony, open_clients

if TYPE_CHECKING:
    from roost.client import Client


def key_of(name: Hashable) -> str:
    """Give a name's text in the scheduler. Dask takes any hashable name, and any file's path."""
    return str(name).encode(errors="backslashreplace").decode()


class Named:
    """Those of one kind and name are one, and each can be passed to tasks.

    With an asynchronous client, its methods give awaitables on an event loop.
    """

    def __init__(self, name: Hashable = None, client: Client | None = None) -> None:
        is_new = name is None or name == ""
        self.name = f"{type(self).__name__.lower()}-{uuid.uuid4().hex}" if is_new else name
        self._client = client
        self._first_client: Client | None = None

    @property
    def client(self) -> Client:
        """The client that it was given, or else the one that it first used, while that is open."""
        if self._client is not None:
            return self._client
        if self._first_client is None or self._first_client not in open_clients.clients:
            self._first_client = open_clients.any_client() or open_clients.default_client()
        return self._first_client

    def _run(self, steps: asynchrony.Steps[Any]) -> Any:
        if self.client.asynchronous:
            return asynchrony.run_awaiting(steps)
        return asynchrony.run_blocking(steps)

    def _given(self, value: Any) -> Any:
        """Give a value in the form that `_run` would."""
        return asynchrony.Done(value) if self.client.asynchronous else value

    def __await__(self) -> Generator[Any, None, Any]:
        return asynchrony.Done(self).__await__()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name,)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.name}>"
