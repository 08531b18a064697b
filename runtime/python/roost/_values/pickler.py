"""cloudpickle's pickler, with fixes for objects whose copies would not act like the original."""

from __future__ import annotations

import functools
import io
import pickle
import sys
import weakref
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from roost import _hooks
from roost._values import worker_globals
from roost._values.shared_state import SharedState

_GENERATORS = {"Random": ("random", "_inst"), "RandomState": ("numpy.random.mtrand", "_rand")}

#: For each class that was pickled by value, whether unpickling must leave it as it is here.
_is_own: weakref.WeakKeyDictionary[type, bool] = weakref.WeakKeyDictionary()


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


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    shared_state: SharedState

    def reducer_override(self, value: object) -> Any:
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
        if not isinstance(value, (type, FunctionType)):
            return self.shared_state.reduce(value)
        reduced = super().reducer_override(value)
        if not isinstance(reduced, tuple) or len(reduced) != 6:  # Pickled by name, not by value.
            return reduced
        workers = worker_globals.destination.get()
        if isinstance(value, FunctionType):
            return reduced if workers is None else workers.reduce(value, reduced)
        _is_own.setdefault(value, True)
        fill = _fill_class if workers is None else _adopt_class
        return *reduced[:5], functools.partial(fill, reduced[5])


def dumps(
    value: object,
    stays_in_band: Callable[[pickle.PickleBuffer], bool] | None = None,
    is_result: bool = False,
) -> bytes:
    """Pickle a value. `stays_in_band` is pickle's `buffer_callback`."""
    file = io.BytesIO()
    pickler = _Pickler(file, 5, stays_in_band)
    pickler.shared_state = SharedState(is_result)
    pickler.dump(value)
    return file.getvalue()
