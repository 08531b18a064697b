"""What an actor's constructor, hooks and methods can do."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from roost import _core, _options, actors
from roost._worker import incarnation
from roost.errors import InvalidRequest, SerializationFailed


class Promise(_core.this_actor.Promise):
    """An answer that an actor gives later: a method returns it, and keeps it.

    `set_result` takes a value, or a future whose outcome the callers are to get. If the promise is
    dropped before it is set, they get `TaskFailed`.
    """

    def set_result(self, result: object) -> None:
        """Answer the calls. A value that cannot be sent fails them, as a method's result would."""
        try:
            self._set_result(result)
        except SerializationFailed as refused:
            self._set_exception(refused)

    def set_exception(self, exception: BaseException | type[BaseException]) -> None:
        """Fail the calls, as if their method had raised that."""
        if isinstance(exception, type):
            exception = exception()
        if not isinstance(exception, BaseException):
            raise TypeError(f"set_exception needs an exception, not {exception!r}")
        self._set_exception(exception)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a promise stays in the actor that made it, and ends with that life")


class Cancellable:
    """A timer or a monitor. It ends with the actor's life, and not with this object."""

    def __init__(self, name: str) -> None:
        self._name = name

    def cancel(self) -> None:
        """No call of it starts after this."""
        _core.this_actor.cancel(self._name)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a timer or monitor ends with its actor's life; set it in __roost_start__")


def stop() -> None:
    """End this life normally, once the running call has been answered."""
    _core.this_actor.stop()


def checkpoint() -> None:
    """Take a checkpoint after the running call."""
    _core.this_actor.checkpoint()


def self() -> actors.Actor:
    """Give this actor's handle. If it keeps that, it lives until stopped or its client leaves."""
    return actors.handle_of(_core.own_handle(), incarnation.own_class)


def tell_after(
    delay: _options.Time, method: Callable[..., object], /, *args: Any, **kwargs: Any
) -> Cancellable:
    """Run `method(*args, **kwargs)` as a call after the delay: `tell_after(1, self.flush)`."""
    call = functools.partial(_checked(method), *args, **kwargs)
    return Cancellable(_core.this_actor.add_timer(call, _options.time("delay", delay), None))


def tell_every(
    period: _options.Time, method: Callable[..., object], /, *args: Any, **kwargs: Any
) -> Cancellable:
    """The same once in each period. A turn that comes while the last has not ended is left out."""
    call, seconds = (
        functools.partial(_checked(method), *args, **kwargs),
        _options.time("period", period),
    )
    return Cancellable(_core.this_actor.add_timer(call, seconds, seconds))


def monitor(other: actors.Actor, method: Callable[[actors.Death], object]) -> Cancellable:
    """Run `method(death)` as a call for each later death of that actor, or now if it has ended."""
    if not isinstance(other, actors.Actor):
        raise TypeError(f"monitor needs an actor's handle, not {other!r}")
    _checked(method)
    return Cancellable(
        _core.this_actor.add_monitor(
            lambda *death: method(actors.Death(*death)), other._roost_native
        )
    )


def _checked(method: Callable[..., object]) -> Callable[..., object]:
    from roost._values.generators import yields

    if not callable(method):
        raise TypeError(f"give the method itself, as in self.flush, and not {method!r}")
    if yields(method):
        raise InvalidRequest("nobody would read what this method yields, so it would never run")
    return method
