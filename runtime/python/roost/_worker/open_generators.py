"""The generators that an actor's methods have started, and that callers read item by item."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any

from roost._values.generators import stepped
from roost.errors import DataLost

#: A caller that dies closes nothing, so past this many the one read longest ago is closed.
_OPEN_MAX = 1024


class OpenGenerators:
    """With `on_loop`, plain generators too take their steps on the event loop of `finish`."""

    def __init__(
        self, instance: object, finish: Callable[[Awaitable[Any]], Any], on_loop: bool
    ) -> None:
        self._on_loop = on_loop
        #: Those that are taking a step. Where calls overlap, `close` can come meanwhile.
        self._running: set[str] = set()
        self._finish = finish
        self._instance = instance
        self._by_name: dict[str, Generator[Any, None, Any]] = {}

    def open(self, name: str, method: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call the method, and give its first item."""
        if len(self._by_name) >= _OPEN_MAX:
            self.close(next(iter(self._by_name)))
        items = getattr(self._instance, method)(*args, **kwargs)
        if self._on_loop and not isinstance(items, AsyncGenerator):
            items = _made_async(items)
        is_async = isinstance(items, AsyncGenerator)
        self._by_name[name] = stepped(items, self._finish) if is_async else items
        return self.next(name)

    def next(self, name: str) -> Any:
        """Give the next item, or raise StopIteration."""
        generator = self._by_name.pop(name, None)
        if generator is None:
            raise _lost()
        self._running.add(name)
        try:
            item = next(generator)
        except StopIteration:
            raise StopIteration from None  # Without the returned value, which may not pickle.
        finally:
            is_wanted = name in self._running
            self._running.discard(name)
        self._by_name[name] = generator
        if not is_wanted:
            self.close(name)
        return item

    def close(self, name: str) -> None:
        self._running.discard(name)
        if (generator := self._by_name.pop(name, None)) is not None:
            generator.close()


async def _made_async(items: Generator[Any, None, Any]) -> AsyncGenerator[Any, None]:
    with contextlib.closing(items):
        for each in items:
            yield each


def _lost() -> DataLost:
    return DataLost(
        "the generator of this stream is gone: its actor has restarted, or has more than "
        f"{_OPEN_MAX} streams open; call the method again"
    )
