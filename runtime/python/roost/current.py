"""The client, the worker and the task of this process."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from roost import _core, _options
from roost._futures import open_clients
from roost.errors import InvalidRequest

if TYPE_CHECKING:
    from roost._worker.plugins import Worker
    from roost.client import Client


class TaskInfo(NamedTuple):
    id: str
    attempt: int
    worker: str
    cpus: int
    budget_bytes: int


def this_task() -> TaskInfo:
    """Describe the task that this process is running."""
    return TaskInfo(*_core.this_task())


def should_stop() -> bool:
    """Whether a drain, a cancellation or its time limit is about to stop the running task.

    The task should then save its progress and end. What it returns after that does not count.
    """
    return _core.should_stop()


def get_worker() -> Worker:
    """Give an object for this task's worker, whose attributes last as long as the worker does."""
    from roost._worker import plugins  # Not at the top: `this_task` should be quick to import.

    return plugins.get_worker()


def default_client(c: Client | None = None) -> Client:
    """Give the newest open client, or in a task the one with which it submits tasks."""
    return open_clients.default_client() if c is None else c


def get_client(address: str | None = None, timeout: _options.Time | None = None) -> Client:
    """Give the default client or, outside a task, one for that cluster file."""
    if address is None or _core.in_worker():
        return default_client()
    from roost.client import Client  # Not at the top: `this_task` should be quick to import.

    known = (each for each in reversed(open_clients.clients) if each._link.cluster_file == address)
    return next(known, None) or Client(address, timeout=timeout)


@contextlib.contextmanager
def worker_client(timeout: object = None, separate_thread: bool = True) -> Iterator[Client]:
    """Give a task its client. Unlike in Dask, a task lends its slot whenever it waits anyway."""
    if not _core.in_worker():
        raise InvalidRequest("roost.worker_client was called outside a task")
    yield open_clients.task_client()
