"""Queues, events and variables that a whole cluster shares.

The scheduler holds their values, which therefore outlast their senders. A value may be a future.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from roost import _core, _options, errors
from roost._futures import asynchrony
from roost._futures.named import Named, key_of
from roost._values.pickling import nested_futures
from roost.future import Future, made_awaitable

if TYPE_CHECKING:
    from roost.client import Client

Action = _core.QueueAction
_NOTHING = object()


class _Queued(Named):
    """To the scheduler, each of these is a queue."""

    _kind: str

    def _request(self, action: Action, item: Future[Any] | None = None, count: int = 0) -> Any:
        return _core.ask_queue(
            self.client._connection, self._kind, key_of(self.name), action, item, count
        )

    def _ask(
        self,
        action: Action,
        value: object = _NOTHING,
        count: int = 0,
        timeout: _options.Time | None = None,
    ) -> asynchrony.Steps[Any]:
        limit, client, item = _options.timeout(timeout), self.client, None
        if value is not _NOTHING:
            link = client._link
            link.has_lasting_work = True
            item = link.connection.put(value, self._kind, kept=False)
            if item._is_stored():  # Until a nanny has it, it would go with this client.
                yield lambda: link.connection.who_has(item, None)
        request = self._request(action, item, count)
        try:
            if not (yield asynchrony.Wait(request, limit)):
                _core.withdraw(request, False)  # It may have been served meanwhile.
                yield asynchrony.Wait(request)
            answer = request.result()
            if action is Action.TAKE_LIST:
                answer = yield lambda: _core.gather(tuple(answer))
        except errors.WaitTimedOut as late:
            raise errors.WaitTimedOut(
                f"after {limit:g}s, {late.reason}", waited_seconds=limit, reason=late.reason
            ) from None
        except Exception:
            raise
        except BaseException:  # Ctrl-C, or a cancelled coroutine: nobody has seen the item.
            _core.withdraw(request, True)
            raise
        finally:
            request.release()
        if not all(each.done() for each in nested_futures(answer)):
            _core.lock_status(client._connection, "")  # Behind the news of those that have ended.
        return made_awaitable(answer) if client._root._is_asynchronous else answer

    def _do(self, action: Action, value: object = _NOTHING, **terms: Any) -> asynchrony.Steps[None]:
        yield from self._ask(action, value, **terms)


class Queue(_Queued):
    """Passes values among a cluster's tasks, actors and clients, the oldest first.

    With `maxsize`, `put` waits while the queue of this name has so many.
    """

    _kind = "queue"

    def __init__(
        self, name: Hashable = None, client: Client | None = None, maxsize: int = 0
    ) -> None:
        super().__init__(name, client)
        self.maxsize = _options.count("maxsize", maxsize)
        if maxsize:
            self._request(Action.LIMIT, count=self.maxsize).result()

    def put(self, value: object, timeout: _options.Time | None = None) -> Any:
        """Past the timeout it raises `WaitTimedOut`, and the value is not in the queue."""
        return self._run(self._do(Action.APPEND, value, timeout=timeout))

    def get(self, timeout: _options.Time | None = None, batch: bool | int = False) -> Any:
        """Wait for the oldest value, and take it. Past the timeout it raises `WaitTimedOut`.

        With `batch=True` it takes a list of all that are there, and with a number one of so many.
        """
        if not batch:
            return self._run(self._ask(Action.TAKE, timeout=timeout))
        count = 0 if batch is True else _options.count("batch", batch, 1)
        return self._run(self._ask(Action.TAKE_LIST, count=count, timeout=timeout))

    def qsize(self) -> Any:
        return self._run(self._ask(Action.SIZE))

    def close(self) -> None:
        """Do nothing: its values stay for others to take, and an empty queue takes no room."""


class Event(_Queued):
    """A flag for which a cluster's tasks, actors and clients can wait."""

    _kind = "event"

    def set(self) -> Any:
        return self._run(self._do(Action.CREATE, True))

    def clear(self) -> Any:
        return self._run(self._do(Action.CLEAR))

    def is_set(self) -> Any:
        return self._run(self._is_set())

    def wait(self, timeout: _options.Time | None = None) -> Any:
        """Wait until it is set. Give False if the timeout passes first."""
        return self._run(self._wait(timeout))

    def _is_set(self) -> asynchrony.Steps[bool]:
        return bool((yield from self._ask(Action.SIZE)))

    def _wait(self, timeout: _options.Time | None) -> asynchrony.Steps[bool]:
        try:
            return bool((yield from self._ask(Action.READ, timeout=timeout)))
        except errors.WaitTimedOut:
            return False


class Variable(_Queued):
    """One value that a cluster's tasks, actors and clients can set and read."""

    _kind = "variable"

    def set(self, value: object, timeout: object = None) -> Any:
        return self._run(self._do(Action.REPLACE, value))

    def get(self, timeout: _options.Time | None = None) -> Any:
        """Wait until it has a value. Past the timeout it raises `WaitTimedOut`."""
        return self._run(self._ask(Action.READ, timeout=timeout))

    def delete(self) -> Any:
        asynchrony.run_blocking(self._do(Action.CLEAR))
        return self._given(None)
