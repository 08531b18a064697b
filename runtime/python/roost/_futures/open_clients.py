"""This process's clients, so that futures, locks and libraries can find theirs."""

from __future__ import annotations

import os
from contextvars import ContextVar
from typing import TYPE_CHECKING

from roost import _core, _hooks
from roost.errors import InvalidRequest

if TYPE_CHECKING:
    from roost.client import Client

#: The open clients, the newest last.
clients: list[Client] = []
#: The client of the innermost `as_current` block of this thread or coroutine.
current: ContextVar[Client | None] = ContextVar("current", default=None)
_in_task: list[Client] = []
os.register_at_fork(after_in_child=clients.clear)


def task_client() -> Client:
    """In a worker: the client through which its tasks submit tasks. It is made at first use."""
    if not _in_task:
        _in_task.append(_hooks.client_class()._of_this_worker())
    return _in_task[0]


def default_client() -> Client:
    """Give the `current` client, the newest that was opened as a default, or a `task_client`."""
    if (chosen := current.get()) is not None:
        return chosen
    for each in reversed(clients):
        if each._is_default:
            return each
    if _core.in_worker():
        return task_client()
    raise InvalidRequest("there is no client; make one with roost.Client()")


def any_client() -> Client | None:
    """Give the default client or, without one, the newest that is open, such as an executor's."""
    if _core.in_worker() or current.get() or any(each._is_default for each in clients):
        return default_client()
    return clients[-1] if clients else None


def client_of(connection_id: int) -> Client:
    for each in (*reversed(clients), *([task_client()] if _core.in_worker() else [])):
        if each._link.id == connection_id:
            return each
    raise InvalidRequest("the client of this future is closed")
