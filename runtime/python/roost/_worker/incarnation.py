"""One life of an actor, as the extension runs it."""

from __future__ import annotations

import gc
from types import CoroutineType

from roost._template import stale_imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any

    from roost._core.this_actor import OverlappingCall
    from roost._worker.call_runners import Runner
    from roost._worker.open_generators import OpenGenerators

#: The class of this worker's actor. While the actor is constructed, it may be a function instead.
own_class: Any = None


def methods_of(kind: type) -> frozenset[str]:
    return frozenset(name for name in dir(kind) if callable(getattr(kind, name, None)))


def generators_of(kind: type) -> frozenset[str]:
    """Give the names of the methods that yield."""
    from roost._values.generators import yields

    return frozenset(name for name in dir(kind) if yields(getattr(kind, name, None)))


def check_hooks(kind: Any) -> None:
    """Refuse an actor that has one half of the pair of checkpoint hooks."""
    has = [name for name in ("__roost_save__", "__roost_restore__") if hasattr(kind, name)]
    if len(has) == 1:
        from roost.errors import InvalidRequest

        raise InvalidRequest(
            f"{kind.__name__} has only {has[0]}, and would lose its state; it needs both "
            "__roost_save__(self) and __roost_restore__(self, state)"
        )


def _raise(exception: BaseException) -> None:
    raise exception


class Incarnation:
    """Wraps an actor's object for the extension. Names with a colon are Roost's."""

    def __init__(self, kind: Any) -> None:
        global own_class  # noqa: PLW0603
        own_class = kind
        self._instance: Any = None
        self._generators: OpenGenerators | None = None
        self._runner: Runner | None = None
        self._overlaps = False
        self.has_checkpoints = False

    def adopt(self, instance: Any) -> None:
        global own_class  # noqa: PLW0603
        own_class = type(instance)
        check_hooks(own_class)
        stale_imports.has_state = True
        self._instance = instance
        self.has_checkpoints = hasattr(instance, "__roost_save__")

    def method(self, name: str) -> Callable[..., Any]:
        if ":" not in name:
            return getattr(self._instance, name)  # type: ignore[no-any-return]
        if name == ":echo":
            return lambda value: value
        if name == ":raise":
            return _raise
        if name == ":overlaps":
            return lambda: self._overlaps
        if name == ":attribute":
            return lambda attribute: getattr(self._instance, attribute)
        if name == ":describe":
            return lambda: (own_class.__name__, methods_of(own_class), generators_of(own_class))
        from roost._worker.open_generators import OpenGenerators

        if self._generators is None:
            on_loop = self._runner is not None and self._runner.needs_event_loop
            self._generators = OpenGenerators(self._instance, self.finish, on_loop)
        return getattr(self._generators, name.rpartition(":")[2])  # type: ignore[no-any-return]

    def save(self) -> Any:
        return self._instance.__roost_save__()

    def restore(self, state: Any) -> None:
        self._instance.__roost_restore__(state)

    def begin(self) -> None:
        self._run_hook("__roost_start__")

    def terminate(self) -> None:
        self._run_hook("__roost_terminate__")

    def finish(self, awaitable: Awaitable[Any]) -> Any:
        """Wait for a coroutine, on the event loop that all of this actor's share."""
        if self._runner is None:
            from roost._worker.call_runners import OneAtATime

            self._runner = OneAtATime()
        return self._runner.finish(awaitable)

    def overlap(self, calls_max: int) -> None:
        from roost._worker.call_runners import runner_for

        self._runner = runner_for(own_class, calls_max)
        self._overlaps = True

    def start(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any] | None,
        call: OverlappingCall,
    ) -> None:
        assert self._runner is not None
        # A step of a generator waits for its coroutine, which it could not do on the event loop.
        blocks = self._generators is not None and (
            getattr(function, "__self__", None) is self._generators
        )
        self._runner.start(lambda: function(*args, **kwargs or {}), call, blocks)

    def interrupt(self) -> None:
        if self._runner is not None:
            self._runner.interrupt()

    def collect_garbage(self) -> None:
        gc.collect()

    def close(self) -> None:
        """Drop the object, so that its finalizer runs and its files are closed."""
        self._generators = None
        if self._runner is not None:
            self._runner.close()
        self._runner = self._instance = None
        gc.collect()

    def _run_hook(self, name: str) -> None:
        hook = getattr(type(self._instance), name, None)
        if hook is None:
            return
        if self._runner is not None:
            self._runner.call(lambda: hook(self._instance))
        elif isinstance(result := hook(self._instance), CoroutineType):
            self.finish(result)
