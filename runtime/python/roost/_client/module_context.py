"""Collects what a worker needs in order to import the same modules as its client."""

from __future__ import annotations

import importlib.machinery
import os
import sys
import zlib
from pathlib import Path
from typing import Any

from roost import _core

_SOURCE_BYTES_MAX = 8 << 20

#: Whether `roost.compat.install` has been called.
uses_compat = False


def _is_installed(path: str) -> bool:
    """Whether a folder holds the standard library or installed packages, as workers have too."""
    parts = Path(path).parts
    standard = (f"python{sys.version_info[0]}{dot}{sys.version_info[1]}" for dot in (".", ""))
    return bool({"site-packages", "dist-packages"} & {*parts}) or (
        path.startswith(sys.base_prefix) and any(name in path for name in standard)
    )


def _script_folder() -> Path:
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    is_module = getattr(sys.modules.get("__main__"), "__spec__", None) is not None
    return Path(script).resolve().parent if script and not is_module else Path.cwd()


class ModuleContext:
    """The search path, uploaded files and, for other hosts, the modules beside the script.

    Its `value` goes with every function, and `roost._worker.enter` reads it.
    """

    def __init__(self, connection: _core.Connection, has_other_hosts: bool) -> None:
        self._connection = connection
        self._has_other_hosts = has_other_hosts
        self._first_path = set(sys.path)
        self._modules_seen = 0
        self._sources: dict[str, tuple[str, bool, bytes]] = {}
        self._uploads: dict[str, bytes] = {}
        self._files: Any = None
        self._version = 0
        self._path: list[str] = []
        self.value: tuple[Any, ...] = ()

    def is_current(self) -> bool:
        return self._modules_seen == len(sys.modules) and self._path == sys.path

    def upload(self, file: str | os.PathLike[str]) -> None:
        self._uploads[Path(file).name] = Path(file).read_bytes()
        self.send_again()

    def send_again(self) -> None:
        """Store the files on the cluster anew, and have the next `refresh` rebuild `value`."""
        if self._sources or self._uploads:
            self._files = self._connection.put((self._sources, self._uploads), "files")
            self._version += 1
        self._path = []

    def refresh(self) -> bool:
        """Bring `value` up to date, and say whether it has changed."""
        if self._modules_seen != len(sys.modules):
            self._modules_seen = len(sys.modules)
            if self._has_other_hosts and self._collect_sources():
                self.send_again()
        if _core.in_worker():
            from roost import _worker

            self._path = list(sys.path)
            before, self.value = self.value, _worker.context
            return before is not self.value
        if self._path == sys.path:
            return False
        self._path = list(sys.path)
        folders = [
            os.path.abspath(each)  # noqa: PTH100
            for each in self._path
            if isinstance(each, str) and not (each in self._first_path and _is_installed(each))
        ]
        self.value = ("\0".join(dict.fromkeys(folders)), self._files, self._version, uses_compat)
        return True

    def _collect_sources(self) -> bool:
        """Read imported modules that lie beside the script, and say whether any is new."""
        folder = f"{_script_folder()}{os.sep}"
        count = len(self._sources)
        room = _SOURCE_BYTES_MAX - sum(len(each[2]) for each in self._sources.values())
        for name, module in list(sys.modules.items()):
            spec: Any = getattr(module, "__dict__", {}).get("__spec__")
            if name in self._sources or name.partition(".")[0] in ("__main__", "roost"):
                continue
            if not isinstance(getattr(spec, "loader", None), importlib.machinery.SourceFileLoader):
                continue
            if spec.origin.startswith(folder + name.partition(".")[0]) and os.access(
                spec.origin, os.R_OK
            ):
                source = zlib.compress(Path(spec.origin).read_bytes())
                room -= len(source)
                if room >= 0:
                    is_package = spec.submodule_search_locations is not None
                    self._sources[name] = (spec.origin, is_package, source)
        return len(self._sources) > count
