"""In a worker: the files that its client uploaded, and the client's own modules."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import zlib
from importlib.machinery import ModuleSpec, SourceFileLoader

from roost import _search_path
from roost._values import loaded_sources

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    #: A module's file in the client, whether it is a package, and its compressed text. For one that
    #: was too much to send, that is None, and the `importlib.util.source_hash` of the text follows.
    SentSource = tuple[str, bool, bytes] | tuple[str, bool, None, bytes]

_ARCHIVE_SUFFIXES = (".zip", ".egg", ".pyz", ".whl")


class _TextLoader(SourceFileLoader):
    """Loads a text in place of a file, which need not exist."""

    def __init__(self, name: str, file: str, text: bytes) -> None:
        super().__init__(name, file)
        self._text = text

    def get_data(self, path: str) -> bytes:
        return self._text if path == self.path else super().get_data(path)

    def path_stats(self, path: str) -> Any:
        raise OSError  # So no cached bytecode is read or written.


def _spec_for(name: str, file: str, is_package: bool, text: bytes) -> ModuleSpec:
    spec = ModuleSpec(name, _TextLoader(name, file, text), origin=file)
    spec.has_location = True
    spec.submodule_search_locations = [file.rpartition("/")[0]] if is_package else None
    return spec


def _is_text_of(sent: SentSource, text: bytes) -> bool:
    if sent[2] is None:
        return importlib.util.source_hash(text) == sent[3]
    return zlib.decompress(sent[2]) == text


class _Finder:
    """Imports uploaded modules, and the client's own as the client loaded them."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name in _uploaded_modules:
            return _spec_for(name, f"<uploaded>/{name}.py", False, _uploaded_modules[name])
        if name in _sources:
            return self._as_sent(name, loaded_sources.find_after(self, name, path, target))
        if name in _parents:  # A namespace package, unless this host knows better.
            here = loaded_sources.find_after(self, name, path, target)
            return here or ModuleSpec(name, None, is_package=True)
        return None

    def _as_sent(self, name: str, here: Any) -> ModuleSpec:
        folders = tuple(f"{each}/" for each in _search_path.of_environment)
        if folders and (getattr(here, "origin", None) or "").startswith(folders):
            return here  # type: ignore[no-any-return]
        sent = _sources[name]
        file, is_package, compressed = sent[:3]
        # If this host has the module, its data files and extensions lie beside that copy.
        is_here = isinstance(getattr(here, "loader", None), SourceFileLoader)
        if is_here and is_package == (here.submodule_search_locations is not None):
            file = here.origin
            if _is_text_of(sent, here.loader.get_data(file)):
                return here  # type: ignore[no-any-return]
        if compressed is None:
            raise ImportError(
                f"this host has no {file} as the client loaded it, and the client's modules are "
                f"too large to send; copy the file here, or reload {name} in the client",
                name=name,
            )
        return _spec_for(name, file, is_package, zlib.decompress(compressed))


_sources: dict[str, SentSource] = {}
_parents: set[str] = set()
_uploads: dict[str, bytes] = {}
_uploaded_modules: dict[str, bytes] = {}
_uploaded_packages: set[str] = set()
sys.meta_path.insert(0, _Finder())
loaded_sources.observe_imports()


def install(sources: dict[str, SentSource], uploads: dict[str, bytes]) -> None:
    """Make the files importable. Uploads override `sources`, which override this host's modules."""
    for name, content in uploads.items():
        if _uploads.get(name) != content:
            _uploads[name] = content
            is_archive = name.endswith(_ARCHIVE_SUFFIXES)
            packages = _add_archive(content) if is_archive else _add(name, content)
            _uploaded_packages.update(packages)
            _forget(each for each in list(sys.modules) if each.partition(".")[0] in packages)
    # A task may have imported a module before the client did, and before it was edited.
    own = {
        name: source.text
        for name, source in loaded_sources.current().items()
        if name not in _sources and not _is_uploaded(name)
    }
    if any(name in sources and not _is_text_of(sources[name], own[name]) for name in own):
        _forget(own)
    _sources.clear()
    _sources.update({name: sent for name, sent in sources.items() if not _is_uploaded(name)})
    _parents.clear()
    for name in _sources:
        _parents.update(name.rsplit(".", up)[0] for up in range(1, name.count(".") + 1))


def _is_uploaded(module: str) -> bool:
    return module.partition(".")[0] in _uploaded_packages


def _add(file: str, content: bytes) -> set[str]:
    name = file.removesuffix(".py")
    _uploaded_modules[name] = content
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


def _forget(modules: Iterable[str]) -> None:
    """Unload these modules, so that the next import finds the version that was sent."""
    for name in modules:
        del sys.modules[name]
        parent, _, child = name.rpartition(".")
        getattr(sys.modules.get(parent), "__dict__", {}).pop(child, None)
    importlib.invalidate_caches()
