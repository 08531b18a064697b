"""The generators that an actor's methods have started, and that callers read item by item."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any

from roost._values.generators import stepped
from roost.errors import DataLost

#: A caller that dies closes nothing, so past this many the one read longest ago is closed.
_OPEN_MAX = 1024


class OpenGenerators:
    def __init__(self, instance: object, finish: Callable[[Awaitable[Any]], Any]) -> None:
        self._finish = finish
        self._instance = instance
        self._by_name: dict[str, Generator[Any, None, Any]] = {}

    def open(self, name: str, method: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call the method, and give its first item."""
        if len(self._by_name) >= _OPEN_MAX:
            self.close(next(iter(self._by_name)))
        items = getattr(self._instance, method)(*args, **kwargs)
        is_async = isinstance(items, AsyncGenerator)
        self._by_name[name] = stepped(items, self._finish) if is_async else items
        return self.next(name)

    def next(self, name: str) -> Any:
        """Give the next item, or raise StopIteration."""
        generator = self._by_name.pop(name, None)
        if generator is None:
            raise _lost()
        try:
            item = next(generator)
        except StopIteration:
            raise StopIteration from None  # Without the returned value, which may not pickle.
        self._by_name[name] = generator
        return item

    def close(self, name: str) -> None:
        if (generator := self._by_name.pop(name, None)) is not None:
            generator.close()


def _lost() -> DataLost:
    return DataLost(
        "the generator of this stream is gone: its actor has restarted, or has more than "
        f"{_OPEN_MAX} streams open; call the method again"
    )
