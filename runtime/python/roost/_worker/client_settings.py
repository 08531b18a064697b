"""In a worker: takes on the arguments, folder, variables and libraries' settings of its client."""

from __future__ import annotations

import contextlib
import os
import pickle
import sys

from roost import _hooks
from roost._worker import ranks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_ABSENT = object()


class _Overlay:
    """Lays the client's values over the worker's own, which come back when the client's are gone.

    A value that the client has not changed is not written again, so what a setup did to it stays.
    """

    def __init__(self, swap: Callable[[Any, Any], Any], decode: Callable[[Any], Any]) -> None:
        self._swap = swap
        self._decode = decode
        self._own: dict[Any, Any] = {}
        self._applied: dict[Any, Any] = {}

    def apply(self, wanted: dict[Any, Any]) -> None:
        for key in self._applied.keys() - wanted.keys():
            del self._applied[key]
            self._swap(key, self._own.pop(key))
        for key, value in wanted.items():
            if self._applied.get(key, _ABSENT) != value:
                self._own.setdefault(key, self._swap(key, self._decode(value)))
                self._applied[key] = value


def _swap_variable(name: str, value: str | None) -> str | None:
    before = os.environ.pop(name, None)
    if value is not None:
        os.environ[name] = value
    return before


def _swap_in_tree(table: dict[Any, Any], path: tuple[Any, ...], value: object) -> object:
    key = path[0]
    if len(path) == 1:
        before = table.pop(key, _ABSENT)
        if value is not _ABSENT:
            table[key] = value
        return before
    if not isinstance(table.get(key), dict):
        table[key] = {}
    before = _swap_in_tree(table[key], path[1:], value)
    if not table[key]:
        del table[key]
    return before


def _swap_in_dask(path: tuple[Any, ...], value: object) -> object:
    config = sys.modules["dask.config"]
    before = _swap_in_tree(config.config, path, value)
    # A library that was imported meanwhile may have brought a default for what is removed.
    for defaults in config.defaults if value is _ABSENT else ():
        config.update(config.config, defaults, priority="old")
    return before


def _swap_in_sklearn(name: str, value: object) -> object:
    config = sys.modules["sklearn._config"]
    before = config.get_config().get(name, _ABSENT)
    if before is not _ABSENT:  # This host's version may lack it.
        # The second is what each other thread begins with.
        config._get_threadlocal_config()[name] = config._global_config[name] = value
    return before


_variables = _Overlay(_swap_variable, lambda value: value)
_dask = _Overlay(_swap_in_dask, pickle.loads)
_sklearn = _Overlay(_swap_in_sklearn, pickle.loads)

#: What `apply` was last given. `roost._client.settings` describes it.
inherited: dict[str, Any] = {}
#: The worker's own folder, for as long as it stands in for one of the client's that is not here.
stand_in_folder: str | None = None
#: The working folder of its environment, which takes the place of the client's.
shipped_folder: str | None = None
_own_folder: list[str] = []
_pickled = b""


def _enter_folder(folder: tuple[str, int] | None) -> None:
    global stand_in_folder  # noqa: PLW0603
    if not _own_folder:
        _own_folder.append(os.readlink("/proc/self/cwd"))  # noqa: PTH115
    stand_in_folder = None
    with contextlib.suppress(OSError):
        if folder is not None and shipped_folder is None:
            os.chdir(folder[0])
            return
    with contextlib.suppress(OSError):
        os.chdir(_own_folder[0])
        stand_in_folder = _own_folder[0]


def _set_key(process: Any) -> None:
    if inherited["key"] is not None:
        process.current_process().authkey = inherited["key"]


def _configure_dask(_: object) -> None:
    _dask.apply(inherited["dask"])


def _configure_sklearn(_: object) -> None:
    _sklearn.apply(inherited["sklearn"])


def _forward_logs(_: object) -> None:
    from roost._worker import log_forwarding

    log_forwarding.follow(inherited.get("logging", {}))


def apply(pickled: bytes) -> None:
    """Take on the settings. Those of a library wait until something else imports it."""
    global inherited, _pickled  # noqa: PLW0603
    if pickled == _pickled:
        return
    _pickled = b""
    before, inherited = inherited, pickle.loads(pickled)
    if inherited["argv"] != before.get("argv"):
        sys.argv[:] = inherited["argv"]
    if inherited["folder"] != before.get("folder") or stand_in_folder is not None:
        _enter_folder(inherited["folder"])
    # A gang's member has its variables before it takes on its client's settings.
    fixed = {*os.environ.get("ROOST_FIXED_VARIABLES", "").split(","), *ranks.SET_BY_GANGS}
    _variables.apply({k: v for k, v in inherited["variables"].items() if k not in fixed})
    _hooks.when_imported("multiprocessing.process", _set_key)
    _hooks.when_imported("dask", _configure_dask)
    _hooks.when_imported("sklearn._config", _configure_sklearn)
    _hooks.when_imported("logging", _forward_logs)
    _pickled = pickled
