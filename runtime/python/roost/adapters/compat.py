"""An opt-in stand-in for `distributed`, `dask.distributed` and `dask_jobqueue`."""

from __future__ import annotations

import builtins
import functools
import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from roost import _core, current, errors, waiting
from roost._client import link, module_context
from roost._client.operations import count_slots
from roost._dask.settings import configure_dask
from roost._hooks import when_imported
from roost._worker.plugins import Worker, WorkerPlugin
from roost.adapters._joblib_registration import register_backend
from roost.client import Client
from roost.cluster import LocalCluster
from roost.future import Future
from roost.lock import Lock, MultiLock, Semaphore
from roost.queues import Event, Queue, Variable
from roost.reports import performance_report

__all__ = ["install"]

_POLL_SECONDS = 0.1
_SILENT_SECONDS = 10

_CLIENT = (
    "Client Future as_completed default_client fire_and_forget futures_of wait "
    "CancelledError TimeoutError"
)
_WORKER = "get_client get_worker print secede warn"
_TOP = (
    f"{_CLIENT} {_WORKER} Actor ActorFuture KilledWorker LocalCluster Lock progress rejoin "
    "worker_client WorkerPlugin performance_report Event MultiLock Queue Semaphore Variable"
)
#: The names of each module. Those that end in a star are left out of `import *`.
_MODULES = {
    "distributed": f"{_TOP} SSHCluster*",
    "distributed.client": _CLIENT,
    "distributed.deploy": "LocalCluster SSHCluster*",
    "distributed.deploy.local": "LocalCluster",
    "distributed.deploy.ssh": "SSHCluster*",
    "distributed.diagnostics": "progress WorkerPlugin",
    "distributed.diagnostics.plugin": "WorkerPlugin",
    "distributed.diagnostics.progressbar": "progress",
    "distributed.event": "Event",
    "distributed.lock": "Lock",
    "distributed.multi_lock": "MultiLock",
    "distributed.queues": "Queue",
    "distributed.scheduler": "KilledWorker",
    "distributed.semaphore": "Semaphore",
    "distributed.utils": "CancelledError TimeoutError",
    "distributed.variable": "Variable",
    "distributed.worker": _WORKER,
    "dask_jobqueue": "HTCondorCluster* LSFCluster* PBSCluster* SGECluster* SLURMCluster*",
    "dask_jobqueue.htcondor": "HTCondorCluster*",
    "dask_jobqueue.pbs": "PBSCluster*",
    "dask_jobqueue.sge": "SGECluster*",
    "dask_jobqueue.lsf": "LSFCluster*",
    "dask_jobqueue.slurm": "SLURMCluster*",
}
_REPLACED = ("distributed", "dask.distributed", "dask_jobqueue")


def _get_worker() -> Worker:
    return current.get_worker()


def _keep_slot() -> None:
    """Do nothing: a task lends its slot whenever it waits."""


_VALUES: dict[str, object] = {
    "ActorFuture": Future,
    "CancelledError": errors.CancelledError,
    "Client": Client,
    "Event": Event,
    "Future": Future,
    "KilledWorker": errors.KilledWorker,
    "LocalCluster": LocalCluster,
    "Lock": Lock,
    "MultiLock": MultiLock,
    "Queue": Queue,
    "Semaphore": Semaphore,
    "Variable": Variable,
    "WorkerPlugin": WorkerPlugin,
    "as_completed": waiting.as_completed,
    "default_client": current.default_client,
    "fire_and_forget": waiting.fire_and_forget,
    "futures_of": waiting.futures_of,
    "get_client": current.get_client,
    "get_worker": _get_worker,
    "performance_report": performance_report,
    "progress": waiting.progress,
    "rejoin": _keep_slot,
    "secede": _keep_slot,
    "wait": waiting.wait,
    "worker_client": current.worker_client,
}


def _value_of(name: str) -> Any:
    """Give what stands in for one of Dask's names. What is slow to import waits until asked for."""
    if name in _VALUES:
        return _VALUES[name]
    if name in ("print", "warn"):  # Looked up each time, since programs replace these.
        return builtins.print if name == "print" else warnings.warn
    if name == "TimeoutError":
        return import_module("asyncio").TimeoutError
    if name == "Actor":
        from roost.actors import Actor

        return Actor
    from roost import pools

    return getattr(pools, name)


def _version() -> str:
    """Give Dask's version if it is installed, since libraries compare this with its releases."""
    try:
        return str(import_module("dask").__version__)
    except ImportError:
        return _core.version


class _StandIn(ModuleType):
    """A module that takes the place of one of Dask's, and has Roost's objects under its names."""

    def __init__(self, name: str, names: str) -> None:
        super().__init__(name, __doc__)
        self.__spec__ = ModuleSpec(name, None, is_package=True)
        self.__path__ = []
        # Python's ImportError shows this path, so it is that of the module that users know.
        self.__file__ = str(Path(__file__).parents[1] / "compat.py")
        self.__all__ = [each for each in names.split() if not each.endswith("*")]
        self._names = names.replace("*", "").split()

    def __getattr__(self, name: str) -> Any:
        if name in self._names:
            return _value_of(name)
        if name == "__version__":
            return _version()
        raise AttributeError(f"roost.compat stands in for {self.__name__}, and has no {name}")

    def __reduce__(self) -> tuple[Any, ...]:
        """Go by name, as cloudpickle has it only for modules of the plain type."""
        return import_module, (self.__name__,)


def _await_first_worker(client: Client) -> None:
    """Wait for a worker by submitting a task: a pool then grows, or says that it cannot."""
    probe, start, has_told = client._root.submit(int), time.monotonic(), False
    try:
        while not probe._wait(_POLL_SECONDS) and not count_slots(client):
            if not has_told and time.monotonic() - start > _SILENT_SECONDS:
                has_told = True
                reason = client.explain(probe)["reason"]
                logging.getLogger("roost").warning("nthreads() waits for a worker: %s", reason)
        failure = probe.exception() if probe.done() else None
        if failure is not None and not isinstance(failure, errors.Unschedulable):
            raise failure
    finally:
        probe.cancel()


def _waiting_for_a_worker(nthreads: Callable[..., dict[str, int]]) -> Callable[..., dict[str, int]]:
    @functools.wraps(nthreads)
    def patient(client: Client, workers: str | Iterable[str] | None = None) -> dict[str, int]:
        found = nthreads(client, workers)
        if found or workers is not None:
            return found
        _await_first_worker(client)
        return nthreads(client)

    return patient


def _is_replaced(module: object) -> bool:
    return isinstance(module, str) and f"{module}.".startswith(tuple(f"{x}." for x in _REPLACED))


def _warn_of_earlier_importers() -> None:
    def is_real(value: object) -> bool:
        if type(value) is ModuleType:
            return _is_replaced(value.__name__)
        return issubclass(type(value), type) and _is_replaced(getattr(value, "__module__", None))

    users = {
        name.partition(".")[0]
        for name, module in list(sys.modules.items())
        if any(map(is_real, list(getattr(module, "__dict__", {}).values())))
    }
    if users := users - {"dask", "joblib", *_REPLACED}:
        warnings.warn(
            f"{', '.join(sorted(users))} imported Dask's distributed before "
            "roost.compat.install(), and will go on using it; call install() first",
            stacklevel=3,
        )


def install() -> None:
    """Make later imports of `distributed` and `dask_jobqueue` give Roost, here and on workers."""
    if isinstance(sys.modules.get("distributed"), _StandIn):
        return
    if real := [name for name in list(sys.modules) if _is_replaced(name)]:
        _warn_of_earlier_importers()
        for name in real:
            del sys.modules[name]
    for name, names in _MODULES.items():
        module = sys.modules[name] = _StandIn(name, names)
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, module)
    top = sys.modules["dask.distributed"] = sys.modules["distributed"]
    when_imported("dask", lambda dask: setattr(dask, "distributed", top))
    when_imported("joblib", lambda joblib: register_backend(joblib, "dask"))
    configure_dask()
    Client.nthreads = _waiting_for_a_worker(Client.nthreads)  # type: ignore[method-assign]
    module_context.uses_compat = True
    for each in link._open:
        each.modules.note_change()  # The next submission tells the workers.
