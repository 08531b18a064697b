"""The methods of `Client` that inspect and manage the cluster."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from roost import _core, _options, errors
from roost._client import each_slot
from roost._client.link import Link
from roost._clusters import pool_news
from roost.future import Future
from roost.streams import Stream
from roost.waiting import futures_of

if TYPE_CHECKING:
    from roost._client.memory_report import MemoryReport
    from roost._client.stacks import Profile

_POLL_SECONDS = 0.05
_UPLOAD_SUFFIXES = (".py", ".zip", ".egg", ".pyz", ".whl")


class Operations:
    """The base of `Client`. A worker here is a slot, `NANNY/INDEX`, whichever process fills it."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._given: dict[str, Any] = {}

    @property
    def _connection(self) -> _core.Connection:
        return self._link.connection

    def cluster_status(self) -> dict[str, Any]:
        """Give the hosts, task counts, oldest tasks, recent errors, actors, pools and helpers."""
        return self._connection.status()

    @property
    def dashboard_link(self) -> str:
        """The link, with its token. A scheduler without a dashboard starts one on loopback."""
        return _core.dashboard_link(self._connection, "")

    def memory_report(self) -> MemoryReport:
        """Give each function's peak memory, and in `enough_bytes` a budget that would have done."""
        from roost._client.memory_report import MemoryReport

        return MemoryReport(_core.memory_report(self._connection))

    def call_stack(
        self, futures: object = None, keys: Iterable[str] | None = None
    ) -> dict[str, dict[Any, list[str]]]:
        """Give, by worker and key, the frames of the running tasks, or of what they wait for.

        `futures` may also be actors or Dask collections, and `keys` are keys or ids. With neither,
        it gives all that run.
        """
        from roost._client import stacks
        from roost.actors import Actor

        wanted: dict[str, Any] = {}
        for each in futures if isinstance(futures, list | tuple | set) else [futures]:
            if isinstance(each, Actor | Stream):
                name = each.id if isinstance(each, Stream) else each._roost_native.id
                wanted[name] = name
            elif each is not None:
                wanted |= {future.id: future.key for future in futures_of(each)}
        for key in [keys] if isinstance(keys, str) else keys or ():
            future = self._link.keyed.get(key)
            wanted["-".join(key.split("-")[-2:]) if future is None else future.id] = key
        if not wanted and (futures is not None or keys is not None):
            return {}
        return stacks.call_stack(self._connection, wanted)

    @overload
    def profile(
        self,
        key: str | None = None,
        start: float | None = None,
        stop: float | None = None,
        *,
        plot: Literal[False] = False,
    ) -> Profile: ...
    @overload
    def profile(
        self,
        key: str | None = None,
        start: float | None = None,
        stop: float | None = None,
        *,
        plot: bool = False,
        filename: str | os.PathLike[str] | None = None,
    ) -> tuple[Profile, Profile]: ...
    def profile(
        self,
        key: str | None = None,
        start: float | None = None,
        stop: float | None = None,
        *,
        plot: bool = False,
        filename: str | os.PathLike[str] | None = None,
    ) -> Any:
        """Give where tasks have spent their time, between two values of `time.time()`.

        `key` is the name of the tasks' function. `filename` gets a flame graph. With that or with
        `plot` the result is a pair, as in Dask; here the profile is its own figure.
        """
        from roost._client import stacks

        made = stacks.profile(self._connection, key, start, stop)
        if filename is not None:
            made.save(filename)
        return (made, made) if plot or filename is not None else made

    def explain(self, task: Future[Any] | str) -> dict[str, Any]:
        """Say why a task waits; or if it runs, its `pid`, `cpu_share` and `frame`."""
        return self._connection.explain(task if isinstance(task, str) else task.id)

    def scheduler_info(self, n_workers: int = -1) -> dict[str, Any]:
        workers = {
            f"{host['name']}/{index}": {
                "type": "Worker",
                "id": f"{host['name']}/{index}",
                "name": f"{host['name']}/{index}",
                "host": host["host"],
                "nanny": host["name"],
                "nthreads": 1,
                "resources": host["resources"],
            }
            for host in self.cluster_status()["hosts"]
            if not host["draining"]
            for index in range(host["slots"])
        }
        return {
            "type": "Scheduler",
            "address": self._link.cluster_file or "local",
            "services": {},
            "n_workers": len(workers),
            "total_threads": len(workers),
            "workers": workers if n_workers < 0 else dict(list(workers.items())[:n_workers]),
        }

    def nthreads(self, workers: str | Iterable[str] | None = None) -> dict[str, int]:
        """Give 1 for each slot, or for those of the named hosts, nannies and slots."""
        return dict.fromkeys(self._slots_named(workers), 1)

    def _slots_named(self, workers: str | Iterable[str] | None) -> dict[str, str]:
        """Give each such slot's nanny, by the slot's name."""
        wanted = None if workers is None else {*_options.names("workers", workers)}
        loopback = ("localhost", "127.0.0.1") if self._link.cluster_file is None else ()
        return {
            name: slot["nanny"]
            for name, slot in self.scheduler_info()["workers"].items()
            if wanted is None or wanted & {name, slot["nanny"], slot["host"], *loopback}
        }

    def ncores(self, workers: str | Iterable[str] | None = None) -> dict[str, int]:
        return self.nthreads(workers)

    def wait_for_workers(self, n_workers: int, timeout: _options.Time | None = None) -> None:
        _options.count("n_workers", n_workers)
        limit, start = _options.timeout(timeout), time.monotonic()
        while (present := self.scheduler_info()["n_workers"]) < n_workers:
            pools = self.cluster_status()["pools"]
            pool_news.check_that_more_may_come(pools)
            if limit is not None and time.monotonic() - start >= limit:
                reason = f"the cluster has {present} of the {n_workers} workers"
                reason += pool_news.outlook(pools)
                raise errors.WaitTimedOut(
                    f"{reason} after {limit:g}s", waited_seconds=limit, reason=reason
                )
            time.sleep(_POLL_SECONDS)

    def who_has(
        self, futures: object = None, timeout: _options.Time | None = 60
    ) -> dict[Any, tuple[str, ...]]:
        """Give the slots whose hosts hold each value: none for a small or unfinished one.

        It waits up to `timeout` for each that is on its way to a host, or is being computed again.
        """
        if futures is None:
            raise errors.InvalidRequest("who_has needs futures: a client keeps no list of them")
        limit = _options.timeout(timeout)
        return {
            each.key: tuple(
                self._connection.who_has(each, limit) if each.status == "finished" else ()
            )
            for each in futures_of(futures)
        }

    def run(
        self,
        function: Any,
        /,
        *args: Any,
        workers: str | Iterable[str] | None = None,
        on_error: str = "raise",
        **kwargs: Any,
    ) -> Any:
        """Run a function once in each slot's worker, and give the results by slot.

        It goes ahead of queued tasks, and runs on a thread beside a task that does not end soon.
        """
        if on_error not in ("raise", "return", "ignore"):
            raise errors.InvalidRequest(
                f"on_error is {on_error!r}, and must be 'raise', 'return' or 'ignore'"
            )
        if kwargs.pop("nanny", False):
            raise errors.InvalidRequest("Roost has no nanny=True: a nanny runs no user's code")
        waits = kwargs.pop("wait", True)
        slots = self._slots_named(workers)
        if workers is not None and not slots:
            raise errors.InvalidRequest(f"the cluster has no worker named {workers!r}")
        run = each_slot.Run(self, slots, each_slot.Lasting(function), args, kwargs)
        if not waits:
            threading.Thread(target=run.finish, name="roost-run", daemon=True).start()
            return None
        futures = run.finish()
        return {
            slot: (on_error == "return" and each.exception()) or each.result()
            for slot, each in futures.items()
            if on_error != "ignore" or each.status == "finished"
        }

    def get_versions(
        self, check: bool = False, packages: Iterable[str] | None = None
    ) -> dict[str, Any]:
        """Give the versions of Python, Roost and some packages, here and in each slot's worker.

        `packages` adds to these, by the names that pip knows. With `check`, a difference raises.
        """
        from roost._client import versions

        names = [packages] if isinstance(packages, str) else list(packages or ())
        here = versions.of_this_process(names)
        workers = self.run(versions.of_this_process, names)
        if check:
            versions.check(here, workers)
        # A scheduler runs no Python.
        return {"client": here, "scheduler": {"host": {}, "packages": {}}, "workers": workers}

    def _submit_to_each(
        self, slots: Iterable[str], function: object, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> dict[str, Future[Any]]:
        sent = self._link.functions.send(function)
        futures = {}
        for slot in slots:
            options = _options.build(
                {
                    "workers": slot,
                    "priority": 2**31 - 1,
                    "environment": self._given.get("environment"),
                }
            )
            futures[slot] = _core.submit(self._connection, sent, options, args, kwargs)
        return futures

    def upload_file(self, filename: str | os.PathLike[str], load: bool = True) -> None:
        """Make a module or an archive of modules importable by all later tasks, on any host."""
        if Path(filename).suffix not in _UPLOAD_SUFFIXES:
            raise errors.InvalidRequest(
                f"upload_file takes {', '.join(_UPLOAD_SUFFIXES)}, and {filename} is none of them; "
                "send data with scatter"
            )
        if self._link.is_task:
            raise errors.InvalidRequest("a task cannot upload files; its client can")
        if load and Path(filename).suffix == ".py":
            compile(Path(filename).read_bytes(), filename, "exec")  # Raises its SyntaxError here.
        self._link.modules.upload(filename)

    def write_scheduler_file(self, scheduler_file: str | os.PathLike[str]) -> None:
        """Write a cluster file, with which other programs can join. It holds the cluster's key."""
        self._connection.write_cluster_file(
            os.path.abspath(scheduler_file),  # noqa: PTH100
            self._link.cluster_file or "",
        )

    def restart(self, timeout: _options.Time | None = None, wait_for_workers: bool = True) -> None:
        """Cancel every client's unfinished work, stop all actors, and replace every worker."""
        self._connection.restart(_options.timeout(timeout))


def count_slots(client: Operations) -> int:
    return int(client.scheduler_info()["n_workers"])
