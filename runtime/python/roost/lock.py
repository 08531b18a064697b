"""Locks and semaphores that hold across a whole cluster.

Each is released when the task that holds it ends, or the actor or client that holds it dies. None
is reentrant, and waiters are served in the order of asking.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from roost import _core, _options
from roost._futures import asynchrony
from roost._futures.named import Named, key_of
from roost.errors import InvalidRequest

if TYPE_CHECKING:
    from roost.client import Client
    from roost.future import Future

L = TypeVar("L", bound="_Claimed")

#: A waiting task may lend its slot to another task, but that one might wait for the same lock, in
#: yet another process. So it lends only once the lock has been held this long, times the waiters.
_PATIENCE_SECONDS = 0.1


class _Status(NamedTuple):
    claims: int
    holders: int
    capacity: int
    held_seconds: float


class _Hold(NamedTuple):
    task: str | None
    client: Client
    claim: Future[None]


#: What this process holds, by connection and names. Only of a semaphore can it hold several.
_held: dict[tuple[Any, ...], list[_Hold]] = {}
_changing = threading.RLock()
os.register_at_fork(after_in_child=_held.clear)
os.register_at_fork(after_in_child=_changing._at_fork_reinit)  # type: ignore[attr-defined]


class _Entered(threading.local):
    """What this thread's `with` blocks hold, the innermost last."""

    def __init__(self) -> None:
        self.holds: list[_Hold] = []


_entered = _Entered()


class _NotHeldError(InvalidRequest, RuntimeError):
    """Dask and `threading` raise a RuntimeError for this."""


def _running_task() -> str | None:
    """Give the id of the task that this process is running, if it is a worker."""
    return _core.this_task()[0] if _core.in_worker() else None


def release_held_by(client: Client) -> None:
    """Release a closing client's locks. Its connection may stay open, and so would keep them."""
    for holds in list(_held.values()):
        for hold in [each for each in holds if each.client is client]:
            holds.remove(hold)
            hold.claim.release()


class _Claimed(Named):
    _lends_slot = True
    _capacity = 1

    def _keys(self) -> list[str]:
        return [key_of(self.name)]

    def _status(self, key: str | None = None) -> _Status:
        return _Status(*_core.lock_status(self.client._connection, key or self._keys()[0]))

    def _acquire(self, limit: float | None, needed: int = 0) -> asynchrony.Steps[_Hold | None]:
        client, keys = self.client._root, self._keys()
        claim = _core.claim_lock(
            client._connection, keys, self._capacity, needed, limit is not None
        )
        try:
            if not (yield asynchrony.Wait(claim, limit, lambda: self._await_turn(claim, limit))):
                self._status()  # A free lock is granted ahead of this answer, whatever the limit.
                if not claim.done():
                    claim.release()
                    return None
            claim.result()
        except BaseException:
            claim.release()
            raise
        hold = _Hold(_running_task(), client, claim)
        with _changing:
            # The scheduler has released what earlier tasks held.
            for key, holds in list(_held.items()):
                if not holds or holds[0].task != hold.task:
                    del _held[key]
            _held.setdefault((client._link.id, *keys), []).append(hold)
        return hold

    def _acquired(self, limit: float | None, needed: int = 0) -> asynchrony.Steps[bool]:
        return (yield from self._acquire(limit, needed)) is not None

    def _await_turn(self, claim: Future[None], limit: float | None) -> bool:
        """Block until the claim is granted, and give False if `limit` seconds pass first."""
        if not _core.in_worker():
            return claim._wait(limit)
        end = time.monotonic() + (float("inf") if limit is None else limit)
        watcher = _core.Watcher()
        watcher.add(claim)
        pause = _PATIENCE_SECONDS
        while not watcher.take(
            min(pause, end - time.monotonic()), lends_slot=False, waits_again=limit is None
        ):
            left = end - time.monotonic()
            if left <= 0:
                return False
            status = max(map(self._status, self._keys()))
            waiters = (status.claims - status.holders) / self._capacity
            patience = _PATIENCE_SECONDS * waiters - status.held_seconds
            if self._lends_slot and patience <= 0:
                return claim._wait(None if limit is None else left)
            pause = max(patience, _PATIENCE_SECONDS) if self._lends_slot else left
        return True

    def _release(self, hold: _Hold | None = None) -> None:
        key = (self.client._link.id, *self._keys())
        with _changing:
            holds = _held.get(key, [])
            hold = hold if hold in holds else holds[-1] if holds else None
            if hold is None or hold.task != _running_task():
                kind = type(self).__name__.lower()
                raise _NotHeldError(
                    f"the {kind} {self.name!r} cannot be released: it is not held here"
                )
            holds.remove(hold)
            if not holds:
                del _held[key]
        hold.claim.release()
        self._status()  # Wait until the scheduler has freed it.

    def __enter__(self: L) -> L:
        hold = asynchrony.run_blocking(self._acquire(None))
        assert hold is not None
        # No other thread will release it, so a wait inside the block can be part of a deadlock.
        _core.bind_lock(hold.claim)
        _entered.holds.append(hold)
        return self

    def __exit__(self, *raised: object) -> None:
        self._release(_entered.holds.pop() if _entered.holds else None)

    async def __aenter__(self: L) -> L:
        await asynchrony.run_awaiting(self._acquire(None))
        return self

    async def __aexit__(self, *raised: object) -> None:
        self._release()


def _limit_of(blocking: bool, timeout: _options.Time | None) -> float | None:
    if not blocking and timeout is not None:
        raise InvalidRequest("a lock's acquire takes a timeout only with blocking=True")
    return _options.timeout(timeout) if blocking else 0.0


class Lock(_Claimed):
    """Lets one task, actor or client of a cluster at a time do something."""

    def acquire(self, blocking: bool = True, timeout: _options.Time | None = None) -> Any:
        """Wait for the lock. Give False if `timeout` passes first."""
        return self._run(self._acquired(_limit_of(blocking, timeout)))

    def release(self) -> Any:
        """Let the next waiter have it."""
        self._release()
        return self._given(None)

    def locked(self) -> Any:
        """Say whether anybody in the cluster holds it."""
        return self._given(self._status().holders > 0)


class Semaphore(_Claimed):
    """Lets up to `max_leases` tasks, actors or clients of a cluster at a time do something."""

    def __init__(
        self, max_leases: int = 1, name: Hashable = None, client: Client | None = None
    ) -> None:
        super().__init__(name, client)
        self.max_leases = self._capacity = _options.count("max_leases", max_leases, 1)

    def acquire(self, timeout: _options.Time | None = None) -> Any:
        """Wait for a lease. Give False if `timeout` passes first."""
        return self._run(self._acquired(_options.timeout(timeout)))

    def release(self) -> Any:
        """Give back one of the leases that this task, actor or client holds."""
        self._release()
        return self._given(True)

    def get_value(self) -> Any:
        """Give the number of leases that are held."""
        return self._given(self._status().holders)

    def close(self) -> Any:
        """Do nothing: a semaphore that nobody holds takes no room."""
        return self._given(None)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.max_leases, self.name)


class MultiLock(_Claimed):
    """Takes several locks in one step, so that no two takers can wait for each other."""

    def __init__(self, names: Iterable[Hashable] = (), client: Client | None = None) -> None:
        if isinstance(names, str):
            raise TypeError(f"a MultiLock takes a list of names, as in [{names!r}]")
        self.lock_names = list(names)
        if not self.lock_names:
            raise InvalidRequest("a MultiLock needs the name of at least one lock")
        super().__init__(tuple(self.lock_names), client)

    def _keys(self) -> list[str]:
        return list(dict.fromkeys(map(key_of, self.lock_names)))

    def acquire(
        self,
        blocking: bool = True,
        timeout: _options.Time | None = None,
        num_locks: int | None = None,
    ) -> Any:
        """Wait for all the locks, or any `num_locks` of them. Give False after the `timeout`."""
        needed = 0 if num_locks is None else _options.count("num_locks", num_locks, 1)
        if needed > len(self._keys()):
            raise InvalidRequest(f"num_locks is {needed}, and there are {len(self._keys())} locks")
        return self._run(self._acquired(_limit_of(blocking, timeout), needed))

    def release(self) -> Any:
        self._release()
        return self._given(None)

    def locked(self) -> bool:
        """Say whether this task, actor or client holds it."""
        holds = _held.get((self.client._link.id, *self._keys()), [])
        return any(each.task == _running_task() for each in holds)
