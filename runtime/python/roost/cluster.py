"""A scheduler, a nanny and workers on this host."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roost import _core, _hooks, _options
from roost._client import preloader
from roost._client.link import Link
from roost._client.operations import Operations
from roost._clusters import dask_keywords
from roost._futures import asynchrony

if TYPE_CHECKING:
    from roost.client import Client

_OWN = (
    "n_workers threads_per_worker memory_limit local_directory resources host_memory store_memory "
    "preload dashboard_address"
)


def _memory_limit(value: _options.Size | None, host_memory: int) -> int:
    """Turn Dask's forms of `memory_limit` into bytes, or 0 for an equal share of the host."""
    if value == "auto":
        return 0
    whole = host_memory or _core.host_memory()
    if not value:
        return whole
    if isinstance(value, float) and 0 < value <= 1:
        return int(value * whole)
    return _options.size("memory_limit", value) or whole


class LocalCluster(asynchrony.AsyncContext):
    """Runs `n_workers * threads_per_worker` tasks at once, each in a process of its own.

    `memory_limit` is the budget of each of those. `preload` names the libraries to import before
    workers are forked; by default they are learned, and with False none is forked. The cluster
    ends with the program.
    """

    def __init__(
        self,
        n_workers: int | None = None,
        threads_per_worker: int | None = None,
        *,
        memory_limit: _options.Size | None = "auto",
        local_directory: str | os.PathLike[str] | None = None,
        resources: Mapping[str, float] | None = None,
        host_memory: _options.Size = 0,
        store_memory: _options.Size = 0,
        preload: preloader.Preload = True,
        dashboard_address: str | int | None = None,
        diagnostics_port: int | None = None,
        scheduler_kwargs: Mapping[str, Any] | None = None,
        **others: Any,
    ) -> None:
        for name in dask_keywords.without(dask_keywords.LOCAL_CLUSTER, others):
            raise _options.unknown(name, _OWN.split(), "LocalCluster")
        self._is_asynchronous = bool(others.get("asynchronous"))
        scheduler = dask_keywords.scheduler_options(scheduler_kwargs, ["dashboard_address"])
        self._threads = _options.count("threads_per_worker", threads_per_worker or 1, 1)
        slots = (
            None if n_workers is None else _options.count("n_workers", n_workers) * self._threads
        )
        if local_directory is not None:
            Path(local_directory).mkdir(parents=True, exist_ok=True)
        host_bytes = _options.size("host_memory", host_memory)
        self._link = Link(
            _core.Connection.local(
                0 if slots is None else max(slots, 1),
                _memory_limit(memory_limit, host_bytes),
                host_bytes,
                _options.size("store_memory", store_memory),
                os.fspath(local_directory or ""),
                _options.amounts("resources", resources or {}),
                preloader.checked(preload, is_local=True),
            ),
            preload=preload,
        )
        if slots == 0:
            self.scale(0)
        if address := dashboard_address or diagnostics_port or scheduler.get("dashboard_address"):
            try:
                dask_keywords.start_dashboard(self._link, address)
            except BaseException:
                self.close()
                raise

    @property
    def dashboard_link(self) -> str:
        """The link, with its token. Without `dashboard_address`, the first use starts it."""
        return _core.dashboard_link(self._link.connection, "")

    def scale(self, n: int) -> Any:
        """Have `n` workers from now on. Tasks that are running end first."""
        self._link.connection.resize(_options.count("n", n) * self._threads)
        return self._done()

    def get_client(self) -> Client:
        return _hooks.client_class()(self)

    def wait_for_workers(self, n_workers: int, timeout: _options.Time | None = None) -> None:
        Operations(self._link).wait_for_workers(n_workers, timeout)

    @property
    def workers(self) -> dict[str, dict[str, Any]]:
        """Each slot by its name, as in `Client.scheduler_info`."""
        return dict(Operations(self._link).scheduler_info()["workers"])

    @functools.cached_property
    def scheduler_address(self) -> str:
        """The path of a cluster file, with which other programs can join while this one runs."""
        from roost._clusters.temporary_folder import TemporaryFolder

        folder = TemporaryFolder("roost-")
        self._link.on_close.callback(folder.delete)
        file = str(folder.path / "cluster.json")
        self._link.connection.write_cluster_file(file, "")
        return file

    @property
    def status(self) -> str:
        return "closed" if self._link.is_closed else "running"

    def close(self, timeout: object = None) -> Any:
        """Cancel unfinished work, and wait until the cluster's processes are gone."""
        self._link.close()
        return self._done()

    def __enter__(self) -> LocalCluster:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<LocalCluster: {self.status}>"
