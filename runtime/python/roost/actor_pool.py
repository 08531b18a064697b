"""Equal actors that share the items of an input."""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from roost import _options, actors, errors
from roost._client.operations import count_slots
from roost._futures import open_clients
from roost._worker.incarnation import generators_of, methods_of
from roost.future import Future
from roost.ray_style import Remote
from roost.waiting import wait_now

if TYPE_CHECKING:
    from roost.client import Client

#: One call runs and one waits, so that an actor does not idle between two.
_CALLS_PER_MEMBER = 2
_WINDOW_PER_MEMBER = 8
_RESENDS_MAX = 3
_DEATHS = (
    errors.ActorDied,
    errors.GpuMemoryExceeded,
    errors.HostLost,
    errors.MemoryBudgetExceeded,
    errors.TimeLimitExceeded,
    errors.WorkerCrashed,
)


@dataclass(eq=False)
class _Member:
    actor: actors.Actor
    started: Future[Any]
    is_up: bool = False
    calls: list[Future[Any]] = field(default_factory=list)


@dataclass
class _Item:
    number: int
    args: tuple[Any, ...]
    resends: int = 0


class ActorPool:
    """Up to `size` actors of `cls(*args, **kwargs)`; by default, one for each slot.

    They start as items wait for them, and a dead one is replaced. Each has the options of `client`.
    """

    def __init__(
        self,
        cls: Callable[..., Any],
        /,
        *args: Any,
        size: int | None = None,
        client: Client | None = None,
        **kwargs: Any,
    ) -> None:
        client = client or open_clients.default_client()
        if isinstance(cls, Remote):
            client, cls = client.options(**cls._options), cls._target
        if not callable(cls):
            raise TypeError(f"a pool starts its own actors, so it needs their class, not {cls!r}")
        if named := {"name", "detached"} & client._given.keys():
            raise errors.InvalidRequest(
                f"a pool's actors end with it, so they take no {named.pop()}"
            )
        self.size = max(count_slots(client), 1) if size is None else _options.count("size", size, 1)
        self._cls = cls
        view = client.options(restart="temporary", retries=0)
        self._spawn = functools.partial(view.spawn, cls, *args, **kwargs)
        self._members: list[_Member] = []
        self._is_closed = False

    def map(
        self, method: str, /, *iterables: Iterable[Any], **kwargs: Any
    ) -> Iterator[Future[Any]]:
        """Call the method with each item, and give the finished futures in the input's order."""
        return self._start(method, iterables, kwargs, is_ordered=True)

    def map_unordered(
        self, method: str, /, *iterables: Iterable[Any], **kwargs: Any
    ) -> Iterator[Future[Any]]:
        """The same as `map`, in the order in which the calls finish."""
        return self._start(method, iterables, kwargs, is_ordered=False)

    def close(self) -> None:
        """Stop its actors."""
        self._is_closed = True
        while self._members:
            actors.Actor.stop(self._members.pop().actor)

    def __enter__(self) -> ActorPool:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<ActorPool: {len(self._members)} of {self.size} actors>"

    def _start(
        self,
        method: str,
        iterables: tuple[Iterable[Any], ...],
        kwargs: dict[str, Any],
        is_ordered: bool,
    ) -> Iterator[Future[Any]]:
        if not isinstance(method, str) or not iterables:
            raise TypeError("give a method's name and its items, as in pool.map('predict', rows)")
        if isinstance(self._cls, type) and (
            method not in methods_of(self._cls) or method in generators_of(self._cls)
        ):
            raise errors.InvalidRequest(
                f"{self._cls.__name__} has no method {method!r} that returns a value"
            )
        items = itertools.starmap(_Item, enumerate(zip(*iterables, strict=False)))
        return self._run(method, items, kwargs, is_ordered)

    def _run(
        self, method: str, items: Iterator[_Item], kwargs: dict[str, Any], is_ordered: bool
    ) -> Iterator[Future[Any]]:
        unsent: collections.deque[_Item] = collections.deque()
        sent: dict[Future[Any], _Item] = {}
        finished: dict[int, Future[Any]] = {}
        given = 0
        while True:
            if self._is_closed:
                raise errors.InvalidRequest("this pool is closed")
            for call in [each for each in sent if each.done()]:
                item = sent.pop(call)
                # These two do not say that the item was the cause.
                is_blameless = isinstance(_failure_of(call), errors.ActorDied | errors.HostLost)
                if is_blameless and item.resends < _RESENDS_MAX:
                    item.resends += 1
                    unsent.appendleft(item)
                else:
                    finished[item.number] = call
            self._drop_dead()
            while len(sent) + len(finished) < _WINDOW_PER_MEMBER * self.size or unsent:
                if not unsent and (item_next := next(items, None)):
                    unsent.append(item_next)
                if not unsent or (member := self._member_for(unsent[0])) is None:
                    break
                call = _call(member.actor, method, unsent[0].args, kwargs)
                member.calls.append(call)
                sent[call] = unsent.popleft()
            if (number := given if is_ordered else next(iter(finished), -1)) in finished:
                given += 1
                yield finished.pop(number)
            elif sent or unsent:
                self._await_news(sent)
            else:
                return

    def _await_news(self, sent: Iterable[Future[Any]]) -> None:
        starting = [each.started for each in self._members if not each.is_up]
        calls = [call for each in self._members for call in each.calls]
        wait_now([*sent, *starting, *calls], return_when="FIRST_COMPLETED")

    def _drop_dead(self) -> None:
        """Raise the error of a constructor, since any other member would meet it too."""
        for each in list(self._members):
            if not each.is_up and each.started.done():
                each.is_up = True
                if raised := each.started.exception():
                    self._members.remove(each)
                    if not (isinstance(raised, errors.Unschedulable) and self._members):
                        raise raised
                    self.size = len(self._members)
                    continue
            ended = [call for call in each.calls if call.done()]
            each.calls = [call for call in each.calls if call not in ended]
            if any(isinstance(_failure_of(call), _DEATHS) for call in ended):
                self._members.remove(each)

    def _member_for(self, item: _Item) -> _Member | None:
        """Give the least busy that has room. If none is idle, more start."""
        best = min((x for x in self._members if x.is_up), key=lambda x: len(x.calls), default=None)
        if best is None or best.calls:
            self._grow()
        # An item that is sent again does not wait behind another, which could kill its actor too.
        room = 1 if item.resends else _CALLS_PER_MEMBER
        return best if best is not None and len(best.calls) < room else None

    def _grow(self) -> None:
        """Start as many as are up, so that a short input does not start them all."""
        wanted = min(self.size, max(1, 2 * sum(each.is_up for each in self._members)))
        while len(self._members) < wanted:
            actor = self._spawn()
            self._members.append(_Member(actor, actors.future_of(actor)))


def _call(
    actor: actors.Actor, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Future[Any]:
    try:
        return getattr(actor, method)(*args, **kwargs)  # type: ignore[no-any-return]
    except errors.SerializationFailed as refused:  # The item's own fault, so it fails alone.
        return actor._roost_native.call(":raise", (refused,), {}, False)


def _failure_of(call: Future[Any]) -> BaseException | None:
    return None if call.status == "finished" else call.exception()
