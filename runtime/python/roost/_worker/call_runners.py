"""Where an actor's coroutines run, and its calls if they overlap."""

from __future__ import annotations

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from roost import _core

if TYPE_CHECKING:
    from roost._core.this_actor import OverlappingCall

Job = Callable[[], Any]


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


async def _result_of(job: Job) -> Any:
    result = job()
    return await result if inspect.iscoroutine(result) else result


async def _cancel_other_tasks() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for each in others:
        each.cancel()
    await asyncio.gather(*others, return_exceptions=True)
    await asyncio.get_running_loop().shutdown_asyncgens()


class Runner:
    """Runs each call on a thread of a pool."""

    #: Whether all of the actor's code has to run on its event loop.
    needs_event_loop = False

    def __init__(self, calls_max: int) -> None:
        self._threads = ThreadPoolExecutor(calls_max, "roost-call")

    def finish(self, awaitable: Awaitable[Any]) -> Any:
        """Block until it is done, and give its result."""
        return asyncio.run(_awaited(awaitable))

    def call(self, job: Job) -> Any:
        """Run a job as a method would be run, and block until it is done."""
        result = job()
        return self.finish(result) if inspect.iscoroutine(result) else result

    def start(self, job: Job, call: OverlappingCall, blocks: bool) -> None:
        """Have `call` ended with the job's outcome. One that `blocks` gets a thread."""

        def run() -> None:
            try:
                result = Runner.call(self, job)
            except BaseException as raised:
                call.end(None, raised.with_traceback(_users_frames(raised)))
            else:
                call.end(result, None)

        self._threads.submit(run)

    def interrupt(self) -> None:
        """Ask the calls to end early. A thread cannot be asked."""

    def close(self) -> None:
        self._threads.shutdown()


class OneAtATime(Runner):
    """An event loop on the actor's own thread, which turns only while a coroutine is awaited."""

    def __init__(self) -> None:
        super().__init__(1)
        self._loop = asyncio.new_event_loop()

    def finish(self, awaitable: Awaitable[Any]) -> Any:
        return self._loop.run_until_complete(awaitable)

    def close(self) -> None:
        self.finish(_cancel_other_tasks())
        self._loop.close()


class OnEventLoop(Runner):
    """Runs every call on one event loop, so that calls take turns only where they `await`."""

    needs_event_loop = True

    def __init__(self, calls_max: int) -> None:
        super().__init__(calls_max)
        self._loop = asyncio.new_event_loop()
        self._calls: set[asyncio.Task[None]] = set()
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="roost-calls", daemon=True
        )
        self._thread.start()
        self._loop.call_soon_threadsafe(_core.this_actor.calls_run_on_this_thread)

    def finish(self, awaitable: Awaitable[Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(_awaited(awaitable), self._loop).result()

    def call(self, job: Job) -> Any:
        return self.finish(_result_of(job))

    def start(self, job: Job, call: OverlappingCall, blocks: bool) -> None:
        async def run() -> None:
            try:
                result = await _result_of(job)
            except BaseException as raised:
                call.end(None, raised.with_traceback(_users_frames(raised)))
            else:
                call.end(result, None)

        def begin() -> None:
            task = self._loop.create_task(run())
            self._calls.add(task)
            task.add_done_callback(self._calls.discard)

        if blocks:
            super().start(job, call, blocks)
        else:
            self._loop.call_soon_threadsafe(begin)

    def interrupt(self) -> None:
        async def cancel() -> None:  # As a task, so that each call has had its first turn.
            for each in self._calls:
                each.cancel()

        asyncio.run_coroutine_threadsafe(cancel(), self._loop)

    def close(self) -> None:
        self.finish(_cancel_other_tasks())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        super().close()


def _users_frames(raised: BaseException) -> Any:
    frames = raised.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("roost._worker"):
        frames = frames.tb_next
    return frames


def has_async_methods(kind: type) -> bool:
    return any(
        inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each)
        for each in (getattr(kind, name, None) for name in dir(kind))
    )


def runner_for(kind: type, calls_max: int) -> Runner:
    return OnEventLoop(calls_max) if has_async_methods(kind) else Runner(calls_max)
