"""The client and the task of this process."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from roost import _core, _options
from roost.errors import InvalidRequest

if TYPE_CHECKING:
    from roost.client import Client

#: The open clients, the newest last.
clients: list[Client] = []
_in_task: list[Client] = []
os.register_at_fork(after_in_child=clients.clear)


class TaskInfo(NamedTuple):
    id: str
    attempt: int
    worker: str
    cpus: int
    budget_bytes: int


def this_task() -> TaskInfo:
    """Describe the task that this process is running."""
    return TaskInfo(*_core.this_task())


def _task_client() -> Client:
    from roost._link import Link
    from roost.client import Client

    if not _in_task:
        _in_task.append(Client._over(Link(_core.Connection.current(), is_task=True)))
    return _in_task[0]


def default_client(c: Client | None = None) -> Client:
    """Give the newest open client, or in a task the one with which it submits tasks."""
    if c is not None:
        return c
    for each in reversed(clients):
        if each._is_default:
            return each
    if _core.in_worker():
        return _task_client()
    raise InvalidRequest("there is no client; make one with roost.Client()")


def any_client() -> Client | None:
    """Give the default client or, without one, the newest that is open, such as an executor's."""
    if _core.in_worker() or any(each._is_default for each in clients):
        return default_client()
    return clients[-1] if clients else None


def get_client(address: str | None = None, timeout: _options.Time | None = None) -> Client:
    """Give the default client or, outside a task, one for that cluster file."""
    if address is None or _core.in_worker():
        return default_client()
    from roost.client import Client

    known = (each for each in reversed(clients) if each._link.cluster_file == address)
    return next(known, None) or Client(address, timeout=timeout)


def client_of(connection_id: int) -> Client:
    for each in (*reversed(clients), *([_task_client()] if _core.in_worker() else [])):
        if each._link.id == connection_id:
            return each
    raise InvalidRequest("the client of this future is closed")


@contextlib.contextmanager
def worker_client(timeout: object = None, separate_thread: bool = True) -> Iterator[Client]:
    """In a task: its client. A task lends its slot whenever it waits, with this or without."""
    if not _core.in_worker():
        raise InvalidRequest("roost.worker_client was called outside a task")
    yield _task_client()
