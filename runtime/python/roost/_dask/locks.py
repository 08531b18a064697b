"""Makes the locks of Dask and xarray hold across the cluster."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable
from typing import Any

from roost import _options
from roost._futures import asynchrony, open_clients
from roost.lock import Lock


class LibraryLock(Lock):
    """A cluster-wide lock that Dask or xarray takes around a read or a write.

    It may outlive its client, as in a file that xarray has open. Without a client it excludes only
    this process's threads.
    """

    _lends_slot = False  # Its holder needs no other task, so a waiter can keep its slot.

    def __init__(self, name: str) -> None:
        from dask.utils import SerializableLock

        super().__init__(name)
        self._among_threads = SerializableLock(name)

    def acquire(self, blocking: bool = True, timeout: _options.Time | None = None) -> bool:
        limit = None if timeout == -1 else _options.timeout(timeout)
        if not self._among_threads.acquire(blocking, -1 if limit is None else limit):
            return False
        is_held = False
        try:
            self._client = open_clients.any_client()
            is_held = self._client is None or self._acquire_in_cluster(blocking, limit)
        finally:
            if not is_held:
                self._among_threads.release()
        return is_held

    def _acquire_in_cluster(self, blocking: bool, limit: float | None) -> bool:
        return asynchrony.run_blocking(self._acquired(limit if blocking else 0.0))

    def __enter__(self) -> LibraryLock:
        self.acquire()
        return self

    def __exit__(self, *raised: object) -> None:
        self.release()

    def release(self) -> None:
        try:
            if self._client is not None:
                self._release()
        finally:
            self._among_threads.release()

    def locked(self) -> bool:
        client = open_clients.any_client()
        return bool(self._among_threads.locked()) or (
            client is not None and Lock(self.name, client)._status().holders > 0
        )


def make_cluster_wide(lock: Any) -> LibraryLock:
    """Put a `LibraryLock` inside Dask's `SerializableLock`, and give it, to be sent to tasks."""
    if not isinstance(lock.lock, LibraryLock):
        if lock.locked():
            raise pickle.PicklingError(
                "it was acquired before it was first sent, so tasks would find it free; "
                "use a roost.Lock"
            )
        lock.lock = LibraryLock(lock.token)
    shared: LibraryLock = lock.lock
    return shared


def adapt_xarray(xarray: Any, runs_on_roost: Callable[..., bool]) -> None:
    """Have xarray write files as for `distributed`: under a lock, closing after each chunk."""
    locks = xarray.backends.locks
    # Releases before 2025.09 have the second name.
    name = "get_dask_scheduler" if hasattr(locks, "get_dask_scheduler") else "_get_scheduler"
    scheduler_kind, lock_maker = getattr(locks, name), locks._get_lock_maker
    if scheduler_kind.__module__ == __name__:
        return

    def kind_on_roost(*args: Any, **kwargs: Any) -> Any:
        is_roost = runs_on_roost(*args, **kwargs)
        return "distributed" if is_roost else scheduler_kind(*args, **kwargs)

    def maker_on_roost(kind: str | None = None) -> Callable[[str], Any]:
        return LibraryLock if runs_on_roost() else lock_maker(kind)

    locks._get_lock_maker = maker_on_roost
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("xarray.") and vars(module).get(name) is scheduler_kind:
            setattr(module, name, kind_on_roost)
