"""Waits for several futures."""

from __future__ import annotations

import collections
import contextlib
import sys
import threading
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple, overload

from roost import _core, _options, errors
from roost._futures import asynchrony, open_clients
from roost._values.pickling import nested_futures
from roost.future import Future
from roost.streams import Stream

_BAR_WIDTH = 40


class DoneAndNotDone(NamedTuple):
    done: set[Future[Any]]
    not_done: set[Future[Any]]


def futures_of(value: object) -> list[Future[Any]]:
    """Give the futures in a future, an iterator, or lists, tuples, sets and dicts, each once."""
    if isinstance(value, type):
        return []
    if hasattr(value, "__dask_graph__") or isinstance(value, Stream):
        value = [value]
    is_view = isinstance(value, Iterable) and not isinstance(value, dict | str | bytes)
    items: Any = list(value) if is_view else value  # type: ignore[call-overload]
    if isinstance(items, list) and Stream in map(type, items):
        raise errors.InvalidRequest(
            "a stream is no future, and may be endless; loop over it, or pass list(stream)"
        )
    may_have_collections = "dask" in sys.modules and isinstance(items, list)
    if may_have_collections and any(hasattr(each, "__dask_graph__") for each in items):
        from roost._futures.dask_collections import with_futures_for_collections

        items = with_futures_for_collections(items)
    return list(dict.fromkeys(nested_futures(items)))


class _Deadline:
    def __init__(self, timeout: _options.Time | None) -> None:
        self.seconds = _options.timeout(timeout)
        self._start = time.monotonic()

    def left(self) -> float | None:
        if self.seconds is None:
            return None
        return max(0.0, self._start + self.seconds - time.monotonic())


def _wait_for_some(
    futures: list[Future[Any]], count: int, timeout: _options.Time | None
) -> tuple[list[Future[Any]], list[Future[Any]]]:
    if _options.count("num_returns", count, 1) > len(futures):
        raise errors.InvalidRequest(f"num_returns is {count}, and there are {len(futures)} futures")
    if sum(each.done() for each in futures) < count:
        with contextlib.suppress(errors.WaitTimedOut):
            list(islice(as_completed(futures, timeout=timeout), count))
    done = dict.fromkeys(islice((each for each in futures if each.done()), count))
    return list(done), [each for each in futures if each not in done]


@overload
def wait(
    fs: object, timeout: _options.Time | None = None, return_when: str = "ALL_COMPLETED"
) -> DoneAndNotDone: ...
@overload
def wait(
    fs: object, timeout: _options.Time | None = None, *, num_returns: int
) -> tuple[list[Future[Any]], list[Future[Any]]]: ...
def wait(
    fs: object,
    timeout: _options.Time | None = None,
    return_when: str = "ALL_COMPLETED",
    *,
    num_returns: int | None = None,
) -> Any:
    """Wait for all the futures, the first, or the first that fails.

    Past the timeout this raises `WaitTimedOut`, a `TimeoutError` that says why work still waits.
    With `num_returns` it is Ray's: it gives a list of so many done futures, or past the timeout
    fewer, and a list of the rest. With an asynchronous client, it gives an awaitable.
    """
    if num_returns is not None:
        return _wait_for_some(futures_of(fs), num_returns, timeout)
    if not any(each.asynchronous for each in open_clients.clients):
        return wait_now(fs, timeout, return_when)
    futures = futures_of(fs)
    if not (futures[0].client if futures else open_clients.clients[-1]).asynchronous:
        return wait_now(futures, timeout, return_when)
    return asynchrony.in_thread(wait_now, futures, timeout, return_when)


def wait_now(
    fs: object, timeout: _options.Time | None = None, return_when: str = "ALL_COMPLETED"
) -> DoneAndNotDone:
    """Block as `wait` does, whatever the client."""
    if return_when not in ("ALL_COMPLETED", "FIRST_COMPLETED", "FIRST_EXCEPTION"):
        raise errors.InvalidRequest(
            f"return_when is {return_when!r}, and must be 'ALL_COMPLETED', 'FIRST_COMPLETED' or "
            "'FIRST_EXCEPTION'"
        )
    futures = futures_of(fs)
    if return_when == "ALL_COMPLETED":
        deadline = _Deadline(timeout)
        for each in futures:
            if not each._wait(deadline.left()):
                each._timed_out(deadline.seconds)
    elif return_when == "FIRST_EXCEPTION" or not any(each.done() for each in futures):
        for each in as_completed(futures, timeout=timeout):
            if return_when == "FIRST_COMPLETED" or each.status == "error":
                break
    done = {each for each in futures if each.done()}
    return DoneAndNotDone(done, set(futures) - done)


class as_completed:  # noqa: N801
    """Gives futures in the order in which they finish. More can be added on the way.

    With `with_results` it gives `(future, result)`. A task's exception is then raised, or without
    `raise_errors` given as `(type, exception, traceback)`. `timeout` is for the whole iteration.
    """

    def __init__(
        self,
        futures: Iterable[Future[Any]] | None = None,
        loop: object = None,
        with_results: bool = False,
        raise_errors: bool = True,
        *,
        timeout: _options.Time | None = None,
    ) -> None:
        self.with_results = with_results
        self.raise_errors = raise_errors
        self._deadline = _Deadline(timeout)
        self._lock = threading.RLock()
        self.clear()
        self.update(() if futures is None else futures)

    def clear(self) -> None:
        self._watcher = _core.Watcher()
        self._unfinished: dict[Future[Any], int] = {}
        self._ready: collections.deque[Future[Any]] = collections.deque()

    def update(self, futures: Iterable[Future[Any]]) -> None:
        for each in futures:
            self.add(each)

    def add(self, future: Future[Any]) -> None:
        if not isinstance(future, Future):
            raise TypeError(f"as_completed needs futures, and got {future!r}")
        with self._lock:
            self._unfinished[future] = self._unfinished.get(future, 0) + 1
            self._watcher.add(future)

    def count(self) -> int:
        """Give the number of futures that are still to be returned."""
        with self._lock:
            return sum(self._unfinished.values()) + len(self._ready)

    def is_empty(self) -> bool:
        with self._lock:
            return not self._unfinished and not self._ready

    def has_ready(self) -> bool:
        self._collect(0)
        return bool(self._ready)

    def _collect(self, seconds: float | None, waits_again: bool = False) -> None:
        finished = self._watcher.take(seconds, waits_again=waits_again)
        with self._lock:
            for each in finished:
                copies = self._unfinished.pop(each, 0)
                if copies > 1:
                    self._unfinished[each] = copies - 1
                if copies:
                    self._ready.append(each)
            if finished and not self._unfinished:
                self._watcher.wake()  # Another thread may wait for the same futures.

    def _outcome(self, future: Future[Any]) -> Any:
        if not self.with_results:
            return future
        try:
            with asynchrony.blocking():
                return future, future.result()
        except errors.Cancelled as ending:
            return future, ending
        except Exception as raised:
            if self.raise_errors and isinstance(raised, StopIteration):
                # Raised unchanged, it would end the caller's loop as if all had gone well.
                raise RuntimeError(f"{future.key} raised StopIteration") from raised
            if self.raise_errors:
                raise
            return future, (type(raised), raised, raised.__traceback__)

    def __iter__(self) -> as_completed:
        return self

    def __next__(self) -> Any:
        while True:
            with self._lock:
                if self._ready:
                    future = self._ready.popleft()
                    break
                if not self._unfinished:
                    raise StopIteration
            left = self._deadline.left()
            self._collect(left)
            if left == 0 and not self._ready:
                for late in list(self._unfinished)[:1]:
                    late._timed_out(self._deadline.seconds)
        return self._outcome(future)

    def next_batch(self, block: bool = True) -> list[Any]:
        """Give all that have finished; with `block`, at least one."""
        batch = [next(self)] if block else []
        self._collect(0)
        with self._lock:
            ready, self._ready = self._ready, collections.deque()
        return batch + [self._outcome(each) for each in ready]

    def batches(self) -> Iterator[list[Any]]:
        while not self.is_empty():
            yield self.next_batch()

    async def __aiter__(self) -> AsyncIterator[Any]:
        import asyncio

        while not self.is_empty():
            if self.has_ready() or self._deadline.left() == 0:
                yield next(self)
                continue
            left = self._deadline.left()
            with self._lock:
                waits = [_core.CoroutineWait(each) for each in islice(self._unfinished, 1)]
            try:
                # In slices, so that the thread ends soon after the coroutine is cancelled.
                await asyncio.to_thread(self._collect, 0.1 if left else 0.5, left is None)
            finally:
                for each in waits:
                    each.end()


def fire_and_forget(obj: object) -> None:
    """Let tasks run to their end although their client leaves. Until then, errors are printed.

    A local cluster ends with its client, whose closing warns of tasks that are unfinished.
    """
    for each in futures_of(obj):
        link = each.client._link
        if not each.done():
            link.connection.outlive([each])
            link.has_lasting_work = True
        forgotten = link.forgotten
        forgotten.add(each)

        def report(future: Future[Any], forgotten: set[Any] = forgotten) -> None:
            forgotten.discard(future)
            if future.status == "error":
                print(f"roost: {future.key} failed: {future.exception()!r}", file=sys.stderr)

        each.add_done_callback(report)


def progress(*futures: object, **options: object) -> None:
    """Draw a bar on standard output until the futures are done, whatever look `options` ask for."""
    pending = as_completed(each for group in futures for each in futures_of(group))
    total, failed, start = pending.count(), 0, time.monotonic()
    redraws = sys.stdout.isatty() or "ipykernel" in sys.modules
    while True:
        failed += sum(each.status != "finished" for each in pending.next_batch(block=False))
        done = total - pending.count()
        bar = "#" * (_BAR_WIDTH * done // total if total else _BAR_WIDTH)
        line = f"[{bar:{_BAR_WIDTH}}] {done}/{total} done" + (
            f", {failed} failed" if failed else ""
        )
        line += f" | {time.monotonic() - start:.1f}s"
        if done == total:
            print("\r" * redraws + line, flush=True)
            return
        if redraws:
            print("\r" + line, end="", flush=True)
        pending._collect(0.1)
        time.sleep(0.02)
