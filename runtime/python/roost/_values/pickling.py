"""Pickles a value so that its large buffers, futures and actors are sent outside the pickle.

The extension calls `pack` and `unpack` for each value that it cannot encode itself.
"""

from __future__ import annotations

import pickle
from types import FunctionType

from roost import _core
from roost._values.handles import current as _current

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    #: The pickle, its buffers, and its futures and actors, and whether it is of `Pieces`. Or just
    #: the pickle, if it has none of those.
    Packed = bytes | tuple[bytes, list[memoryview], list[Any], bool]

_IN_BAND_BYTES_MAX = 4096
_SEARCH_DEPTH_MAX = 8


class Pieces(tuple):  # type: ignore[type-arg]
    """Values that their reader uses up together, so that even their small buffers are mapped.

    Elsewhere those are copied, or keeping one would keep the whole object in the store.
    """

    __slots__ = ()


def attach(handle: object, what: str) -> int:
    """For `__reduce__`: list a future or an actor to send with the pickle, and give its index."""
    if _current.writing is None:
        raise TypeError(f"{what} can be sent by Roost, but not pickled in any other way")
    _current.writing.append(handle)
    return len(_current.writing) - 1


def attached(index: int) -> Any:
    """While unpickling: give the future or actor that `attach` listed at this index."""
    if _current.reading is None:
        raise TypeError("only Roost can read a pickle that holds its futures or actors")
    return _current.reading[index]


def nested_futures(value: object) -> Iterator[Any]:
    """Give the futures in a value, looking only into lists, tuples, sets and dicts."""
    seen: set[int] = set()
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, _core.Future):
            yield item
        elif isinstance(item, (list, tuple, set, frozenset, dict)) and id(item) not in seen:
            seen.add(id(item))
            pending.extend(reversed([*item.values(), *item] if isinstance(item, dict) else [*item]))


def _dump(value: object, is_result: bool = False) -> tuple[bytes, list[memoryview], list[Any]]:
    from roost._values import pickler

    buffers: list[memoryview] = []

    def stays_in_band(buffer: pickle.PickleBuffer) -> bool:
        view = buffer.raw()
        if view.nbytes > _IN_BAND_BYTES_MAX:
            buffers.append(view)
        return view.nbytes <= _IN_BAND_BYTES_MAX

    outer, handles = _current.writing, list[object]()
    _current.writing = handles
    try:
        return pickler.dumps(value, stays_in_band, is_result), buffers, handles
    finally:
        _current.writing = outer


def pack(value: object, resolves_futures: bool, where: str) -> Packed:
    """Pickle a value, or raise `SerializationFailed`, whose message calls the value `where`.

    With `resolves_futures`, each of its `nested_futures` is listed in a tuple of one, which tells
    the extension that the task gets the result in place of the future.
    """
    try:
        pickled, buffers, handles = _dump(value, where == "the result")
    except MemoryError:
        raise
    except Exception as fault:
        raise _refusal(value, where, fault) from fault
    if not buffers and not handles:
        return pickled
    if resolves_futures and handles:
        inputs = {id(each) for each in nested_futures(value)}
        handles = [(each,) if id(each) in inputs else each for each in handles]
    return pickled, buffers, handles, type(value) is Pieces


def unpack(pickled: memoryview, buffers: list[Any], handles: list[Any]) -> Any:
    outer = _current.reading
    _current.reading = handles
    try:
        return pickle.loads(pickled, buffers=buffers)
    except Exception as fault:
        from roost._values.library_versions import raise_if_they_differ

        raise_if_they_differ(pickled, fault)
        raise
    finally:
        _current.reading = outer


def future_or_value(index: int, key: object) -> Any:
    """Unpickle a future: give the future itself, or its result if it was a task's argument."""
    found = attached(index)
    if isinstance(found, _core.Future) and "_key" not in vars(found):
        vars(found)["_key"] = key
    return found


def _parts(value: Any, where: str) -> Iterator[tuple[str, object]]:
    """Give the items, variables or attributes of a value, each with a name for error messages."""
    if where == "arguments":
        yield from ((f"argument {index + 1}", item) for index, item in enumerate(value))
    elif where == "keywords":
        yield from ((f"the argument {name!r}", item) for name, item in value.items())
    elif isinstance(value, dict):
        yield from ((f"{where}[{key!r}]", item) for key, item in value.items())
    elif isinstance(value, (list, tuple)):
        yield from ((f"{where}[{index}]", item) for index, item in enumerate(value))
    elif isinstance(value, FunctionType):
        from roost._values.functions import variables_of

        yield from ((f"{where}'s variable {name}", item) for name, item in variables_of(value))
    else:
        attributes = getattr(value, "__dict__", {})
        yield from ((f"{where}.{name}", item) for name, item in attributes.items())


def _fails_with(fault: Exception, value: object) -> bool:
    try:
        _dump(value)
    except Exception as own:
        return str(own) == str(fault)
    return False


def _refusal(value: object, where: str, fault: Exception) -> BaseException:
    """Make the error for a value that cannot be pickled, naming the innermost part at fault."""
    path = {id(value)}
    for _ in range(_SEARCH_DEPTH_MAX):
        parts = (each for each in _parts(value, where) if id(each[1]) not in path)
        culprit = next((each for each in parts if _fails_with(fault, each[1])), None)
        if culprit is None:
            break
        where, value = culprit
        path.add(id(value))
    kind = f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")
    why = f"it is a {kind}, which cannot be pickled ({type(fault).__name__}: {fault})"
    if kind == "generator" and where == "the result":
        why += "; for a stream, a method needs `yield` in its own body, outside any decorator"
    return _core.serialization_failed(where, why)
