"""What a generator yields on a worker, as futures in its caller."""

from __future__ import annotations

import collections
import contextlib
import os
import weakref
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from roost import _core, _options, errors
from roost.future import Future

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

_CALLS_AHEAD_MAX = 64
_SLICE_SECONDS = 0.5


class _Source(Protocol):
    @property
    def id(self) -> str: ...
    def next(self, timeout: float | None) -> Future[Any] | None: ...
    def cancel(self) -> None: ...


class Stream(Generic[T]):
    """Gives a future for each item, in order, as soon as it has been yielded.

    If the generator fails, its error is raised after the items that came before. Dropping the
    stream cancels it.
    """

    def __init__(self, source: _Source) -> None:
        self._source = source
        self._reading: asyncio.Future[list[Future[T] | None]] | None = None

    @property
    def id(self) -> str:
        """That of its task or actor, which `Client.explain` takes."""
        return self._source.id

    def __iter__(self) -> Stream[T]:
        return self

    def __next__(self) -> Future[T]:
        return self.next()

    def next(self, timeout: _options.Time | None = None) -> Future[T]:
        """Wait for the next item. A timeout raises `WaitTimedOut`, and loses nothing."""
        item = self._source.next(_options.timeout(timeout))
        if item is None:
            raise StopIteration
        return item

    def __aiter__(self) -> Stream[T]:
        return self

    async def __anext__(self) -> Future[T]:
        import asyncio

        while True:
            # If this call is cancelled, as by a timeout, the next one gets what the thread reads.
            if self._reading is None:
                self._reading = asyncio.ensure_future(asyncio.to_thread(self._next_briefly))
            await asyncio.wait([self._reading])
            reading, self._reading = self._reading, None
            if found := reading.result():
                break
        if found[0] is None:
            raise StopAsyncIteration
        return found[0]

    def _next_briefly(self) -> list[Future[T] | None]:
        """Give what `next` gives, or nothing: an event loop that ends waits for its threads."""
        try:
            return [self._source.next(_SLICE_SECONDS)]
        except errors.WaitTimedOut:
            return []

    def cancel(self) -> None:
        """Stop the generator. Futures that the stream has given keep their values."""
        self._source.cancel()

    def __enter__(self) -> Stream[T]:
        return self

    def __exit__(self, *raised: object) -> None:
        self.cancel()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(
            "a stream has one reader; send the futures that it gives, or a list of them"
        )

    def __repr__(self) -> str:
        return f"<Stream: {self.id}>"


def _close(actor: _core.Actor, name: str) -> None:
    with contextlib.suppress(errors.Error):  # Its client or its actor has ended.
        actor.call(":close", (name,), {}, True)


class MethodCalls:
    """Reads a generator that lives in an actor, with a call for each item.

    So the actor is never blocked by its reader, and takes other calls between two items.
    """

    def __init__(
        self, actor: _core.Actor, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self.id = actor.id
        # A call that was repeated after the actor's death could only hide that error.
        self._actor = actor.retrying(0)
        self._name = os.urandom(16).hex()
        self._method = method
        self._largest_bytes = 0
        self._calls = collections.deque(
            [self._actor.call(f"{method}:open", (self._name, method, *args), kwargs, False)]
        )
        self._overlaps = self._actor.call(":overlaps", (), {}, False)
        self._close = weakref.finalize(self, _close, self._actor, self._name)
        self._close.atexit = False

    def next(self, timeout: float | None) -> Future[Any] | None:
        if not self._close.alive:
            raise errors.Cancelled("its stream was cancelled")
        if not self._calls:
            return None
        item = self._calls[0]
        raised = item.exception(timeout)
        if not self._close.alive:  # By another thread, meanwhile.
            raise errors.Cancelled("its stream was cancelled")
        if isinstance(raised, StopIteration):
            self._calls.clear()
            return None
        if raised is not None:
            raise raised
        self._calls.popleft()
        self._largest_bytes = max(self._largest_bytes, item._bytes(), 1)
        ahead = min(max(_core.unread_bytes_max // self._largest_bytes, 1), _CALLS_AHEAD_MAX)
        # Calls that overlap would step the generator side by side, and could fill the actor.
        if self._overlaps.status != "finished" or _core.Future.result(self._overlaps):
            ahead = 1
        # Two new calls at most, so that the sizes of early items are known before many are made.
        for _ in range(min(ahead - len(self._calls), 2)):
            self._calls.append(self._actor.call(f"{self._method}:next", (self._name,), {}, False))
        return item

    def cancel(self) -> None:
        self._close()
        self._calls = collections.deque()
