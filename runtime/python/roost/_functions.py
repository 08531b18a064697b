"""Sends each function once, and again when something that it refers to has changed."""

from __future__ import annotations

import contextlib
import dis
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from roost import _core, _exceptions, _pickling
from roost._modules import ModuleContext

_FUNCTIONS_MAX = 256
_OBJECTS_MAX = 32
_OBJECT_BYTES_MAX = 64 << 20
_CONSTANT_TYPES = (type(None), bool, int, float, complex, str, bytes, range)
_NAMED_TYPES = (FunctionType, BuiltinFunctionType, type, ModuleType)
_ABSENT = object()

#: Something to call, and what it gave when the function was pickled.
_Probe = tuple[Callable[[], object], object]


def label_of(function: object) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__name__", None)
    return (name if isinstance(name, str) else type(function).__name__).strip("<>")[:200]


@functools.lru_cache(maxsize=1024)
def _global_names(code: CodeType) -> frozenset[str]:
    names = {
        each.argval
        for each in dis.get_instructions(code)
        if each.opname.endswith(("_GLOBAL", "_NAME")) and each.opname != "IMPORT_NAME"
    }
    return frozenset(names).union(
        *(_global_names(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    )


@functools.lru_cache(maxsize=1024)
def _rebinds(code: CodeType, enclosed: frozenset[str]) -> bool:
    """Whether running it may assign to a global, or to one of these enclosed variables."""
    for each in dis.get_instructions(code):
        action, _, scope = each.opname.partition("_")
        if action in ("STORE", "DELETE") and (
            scope == "GLOBAL" or (scope == "DEREF" and each.argval in enclosed)
        ):
            return True
    return any(_rebinds(x, enclosed) for x in code.co_consts if isinstance(x, CodeType))


def _content(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


def _readers(function: FunctionType) -> Iterator[tuple[str, Callable[[], object]]]:
    for name in _global_names(function.__code__):
        yield name, functools.partial(function.__globals__.get, name, _ABSENT)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        yield name, functools.partial(_content, cell)


def variables_of(function: FunctionType) -> Iterator[tuple[str, object]]:
    """Give the globals and the enclosed variables that go with a function."""
    return ((name, value) for name, read in _readers(function) if (value := read()) is not _ABSENT)


def _goes_by_name(value: Any) -> bool:
    import cloudpickle

    is_module = isinstance(value, ModuleType)
    home = value.__name__ if is_module else getattr(value, "__module__", None)
    if not isinstance(home, str) or home == "__main__":
        return False
    by_value = cloudpickle.list_registry_pickle_by_value()
    if any(f"{home}.".startswith(f"{each}.") for each in by_value):
        return False
    found = sys.modules.get(home)
    for part in () if is_module else getattr(value, "__qualname__", "?").split("."):
        found = getattr(found, part, None)
    return found is value


def _watch(value: Any, probes: list[_Probe], seen: set[int]) -> bool:
    """Add probes that notice any change of the value's pickle; False if there can be none."""
    if value is _ABSENT or type(value) in _CONSTANT_TYPES or id(value) in seen:
        return True
    seen.add(id(value))
    if type(value) in (tuple, frozenset):
        return all(_watch(item, probes, seen) for item in value)
    if isinstance(value, _NAMED_TYPES) and _goes_by_name(value):
        return True
    if not isinstance(value, FunctionType) or vars(value) or value.__kwdefaults__:
        return False
    if _rebinds(value.__code__, frozenset(value.__code__.co_freevars)):
        return False
    probes.append((vars(value).__len__, 0))
    probes.append((functools.partial(getattr, value, "__code__"), value.__code__))
    readers = [read for _, read in _readers(value)]
    readers += [functools.partial(getattr, value, x) for x in ("__defaults__", "__kwdefaults__")]
    for read in readers:
        probes.append((read, read()))
        if not _watch(probes[-1][1], probes, seen):
            return False
    return True


class FunctionSender:
    """One for each connection.

    A function whose variables cannot change in place is pickled once, and then only compared with
    what it was. Any other is pickled at each submission and sent if its pickle is new, and each
    of its tasks gets a copy, so that none sees what another has changed.
    """

    def __init__(self, connection: _core.Connection, modules: ModuleContext) -> None:
        self._connection = connection
        self._modules = modules
        self._watched: dict[int, tuple[object, list[_Probe], _core.Function]] = {}
        self._objects: dict[str, _core.Function] = {}
        self._losses = _exceptions.losses
        self._lock = threading.RLock()

    def __call__(self, function: object) -> _core.Function:
        known = self._watched.get(id(function))
        if known is not None and self._losses == _exceptions.losses and self._modules.is_current():
            for read, before in known[1]:
                if read() is not before:
                    break
            else:
                return known[2]
        with self._lock:
            return self._send(function)

    def forget(self) -> None:
        self._watched.clear()
        self._objects.clear()

    def _send(self, function: object) -> _core.Function:
        if not callable(function):
            raise TypeError(f"a task needs a callable, and {function!r} is not one")
        if self._losses != _exceptions.losses:
            self._losses = _exceptions.losses
            self._modules.send_again()
            self.forget()
        if self._modules.refresh():
            self.forget()
        probes: list[_Probe] = []
        is_watched = False
        with contextlib.suppress(RecursionError):
            is_watched = _watch(function, probes, set())
        label = label_of(function)
        packed = _pickling.pack(function, False, f"the function {label}")
        # Remembering a function that holds futures would keep their values.
        objects = {} if isinstance(packed, tuple) and packed[2] else self._objects
        sent = _core.send_function(
            self._connection, self._modules.value, packed, is_watched, label, objects
        )
        self._watched.pop(id(function), None)
        if is_watched:
            self._watched[id(function)] = (function, probes, sent)
        self._trim()
        return sent

    def _trim(self) -> None:
        if len(self._watched) > _FUNCTIONS_MAX:
            del self._watched[next(iter(self._watched))]
        while len(self._objects) > _OBJECTS_MAX or (
            len(self._objects) > 1
            and sum(each.object_bytes for each in self._objects.values()) > _OBJECT_BYTES_MAX
        ):
            dropped = self._objects.pop(next(iter(self._objects)))
            for key in [key for key, each in self._watched.items() if each[2] is dropped]:
                del self._watched[key]
