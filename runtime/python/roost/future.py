"""The result of a task, or a scattered value."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Generator, Hashable
from types import TracebackType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from roost import _core, _options
from roost._futures import asynchrony
from roost._values import pickling

if TYPE_CHECKING:
    from roost.client import Client

T_co = TypeVar("T_co", covariant=True)


class Usage(NamedTuple):
    """What a task took. Time and memory are those of its last run."""

    attempts: int
    seconds: float
    peak_bytes: int


class Future(_core.Future[T_co]):
    """Stands for a value, also as an argument of a task. The value is freed with its last future.

    `result`, `exception`, `done`, `status` and `id` are inherited from the extension.
    """

    _key: Hashable = None
    _sharers = 0  #: How many later submissions of its key were given this object.

    @property
    def key(self) -> Any:
        return f"{self._label}-{self.id}" if self._key is None else self._key

    @property
    def client(self) -> Client:
        from roost._futures import open_clients

        return open_clients.client_of(self._client_id)

    def cancel(self, reason: str | None = None, msg: str | None = None) -> None:
        """End the task, killing it if it runs. Tasks that wait for it are cancelled too."""
        self._cancel()

    def release(self) -> None:
        """Free the value, once each submitter of the same key has released it. The task runs on."""
        if self._sharers:
            self._sharers -= 1
        else:
            super().release()

    def cancelled(self) -> bool:
        return self.status == "cancelled"

    def traceback(self, timeout: float | None = None) -> TracebackType | None:
        """Wait, and give the frames in which the task raised, if it did."""
        raised = _core.Future.exception(self, timeout)
        return None if raised is None else raised.__traceback__

    def usage(self) -> Usage:
        """Wait, and give what the task took."""
        return Usage(*self._usage())

    def add_done_callback(self, fn: Callable[[Future[T_co]], object]) -> None:
        """Call `fn(future)` on a thread of Roost's once the future is done, or cancelled."""
        from roost._futures import callbacks

        callbacks.add(self, fn)

    @property
    def type(self) -> builtins.type | None:
        """The class of its value, or None while it has none. A task looks at a large value."""
        if self.status != "finished":
            return None
        source = self.client._root._call(type, (self,), {}, 1) if self._is_stored() else None
        return _core.Future.result(source) if source else type(_core.Future.result(self))

    def retry(self) -> Any:
        """Run a failed task again, with its failed inputs and the tasks that failed with it."""
        return self.client.retry(self)

    def __await__(self) -> Generator[Any, None, T_co]:
        yield from asynchrony.until_done(self).__await__()
        with asynchrony.blocking():
            return self.result()

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.future_or_value, (pickling.attach(self, "a future"), self.key)

    def __copy__(self) -> Future[T_co]:
        return self

    def __deepcopy__(self, memo: object) -> Future[T_co]:
        return self

    def __dask_tokenize__(self) -> str:
        return self.id

    def __repr__(self) -> str:
        return f"<Future: {self.status}, key: {self.key}>"

    def _repr_html_(self) -> str:
        from roost import _display

        return _display.future_html(self)


class AsyncFuture(Future[T_co]):
    """A future of an asynchronous client. On an event loop, what would block gives an awaitable."""

    def result(self, timeout: float | None = None) -> Any:
        return self._after_wait(super().result, timeout)

    def exception(self, timeout: float | None = None) -> Any:
        return self._after_wait(super().exception, timeout)

    def traceback(self, timeout: float | None = None) -> Any:
        return self._after_wait(super().traceback, timeout)

    def cancel(self, reason: str | None = None, msg: str | None = None) -> Any:
        super().cancel()
        return asynchrony.Done(None) if asynchrony.is_on_event_loop() else None

    def _after_wait(self, method: Callable[[float | None], Any], timeout: float | None) -> Any:
        async def awaiting() -> Any:
            if not await asynchrony.until_done(self, _options.timeout(timeout)):
                self._timed_out(timeout)
            return method(None)

        return awaiting() if asynchrony.is_on_event_loop() else method(timeout)


def made_awaitable(value: Any) -> Any:
    """Turn the futures in a value into those of an asynchronous client, and give the value."""
    for each in pickling.nested_futures(value):
        if type(each) is Future:
            each.__class__ = AsyncFuture
    return value
