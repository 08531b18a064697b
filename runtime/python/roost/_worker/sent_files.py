"""In a worker: the files that its client uploaded, and the modules beside the client's script."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
import zlib
from collections.abc import Sequence
from types import ModuleType

_ARCHIVE_SUFFIXES = (".zip", ".egg", ".pyz", ".whl")


class _Sources(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """Imports modules from memory."""

    def __init__(self) -> None:
        #: By name: the file that it is said to be, whether it is a package, and its text.
        self.modules: dict[str, tuple[str, bool, bytes]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name in self.modules:
            return importlib.util.spec_from_loader(name, self)
        if any(each.startswith(f"{name}.") for each in self.modules):
            return importlib.machinery.ModuleSpec(name, None, is_package=True)
        return None

    def is_package(self, name: str) -> bool:
        return self.modules[name][1]

    def get_filename(self, name: str) -> str:
        return self.modules[name][0]

    def get_data(self, path: str) -> bytes:
        for file, _, source in self.modules.values():
            if file == path:
                return source
        raise FileNotFoundError(path)


_uploaded = _Sources()
_beside_script = _Sources()
_installed: dict[str, bytes] = {}
sys.meta_path.insert(0, _uploaded)
sys.meta_path.append(_beside_script)


def install(sources: dict[str, tuple[str, bool, bytes]], uploads: dict[str, bytes]) -> None:
    """Make the files importable. Uploads override this host's modules, and `sources` do not."""
    for name, (file, is_package, source) in sources.items():
        _beside_script.modules[name] = (file, is_package, zlib.decompress(source))
    for name, content in uploads.items():
        if _installed.get(name) != content:
            _installed[name] = content
            _forget(
                _add_archive(content) if name.endswith(_ARCHIVE_SUFFIXES) else _add(name, content)
            )


def _add(file: str, content: bytes) -> set[str]:
    name = file.removesuffix(".py")
    _uploaded.modules[name] = (f"<uploaded>/{file}", False, content)
    return {name}


def _add_archive(content: bytes) -> set[str]:
    import tempfile
    import zipfile

    # A file without a name leaves nothing behind when the worker is killed.
    with tempfile.TemporaryFile() as file:
        file.write(content)
        descriptor = os.dup(file.fileno())
    path = f"/proc/{os.getpid()}/fd/{descriptor}"
    sys.path.insert(0, path)
    with zipfile.ZipFile(path) as archive:
        return {each.partition("/")[0].removesuffix(".py") for each in archive.namelist()}


def _forget(packages: set[str]) -> None:
    """Unload these packages, so that the next import finds the uploaded version."""
    for name in [each for each in sys.modules if each.partition(".")[0] in packages]:
        del sys.modules[name]
    importlib.invalidate_caches()
