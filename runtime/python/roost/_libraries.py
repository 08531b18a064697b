"""What Roost's adapters for other libraries share."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

import roost
from roost import _core, current
from roost._import_hooks import when_imported

if TYPE_CHECKING:
    from roost.client import Client

_lock = threading.RLock()
_own: list[Client] = []
_dask_settings: dict[str, tuple[object, Any]] = {}


def current_client() -> Client:
    """Give the default client, or else one of a local cluster that lasts as long as the program."""
    try:
        return current.default_client()
    except roost.InvalidRequest:
        with _lock:
            if not _own or _own[0] not in current.clients:
                _own[:] = [roost.Client(set_as_default=False)]
            return _own[0]


def count_slots(client: Client) -> int:
    return int(client.scheduler_info()["n_workers"])


class _DefaultScheduler:
    """Dask's `scheduler` setting. It can be pickled with the rest of Dask's configuration."""

    def __call__(self, graph: Any, keys: Any, **keywords: Any) -> Any:
        return current.default_client().get(graph, keys, **keywords)

    def persist(self, collections: Any, **keywords: Any) -> Any:
        return current.default_client().persist(collections, **keywords)


def _configure(dask: Any) -> None:
    wanted: dict[str, object] = {}
    if current.clients or _core.in_worker():
        # Dask's other shuffles need its own scheduler, or one disk. It picks as it builds a graph.
        wanted = {"dataframe.shuffle.method": "tasks", "array.rechunk.method": "tasks"}
    if any(client._is_default for client in current.clients):
        wanted["scheduler"] = _DefaultScheduler()
    with _lock:
        for key in _dask_settings.keys() - wanted.keys():
            value, setting = _dask_settings.pop(key)
            if dask.config.get(key, None) == value:
                setting.__exit__(None, None, None)
        for key, value in wanted.items():
            if dask.config.get(key, None) is None:
                _dask_settings[key] = value, dask.config.set({key: value})


def _adapt_xarray(xarray: Any) -> None:
    from roost._dask_locks import adapt_xarray

    adapt_xarray(xarray)


def configure_dask() -> None:
    """Bring the settings that the user has left open in line with the open clients."""
    when_imported("dask", _configure)
    when_imported("xarray", _adapt_xarray)
