"""Collects what a worker needs in order to be like its client, and notices when that changes."""

from __future__ import annotations

import importlib.util
import os
import pickle
import site
import sys
import threading
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from roost import _core, _search_path, errors
from roost._client import settings
from roost._installed import is_installed
from roost._values import loaded_sources, pickling
from roost._values.setup_globals import SetupGlobals

if TYPE_CHECKING:
    from roost._worker.plugins import Registration
    from roost._worker.sent_files import SentSource

_SOURCE_BYTES_MAX = 8 << 20
_CONTEXTS_MAX = 16
_HELD_CONTEXTS_MAX = 64
_NO_SETTINGS: dict[str, Any] = {
    "folder": None,
    "variables": {},
    "key": None,
    "dask": {},
    "sklearn": {},
}

#: Whether `roost.compat.install` has been called.
uses_compat = False


class StoredContext(NamedTuple):
    """A `roost._worker.client_context.Context` on the cluster. Functions only name it."""

    future: Any
    #: For a task, which ends with its client: the future, or its id if the client never drops it.
    reference: Any
    group: str
    has_plugins: bool


class _Seen(threading.local):
    """What one thread found when it last looked. scikit-learn's settings are each thread's own."""

    snapshot: _core.Snapshot | None = None
    settings = b""


def _script_folder() -> str:
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    is_module = getattr(sys.modules.get("__main__"), "__spec__", None) is not None
    if script and not is_module:
        return str(Path(script).resolve().parent)
    return (settings.current_folder() or ("",))[0]


def _digest_of(value: object) -> bytes:
    import hashlib

    packed = pickling.pack(value, False, "a global")
    digest = hashlib.sha256()
    parts: list[Any] = [packed[0], *packed[1]] if isinstance(packed, tuple) else [packed]
    for part in parts:
        digest.update(part)
    return digest.digest()


class ModuleContext:
    """The search path, the user's own modules, uploaded files, plugins and `settings`.

    In a task, all but the settings are those that the task itself came with.
    """

    def __init__(self, connection: _core.Connection, is_local: bool, is_task: bool) -> None:
        self._connection = connection
        self._is_task = is_task
        self._first_path = {os.path.normpath(x) for x in sys.path if isinstance(x, str)}
        self._first_variables = dict(os.environ) if is_local and not is_task else None
        self._is_local = is_local
        self._loaded: dict[str, loaded_sources.Source] = {}
        self._sources: dict[str, SentSource] = {}
        self._uploads: dict[str, bytes] = {}
        self._files: Any = None
        self._files_version = 0
        self._modules_seen: object = None
        self._reloads = 0
        self._plugins: dict[str, tuple[object, Registration]] = {}
        self._plugin_serial = 0
        self._fields: tuple[Any, ...] = ()  # Those of a `Context`, without the settings.
        self._is_stale = True  # Whether they may be out of date.
        self._stored: dict[bytes, StoredContext] = {}
        self._held: list[Any] = []
        self._last_change = [object()]
        self._seen = _Seen()
        self._lock = threading.RLock()
        loaded_sources.observe_imports()

    @property
    def folders(self) -> list[str]:
        """Those of `sys.path` that a worker does not search by itself, as absolute paths."""
        here = settings.current_folder()
        found = (
            os.path.normpath(Path(here[0] if here else "", each))
            for each in list(sys.path)
            if isinstance(each, str) and (here or each.startswith("/"))
        )
        homes = tuple(f"{x}/" for x in (sys.prefix, sys.base_prefix, site.getuserbase()))
        return _search_path.extra_folders(
            found, lambda x: x in self._first_path and x.startswith(homes) and is_installed(x)
        )

    @property
    def changed_variables(self) -> dict[str, str | None]:
        """Those that differ from when a local cluster was started, with None for a deleted one."""
        if self._first_variables is None:
            return {}
        now = os.environ.copy()
        names = sorted({*now, *self._first_variables} - {"ROOST_FIXED_VARIABLES"})
        return {x: now.get(x) for x in names if now.get(x) != self._first_variables.get(x)}

    @property
    def has_plugins(self) -> bool:
        return bool(self._plugins)

    def snapshot(self) -> _core.Snapshot:
        """Give a snapshot that is current for as long as this thread's context stays the same."""
        snapshot = self._seen.snapshot
        return snapshot if snapshot is not None and snapshot.is_current() else self._look()

    def settings(self) -> bytes:
        """Give this thread's settings as they are now, for a call that is to be sent later."""
        self.snapshot()
        return self._seen.settings

    def stored(self, earlier_settings: bytes | None = None) -> StoredContext:
        """Give the context for a submission. It is the same object until something changes."""
        self.snapshot()
        return self._store(earlier_settings or self._seen.settings)

    def note_change(self) -> None:
        """Have the next submission of each thread look at everything again."""
        self._last_change[0] = object()

    def upload(self, file: str | os.PathLike[str]) -> None:
        with self._lock:
            self._uploads[Path(file).name] = Path(file).read_bytes()
            self._files = None
            self.note_change()

    def plugin(self, name: str) -> Any:
        """Give a registered plugin, in the form that `set_plugin` takes, or None."""
        return self._plugins.get(name)

    def new_plugin(self, plugin: object, name: str, shown: str) -> Any:
        """Store a plugin on the cluster, for `set_plugin`. Errors call it `shown`."""
        with self._lock:
            self._plugin_serial += 1
            return plugin, (self._plugin_serial, name, shown, self._put_plugin(plugin, shown))

    def set_plugin(self, name: str, plugin: Any) -> None:
        """Have later tasks run with this plugin under the name, or with None without any."""
        with self._lock:
            self._plugins.pop(name, None)
            if plugin is not None:
                self._plugins[name] = plugin
            self.note_change()

    def send_again(self) -> None:
        """Store everything on the cluster anew, since some of it may have been lost."""
        with self._lock:
            self._files = None
            self._stored.clear()
            for plugin, (serial, name, shown, _) in self._plugins.values():
                self._plugins[name] = plugin, (serial, name, shown, self._put_plugin(plugin, shown))
            self.note_change()

    def _put_plugin(self, plugin: object, shown: str) -> Any:
        try:
            with SetupGlobals(_digest_of).as_destination():
                return self._connection.put(plugin, "plugin")
        except errors.SerializationFailed as failure:
            unnamed = failure
        pickling.pack(plugin, False, shown)  # Fails too, but says in the user's words where.
        raise unnamed

    def _look(self) -> _core.Snapshot:
        """Read this thread's settings, and watch them and all else that a context is made of."""
        snapshot = _core.Snapshot()
        snapshot.add_container(self._last_change)
        if self._is_task:
            from roost._worker import client_context, client_settings

            snapshot.add_entry(vars(client_context), "current")
            found = settings.read(snapshot)
            if found["folder"] and found["folder"][0] == client_settings.stand_in_folder:
                del found["folder"]  # Another host may have the client's.
            found = _NO_SETTINGS | client_settings.inherited | found
        else:
            snapshot.add_container(loaded_sources.last_change)
            snapshot.add_entry(vars(sys), "path")
            snapshot.add_container(sys.path)
            if self._first_variables is not None:
                snapshot.add_container(getattr(os.environ, "_data", os.environ))
            found = _NO_SETTINGS | settings.read(snapshot) | {"variables": self.changed_variables}
            found["logging"] = settings.logging_levels(snapshot)
        self._seen.settings, self._seen.snapshot = pickle.dumps(found), snapshot
        self._is_stale = True
        return snapshot

    def _store(self, pickled_settings: bytes) -> StoredContext:
        with self._lock:
            if self._is_stale:
                self._is_stale = False
                try:
                    fields = self._inherited_fields() if self._is_task else self._own_fields()
                except BaseException:
                    self._is_stale = True
                    raise
                if fields != self._fields:
                    self._fields = fields
                    self._stored.clear()
            stored = self._stored.pop(pickled_settings, None)
            if stored is None:
                *before, plugins, serial_max = self._fields
                context = (*before, pickled_settings, plugins, serial_max)
                future = self._connection.put(context, "context")
                stored = StoredContext(
                    future, self._reference_to(future), before[-1], serial_max > 0
                )
            self._stored[pickled_settings] = stored
            if len(self._stored) > _CONTEXTS_MAX:
                del self._stored[next(iter(self._stored))]
            return stored

    def _reference_to(self, future: Any) -> Any:
        """Hold the first contexts for good, which saves counting each task that refers to one.

        Only a local cluster's client can do so. Any other's tasks may outlive it.
        """
        if self._is_task or not self._is_local or len(self._held) == _HELD_CONTEXTS_MAX:
            return future
        self._held.append(future)
        return future.id

    def _inherited_fields(self) -> tuple[Any, ...]:
        from roost._worker.client_context import current

        return *current[:5], current.plugins, current.plugin_serial_max

    def _own_fields(self) -> tuple[Any, ...]:
        modules = len(sys.modules), loaded_sources.last_change[0]
        if modules != self._modules_seen:
            self._collect_sources()
            self._modules_seen = modules
        if self._files is None and (self._sources or self._uploads):
            self._files = self._connection.put((self._sources, self._uploads), "files")
            self._files_version += 1
        return (
            "\0".join(self.folders),
            self._files,
            self._files_version,
            uses_compat,
            f"reload {self._reloads}" if self._reloads else "",
            tuple(each[1] for each in self._plugins.values()),
            self._plugin_serial,
        )

    def _collect_sources(self) -> None:
        before, self._loaded = self._loaded, loaded_sources.current()
        if before == self._loaded:
            return
        self._files = None
        # Only a new process is sure to hold nothing of a module's earlier version.
        if any(self._loaded.get(name) is not source for name, source in before.items()):
            self._reloads += 1
            self._sources = {}
        room = _SOURCE_BYTES_MAX - sum(len(each[2] or b"") for each in self._sources.values())
        # Those beside the script come first: other hosts are least likely to have them.
        beside = f"{_script_folder()}/"
        new = [each for each in self._loaded.items() if each[0] not in self._sources]
        for name, source in sorted(new, key=lambda each: not each[1].file.startswith(beside)):
            place, compressed = (source.file, source.is_package), zlib.compress(source.text)
            if len(compressed) <= room:
                room -= len(compressed)
                self._sources[name] = (*place, compressed)
            else:
                self._sources[name] = (*place, None, importlib.util.source_hash(source.text))
