"""Puts the interpreter back, after a task, into the state in which tasks start.

That state includes what imports, `enter` and tasks that call `keep` have changed. The extension
does the same for the process: its folder, its descriptors, the C library's variables, and so on.
"""

from __future__ import annotations

import os
import sys

from roost import _core
from roost._worker import settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roost._worker.settings import Setting

#: A task too short for a full check is still caught if it calls one of these, ...
_WATCHED_CALLS = {
    ("posix", "os"): (
        "chdir",
        "fchdir",
        "umask",
        "dup2",
        "closerange",
        "nice",
        "setpriority",
        "sched_setaffinity",
    ),
    ("_signal", "signal"): (
        "signal",
        "alarm",
        "setitimer",
        "pthread_sigmask",
        "siginterrupt",
        "set_wakeup_fd",
    ),
    ("sys",): ("settrace", "setprofile", "setrecursionlimit", "setswitchinterval"),
    ("gc",): ("disable", "enable", "set_threshold"),
    ("logging",): ("disable",),
    ("logging.config",): ("dictConfig", "fileConfig"),
    ("resource",): ("setrlimit", "prlimit"),
    ("_socket", "socket"): ("setdefaulttimeout",),
}
#: ... or changes one of these variables, each given as a module's dict and a name, ...
entries: list[tuple[dict[str, Any], str]] = []
#: ... or the object that one of these functions returns.
getters: list[Callable[[], object]] = []

_kept: dict[Setting, Any] = {}
#: The modules whose settings are not in `_kept`, because they have not been imported.
_awaited = dict(settings.BY_MODULE)
_awaited_calls = dict(_WATCHED_CALLS)


def keep() -> None:
    """Have all that the running task sets up, before this call and after it, stay in its worker."""
    if _core.isolation.keep_process():
        _kept.update(read())


def call_and_keep(set_up: Callable[[], object]) -> None:
    """Have what this call sets up stay in the worker, and nothing else that the task does."""
    _core.isolation.call_and_keep(set_up)


def changed_variables() -> set[str]:
    """Give the names of the environment variables that only the running task has as they are."""
    now = os.environ._data  # type: ignore[attr-defined]
    kept = next((value for each, value in list(_kept.items()) if each.read == now.copy), now)
    return {os.fsdecode(name) for name, _ in kept.items() ^ now.items()}


def start() -> None:
    _replace(("posix", "os"), "close", _core.isolation.noting_streams)
    # Every import of a module that is not loaded yet goes through the first, and a reload through
    # the second.
    for name in ("_load_unlocked", "_exec"):
        _replace(("_frozen_importlib",), name, _core.isolation.keeping)
    _add_imported()


def _replace(modules: tuple[str, ...], name: str, wrap: Callable[[Any], Any]) -> None:
    """Wrap a function of the first module, also where the others have imported it."""
    original = getattr(sys.modules[modules[0]], name)
    wrapper = wrap(original)
    for each in modules:
        if getattr(sys.modules.get(each), name, None) is original:
            setattr(sys.modules[each], name, wrapper)
    if original in os.supports_fd:
        os.supports_fd.add(wrapper)


def _is_imported(name: str) -> bool:
    module = sys.modules.get(name)
    return module is not None and not getattr(module.__spec__, "_initializing", False)


def _add_imported() -> None:
    """Keep the settings of the modules that have been imported since the last call."""
    for modules in list(_awaited_calls):
        if _is_imported(modules[0]):
            for name in _awaited_calls.pop(modules, ()):
                _replace(modules, name, _core.isolation.noting)
    for name in list(_awaited):
        if _is_imported(name) and (settings_of := _awaited.pop(name, None)):
            try:
                found = {each: each.read() for each in settings_of(sys.modules[name])}
            except AttributeError:  # A user's module may have a library's name.
                continue
            _kept.update(found)
            entries.extend(each.entry for each in found if each.entry)
            getters.extend(each.read for each in found if each.is_polled)


def read() -> dict[Setting, Any]:
    return {each: each.read() for each in list(_kept)}


def keep_changes(before: dict[Setting, Any]) -> None:
    """Keep what has changed since `read` gave `before`, and nothing that had changed by then."""
    for setting, old in before.items():
        if not setting.same(old, new := setting.read()):
            _kept[setting] = setting.merged(_kept[setting], old, new)
    _add_imported()


def restore() -> bool:
    """Undo what tasks have changed, or else retire the worker. Say whether there was anything."""
    has_changed = False
    for setting, kept in list(_kept.items()):
        if setting.same(kept, setting.read()):
            continue
        if setting.write is None:
            _core.isolation.retire()
        elif setting.write(kept) is settings.LEFT:
            continue
        has_changed = True
    # These collect the children that have ended, and keep their exit statuses for whoever asks.
    if _is_imported("multiprocessing.process"):
        sys.modules["multiprocessing.process"].active_children()
    if _is_imported("subprocess"):
        sys.modules["subprocess"]._cleanup()
    return has_changed
