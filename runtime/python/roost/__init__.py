"""Roost runs tasks and actors on one machine or many, each under a budget of memory and time."""

from __future__ import annotations

from roost import _hooks

# Each name is imported when it is first used, so that workers and the roost command start quickly.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost._environments.description import Environment as Environment
    from roost._worker.plugins import WorkerPlugin as WorkerPlugin
    from roost.actor_pool import ActorPool as ActorPool
    from roost.actors import Actor as Actor
    from roost.actors import Child as Child
    from roost.actors import Subtree as Subtree
    from roost.actors import SupervisionTree as SupervisionTree
    from roost.client import Client as Client
    from roost.cluster import LocalCluster as LocalCluster
    from roost.current import default_client as default_client
    from roost.current import get_client as get_client
    from roost.current import get_worker as get_worker
    from roost.current import should_stop as should_stop
    from roost.current import this_task as this_task
    from roost.current import worker_client as worker_client
    from roost.errors import *  # noqa: F403
    from roost.executor import Executor as Executor
    from roost.future import Future as Future
    from roost.lock import Lock as Lock
    from roost.lock import MultiLock as MultiLock
    from roost.lock import Semaphore as Semaphore
    from roost.pools import HTCondorCluster as HTCondorCluster
    from roost.pools import KubeCluster as KubeCluster
    from roost.pools import LSFCluster as LSFCluster
    from roost.pools import PBSCluster as PBSCluster
    from roost.pools import SGECluster as SGECluster
    from roost.pools import SLURMCluster as SLURMCluster
    from roost.pools import SSHCluster as SSHCluster
    from roost.queues import Event as Event
    from roost.queues import Queue as Queue
    from roost.queues import Variable as Variable
    from roost.ray_style import get as get
    from roost.ray_style import get_actor as get_actor
    from roost.ray_style import put as put
    from roost.ray_style import remote as remote
    from roost.reports import performance_report as performance_report
    from roost.streams import Stream as Stream
    from roost.this_actor import Promise as Promise
    from roost.waiting import as_completed as as_completed
    from roost.waiting import fire_and_forget as fire_and_forget
    from roost.waiting import progress as progress
    from roost.waiting import wait as wait

    __version__: str

_NAMES = {
    "_environments.description": "Environment",
    "_worker.plugins": "WorkerPlugin",
    "actor_pool": "ActorPool",
    "actors": "Actor Child Subtree SupervisionTree",
    "client": "Client",
    "cluster": "LocalCluster",
    "current": "default_client get_client get_worker should_stop this_task worker_client",
    "errors": """Error AccessDenied ActorDied Cancelled CancelledError DataLost Deadlock
        DependencyFailed EnvironmentFailed GangFailed GpuMemoryExceeded HostLost InvalidRequest
        LimitExceeded MemoryBudgetExceeded QuorumNotMet SchedulerLost SerializationFailed Stalled
        StateLost StorageFailed TaskFailed
        TimeLimitExceeded Unschedulable VersionMismatch WaitTimedOut WorkerCrashed
        WorkersUnavailable""",
    "executor": "Executor",
    "future": "Future",
    "lock": "Lock MultiLock Semaphore",
    "pools": "HTCondorCluster KubeCluster LSFCluster PBSCluster SGECluster SLURMCluster SSHCluster",
    "queues": "Event Queue Variable",
    "ray_style": "get get_actor put remote",
    "reports": "performance_report",
    "streams": "Stream",
    "this_actor": "Promise",
    "waiting": "as_completed fire_and_forget progress wait",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}


def _refuse_another_python() -> None:
    """Raise if this copy of Roost was built for another version of Python than the one running."""
    import os
    import sys

    folder, prefix = os.path.dirname(__file__), "_core.cpython-3"  # noqa: PTH120
    names = [each for each in os.listdir(folder) if each.startswith(prefix)]  # noqa: PTH208
    built = ["3." + each.removeprefix(prefix).partition("-")[0] for each in names]
    running = "{}.{}".format(*sys.version_info)
    if built and running not in built:
        raise ImportError(
            f"the Roost in {folder} is for Python {built[0]}, and this is Python {running}; "
            "use that Python, or install Roost with this one"
        )


def _client_class() -> type[Client]:
    from roost.client import Client

    return Client


def _asynchronous_client_class() -> type[Client]:
    from roost.asynchronous import AsynchronousClient

    return AsynchronousClient


def _replace_dask_lock(lock: Any) -> Any:
    from roost._dask.locks import make_cluster_wide

    return make_cluster_wide(lock)


def _install_compat() -> None:
    from roost.adapters.compat import install

    install()


def _register_with_joblib(joblib: Any) -> None:
    from roost.adapters._joblib_registration import register_backend

    register_backend(joblib, "roost")


_refuse_another_python()
_hooks.client_class = _client_class
_hooks.asynchronous_client_class = _asynchronous_client_class
_hooks.replace_dask_lock = _replace_dask_lock
_hooks.install_compat = _install_compat
_hooks.when_imported("joblib", _register_with_joblib)

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name):
        """Give a name of the table above, or a submodule such as `roost.tune`."""
        from importlib import import_module

        if name in _HOMES:
            value = globals()[name] = getattr(import_module(f"roost.{_HOMES[name]}"), name)
            return value
        if name == "__version__":
            return import_module("roost._core").version
        try:
            if name.isidentifier() and not name.startswith("__"):
                return import_module(f"roost.{name}")
        except ModuleNotFoundError as missing:
            if missing.name != f"roost.{name}":
                raise
        of_ray = {"init": "Client()", "cancel": "Future.cancel", "kill": "Actor.kill"}
        hint = f"; in place of Ray's, use roost.{of_ray[name]}" if name in of_ray else ""
        raise AttributeError(f"module 'roost' has no attribute {name!r}{hint}")

    def __dir__():
        return sorted({*globals(), *_HOMES})
