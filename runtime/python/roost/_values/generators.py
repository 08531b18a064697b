"""Functions that yield, with or without `async`."""

from __future__ import annotations

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any


def yields(function: object) -> bool:
    """Whether calling it gives a generator. Of a decorated one, only the wrapper is looked at."""
    if not callable(function) or isinstance(function, type):
        return False
    return any(
        inspect.isgeneratorfunction(each) or inspect.isasyncgenfunction(each)
        for each in (function, type(function).__call__)
    )


def stepped(
    items: AsyncGenerator[Any, None], finish: Callable[[Awaitable[Any]], Any]
) -> Generator[Any, None, None]:
    """Run an asynchronous generator, with a function that waits for each of its steps."""
    try:
        while True:
            yield finish(anext(items))
    except StopAsyncIteration:
        return
    finally:
        finish(items.aclose())


def synchronous(items: AsyncGenerator[Any, None]) -> Generator[Any, None, None]:
    """Run an asynchronous generator on an event loop of its own, which rests between items."""
    import asyncio

    loop = asyncio.new_event_loop()
    try:
        yield from stepped(items, loop.run_until_complete)
    finally:
        loop.close()
