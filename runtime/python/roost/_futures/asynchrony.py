"""Lets what blocks be awaited instead, for `Client(asynchronous=True)`."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Generator, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from roost import _core

T = TypeVar("T")


class _Thread(threading.local):
    must_block = False


_this_thread = _Thread()


def is_on_event_loop() -> bool:
    """Say whether an asynchronous client's caller can await, and so gets something to await."""
    asyncio = sys.modules.get("asyncio")
    return bool(asyncio and asyncio._get_running_loop() and not _this_thread.must_block)


@contextlib.contextmanager
def blocking() -> Iterator[None]:
    """Have the calls inside block and give their values, even on an event loop."""
    before, _this_thread.must_block = _this_thread.must_block, True
    try:
        yield
    finally:
        _this_thread.must_block = before


class Done(Generic[T]):
    """The value of a call that did not block, which a caller may await or ignore."""

    def __init__(self, value: T) -> None:
        self._value = value

    def __await__(self) -> Generator[Any, None, T]:
        yield from ()
        return self._value


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Each call has a thread of its own: in a pool, those that wait could keep out their cause."""
    import asyncio
    from concurrent.futures import Future

    # Two, since asyncio would turn some kinds of exception into others.
    outcome, ended = Future[T](), Future[None]()
    ended.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function(*args, **kwargs))
        except BaseException as raised:
            outcome.set_exception(raised)
        ended.set_result(None)

    threading.Thread(target=run, name="roost-await", daemon=True).start()
    await asyncio.wrap_future(ended)
    return outcome.result()


async def until_done(future: _core.Future, limit: float | None = None) -> bool:
    """Give False if `limit` seconds pass first."""
    if future.done() or limit == 0:
        return future.done()
    import asyncio

    from roost._futures import callbacks

    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    callbacks.add(future, lambda _: loop.is_closed() or loop.call_soon_threadsafe(ended.set))
    timer = None if limit is None else loop.call_later(limit, ended.set)
    wait = _core.CoroutineWait(future)
    try:
        await ended.wait()
    finally:
        wait.end()
        if timer is not None:
            timer.cancel()
    return future.done()


class Wait(NamedTuple):
    """A step that waits for a future, and is answered with whether that is done."""

    future: _core.Future
    limit: float | None = None
    block: Callable[[], bool] | None = None  #: How a thread waits, if not in the usual way.


#: An operation that is written once, for callers that block and for those that await. It yields
#: each wait, and each function that blocks.
Steps = Generator["Wait | Callable[[], object]", Any, T]


def run_blocking(steps: Steps[T]) -> T:
    answer: object = None
    try:
        while True:
            try:
                step = steps.send(answer)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            if isinstance(step, Wait):
                answer = step.block() if step.block else step.future._wait(step.limit)
            else:
                answer = step()
    finally:
        steps.close()


async def run_awaiting(steps: Steps[T]) -> T:
    answer = None
    with contextlib.closing(steps):
        while True:
            try:
                step = steps.send(answer)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            is_wait = isinstance(step, Wait)
            answer = await (until_done(*step[:2]) if is_wait else in_thread(step))  # type: ignore[index, arg-type]


class AsyncContext:
    """Lets a client or a cluster be awaited, and be used with `async with`."""

    _is_asynchronous = False
    close: Callable[..., Any]

    @property
    def asynchronous(self) -> bool:
        """Whether what would block gives this caller an awaitable."""
        return self._is_asynchronous and is_on_event_loop()

    def _done(self) -> Done[None] | None:
        """Give what a method returns that is awaited in Dask, and has nothing left to do here."""
        return Done(None) if self.asynchronous else None

    def __await__(self) -> Generator[Any, None, Any]:
        return Done(self).__await__()

    async def __aenter__(self) -> Any:
        return self

    async def __aexit__(self, *raised: object) -> None:
        await in_thread(self.close)
