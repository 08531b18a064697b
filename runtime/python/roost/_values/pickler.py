"""cloudpickle's pickler, with fixes for objects whose copies would not act like the original."""

from __future__ import annotations

import copyreg
import functools
import io
import pickle
import sys
import threading
import weakref
from collections.abc import Callable
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from roost import _hooks
from roost._values import (
    caches,
    file_modules,
    functions,
    handles,
    library_versions,
    needed_modules,
    script_names,
    setup_globals,
    unpicklers,
    worker_globals,
)
from roost._values.shared_state import SharedState, has_reducer, names_of

_GENERATORS = {"Random": ("random", "_inst"), "RandomState": ("numpy.random.mtrand", "_rand")}
_DEFINITION_TYPES = (type, FunctionType, caches.WRAPPER_TYPE)
_OTHER_TYPES = (
    BuiltinFunctionType,
    ModuleType,
    weakref.WeakKeyDictionary,
    functools.cached_property,
)
#: The functions of `large_buffers`, by the package and the name of a class.
_BUFFER_REDUCERS = {
    ("torch", "TypedStorage"): "reduce_typed_storage",
    ("torch", "UntypedStorage"): "reduce_storage",
    ("polars", "DataFrame"): "reduce_polars",
    ("polars", "Series"): "reduce_polars",
}
_SPARE_BYTES_MAX = 256 << 10
_ALL_SPARES_BYTES_MAX = 4 << 20

#: For each class that was pickled by value, whether unpickling must leave it as it is here.
_is_own: weakref.WeakKeyDictionary[type, bool] = weakref.WeakKeyDictionary()
#: Definitions that proved too large or unpicklable, which can take long to find out.
_not_spare: weakref.WeakSet[Any] = weakref.WeakSet()


def _shared_generator(module: str, name: str) -> object:
    """Give the receiving process's own global random generator."""
    return getattr(__import__(module, fromlist=[name]), name)


def _fill_class(fill: Callable[[type, Any], object], cls: type, state: Any) -> None:
    """Set an unpickled class's attributes, unless this process defined the class itself.

    The pickled methods have copies of the globals, so they must not replace the original methods.
    """
    if not _is_own.setdefault(cls, False):
        fill(cls, state)


def _adopt_class(fill: Callable[[type, Any], object], cls: type, state: Any) -> None:
    """Set a class's attributes only once, so that what an executor's initializer sets stays."""
    if not _is_own.get(cls):
        fill(cls, state)
        _is_own[cls] = True


#: Functions that nearly every pickle of a definition names. Knowing them saves looking them up.
_REBUILDERS = {script_names.define, _fill_class} | {
    each
    for name, each in vars(cloudpickle.cloudpickle).items()
    if isinstance(each, FunctionType) and each.__qualname__ == name
}


@functools.lru_cache(maxsize=256)
def _buffer_reducer(kind: type) -> Callable[[Any], Any] | None:
    name = _BUFFER_REDUCERS.get(names_of(kind)[0])
    if name is None:
        return None
    from roost._values import large_buffers

    return getattr(large_buffers, name)  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=256)
def _is_ordinary(kind: type) -> bool:
    """Whether `_Pickler` leaves every instance of this class to cloudpickle."""
    return not (
        issubclass(kind, (CodeType, *_DEFINITION_TYPES, *_OTHER_TYPES))
        or kind.__name__ in (*_GENERATORS, "SerializableLock")
        or has_reducer(kind)
        or names_of(kind)[0] in _BUFFER_REDUCERS
    )


class _Call:
    """Is unpickled as the result of a call."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._reduced = (function, arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    shared_state: SharedState
    #: Those of the classes and functions that it has met.
    modules: set[object]
    #: Whether code that reads pickles is sent with the script's other definitions.
    sends_spares = False

    def reducer_override(self, value: object) -> Any:
        kind = type(value)
        if kind is FunctionType:
            return NotImplemented if value in _REBUILDERS else self._definition(value)
        if _is_ordinary(kind):  # type: ignore[arg-type]
            return NotImplemented
        if isinstance(value, CodeType):
            # Tracebacks need the file's name, which cloudpickle replaces.
            make, parts = self.dispatch_table[CodeType](value)
            is_blank = (isinstance(each, str) and each == "<dynamic-code>" for each in parts)
            named = zip(parts, is_blank, strict=True)
            return make, tuple(value.co_filename if blank else each for each, blank in named)
        # `random.random` is a method of one of these, and copies would all give one number.
        home = _GENERATORS.get(type(value).__name__)
        if home is not None and value is getattr(sys.modules.get(home[0]), home[1], None):
            return _shared_generator, home
        # Dask's lock excludes only threads of one process, so a cluster-wide lock is sent instead.
        if type(value) is getattr(sys.modules.get("dask.utils"), "SerializableLock", None):
            return _hooks.replace_dask_lock(value).__reduce__()
        if isinstance(value, _DEFINITION_TYPES):
            return self._definition(value)
        if isinstance(value, _OTHER_TYPES):
            return self._other(value)
        if (reduce := _buffer_reducer(kind)) is not None:  # type: ignore[arg-type]
            return reduce(value)
        return self.shared_state.reduce(value)

    def _other(self, value: Any) -> Any:
        if isinstance(value, BuiltinFunctionType):
            return self._reader(value)
        if isinstance(value, ModuleType):
            needed_modules.note(value)
            name = value.__name__
            is_found = file_modules.is_needed_for(name) and functions.goes_by_name(value)
            return file_modules.reduce(name, "") if is_found else NotImplemented
        if type(value) is weakref.WeakKeyDictionary:  # `singledispatch` has one.
            return type(value), (), None, None, iter(list(value.items()))
        if isinstance(value, functools.cached_property) and "lock" in vars(value):  # Before 3.12.
            state = vars(value) | {"lock": _Call(threading.RLock)}
            return copyreg.__newobj__, (type(value),), state  # type: ignore[attr-defined]
        return NotImplemented

    def _definition(self, value: Any) -> Any:
        """Reduce a class or a function."""
        needed_modules.note(value)
        self.modules.add(getattr(value, "__module__", None))
        if caches.is_cached(value):
            is_named = functions.goes_by_name(value)
            reduced = NotImplemented if is_named else caches.reduce(value, self._digest)
        else:
            reduced = super().reducer_override(value)
            if isinstance(reduced, tuple) and len(reduced) == 6:  # Pickled by value.
                adapt = self._function if isinstance(value, FunctionType) else self._class
                reduced = adapt(value, reduced)
        if reduced is NotImplemented:
            if file_modules.is_needed_for(value.__module__):
                return file_modules.reduce(value.__module__, value.__qualname__)
            return self._reader(value)
        if name := script_names.name_of(value):
            return script_names.define, (name, reduced[0], *reduced[1]), *reduced[2:]
        return reduced

    def _function(self, function: FunctionType, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
        attributes, slots = reduced[2]
        if "dispatch" in attributes and "_clear_cache" in attributes:
            # `singledispatch` remembers each class that it has met, and they would all be sent.
            attributes["_clear_cache"]()
        if self.sends_spares and functions.reads_pickles(function):
            # cloudpickle unpickles this list only for the effects of doing so.
            slots["_cloudpickle_submodules"].append(self._spares)
        workers = worker_globals.destination.get()
        return (workers or setup_globals).reduce(function, reduced)

    def _class(self, cls: type, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
        _is_own.setdefault(cls, True)
        if cls.__qualname__ != cls.__name__:  # cloudpickle drops it, and pickle goes by it.
            reduced[2][0]["__qualname__"] = cls.__qualname__
        fill = _fill_class if worker_globals.destination.get() is None else _adopt_class
        return *reduced[:5], functools.partial(fill, reduced[5])

    def _reader(self, value: Any) -> Any:
        """Reduce what goes by name, which needs nothing else unless it reads pickles."""
        place = unpicklers.place_of(value) if self.sends_spares else None
        return NotImplemented if place is None else (unpicklers.find, (*place, self._spares))

    @functools.cached_property
    def _spares(self) -> _Call:
        """The script's classes and functions, each in a pickle that is read only if needed."""
        pickles = dict(script_names.spares)
        room = _ALL_SPARES_BYTES_MAX
        for name, value in list(vars(sys.modules["__main__"]).items()):
            is_definition = issubclass(type(value), _DEFINITION_TYPES)
            if not is_definition or value.__module__ != "__main__" or value in _not_spare:
                continue
            file = _SmallFile()
            try:
                _dump_aside(_Pickler(file, 5), value, None)
            except Exception:
                _not_spare.add(value)  # A task that needs it gets an error that says what to do.
                continue
            if file.tell() <= room:
                pickles[name] = file.getvalue()
                room -= file.tell()
        return _Call(script_names.keep_spares, pickles)

    def _digest(self, value: object) -> bytes:
        """Hash a value's pickle, with the futures and actors that it holds."""
        import hashlib

        digest = hashlib.sha256()

        def write(data: Any) -> None:
            digest.update(pickle.PickleBuffer(data).raw())

        held: list[Any] = []
        _dump_aside(_DigestPickler(SimpleNamespace(write=write), 5), value, held)
        digest.update(repr([each.id for each in held]).encode())
        return digest.digest()


class _DigestPickler(_Pickler):
    def _digest(self, value: object) -> bytes:
        """Give nothing for a cached function inside another: it is part of the outer's pickle."""
        return b""

    def _class(self, cls: type, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
        # pickle adds this to a class when it first meets an instance, which changes no result.
        reduced[2][0].pop("__slotnames__", None)
        return super()._class(cls, reduced)


class _SmallFile(io.BytesIO):
    """Stops a pickler as soon as it has written too much."""

    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _SPARE_BYTES_MAX:
            raise pickle.PicklingError(f"the pickle is larger than {_SPARE_BYTES_MAX} bytes")
        return super().write(data)


def _dump_aside(pickler: _Pickler, value: object, held: list[Any] | None) -> None:
    """Pickle in the middle of another pickle. Futures and actors go to `held`, or are refused."""
    pickler.shared_state = SharedState(is_result=False)
    pickler.modules = set()
    outer, handles.current.writing = handles.current.writing, held
    try:
        pickler.dump(value)
    finally:
        handles.current.writing = outer


def dumps(
    value: object,
    stays_in_band: Callable[[pickle.PickleBuffer], bool] | None = None,
    is_result: bool = False,
) -> bytes:
    """Pickle a value. `stays_in_band` is pickle's `buffer_callback`."""
    file = io.BytesIO()
    pickler = _Pickler(file, 5, stays_in_band)
    pickler.shared_state = SharedState(is_result)
    pickler.sends_spares = not is_result
    pickler.modules = set()
    pickler.dump(value)
    if pickler.modules:
        file.write(library_versions.note_for(pickler.modules))
    return file.getvalue()
