"""Finds the futures inside Dask's collections and inside the steps of their graphs."""

from __future__ import annotations

from typing import Any

from dask._task_spec import DataNode, Task

from roost import _core


def futures_in(value: object) -> list[Any]:
    found, pending, seen = [], [value], set()
    while pending:
        item = pending.pop()
        if isinstance(item, _core.Future):
            found.append(item)
        elif isinstance(item, Task):
            pending += [*item.args, *item.kwargs.values()]
        elif isinstance(item, DataNode):
            pending.append(item.value)
        elif isinstance(item, list | tuple | set | frozenset | dict) and id(item) not in seen:
            seen.add(id(item))
            pending += item.values() if isinstance(item, dict) else item
    return found


def with_futures_for_collections(items: list[Any]) -> list[Any]:
    """Replace each collection, such as a persisted one, by the futures that it is built on."""
    return [
        futures_in(list(item.__dask_graph__().values()))
        if hasattr(item, "__dask_graph__") and not isinstance(item, type)
        else item
        for item in items
    ]
