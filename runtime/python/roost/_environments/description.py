"""In a client: resolves requirements, and packs the lock file with a folder for the hosts."""

from __future__ import annotations

import fnmatch
import functools
import importlib.metadata
import io
import json
import os
import re
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from roost import _core
from roost._environments import uv
from roost.errors import EnvironmentFailed, InvalidRequest

Location = str | os.PathLike[str]

_RESOLVING_SECONDS_MAX = 600
_FOLDER_BYTES_MAX = 100 << 20
_FOLDER_FILES_MAX = 50_000
_NEVER_SHIPPED = (".*", "__pycache__")


class Lock(NamedTuple):
    name: str
    contents: bytes


class Environment:
    """The packages and the working folder of some tasks, as they are when this is made.

    `requirements` is a list of them, a requirements file, or the folder of a uv project, which is
    then the default of `folder`. Without it, tasks have the hosts' own packages. `exclude` has
    patterns for names or paths in the folder that are not to be shipped.
    """

    def __init__(
        self,
        requirements: Iterable[str] | Location | None = None,
        folder: Location | None = None,
        exclude: Iterable[str] | str = (),
    ) -> None:
        #: What hosts install from, if there are requirements.
        self.lock: Lock | None = None
        if isinstance(requirements, str | os.PathLike):
            source = Path(requirements).absolute()
            source = source.parent if source.name in ("pyproject.toml", "uv.lock") else source
            self.lock = _lock_of_path(source)
            folder = source if folder is None and source.is_dir() else folder
        elif requirements is not None:
            self.lock = _lock_of_list(tuple(requirements))
        elif folder is None:
            raise InvalidRequest("an Environment needs requirements, a folder or both")
        patterns = (*_NEVER_SHIPPED, *([exclude] if isinstance(exclude, str) else exclude))
        if any(each.startswith("!") for each in patterns):
            raise InvalidRequest("exclude takes no pattern that starts with !")
        self.name = _core.keep_environment(_archive(self.lock, folder, patterns))

    def __repr__(self) -> str:
        return f"<Environment: {self.name[:12]}>"


def environment_of(value: Any) -> Environment:
    if isinstance(value, Environment):
        return value
    if not isinstance(value, str | os.PathLike | list | tuple):
        raise InvalidRequest(
            "environment must be a list of requirements, a requirements file, a uv project or a "
            f"roost.Environment, not {value!r}"
        )
    return Environment(value)


def _resolve(*command: str | Path, given: str = "") -> Lock:
    with tempfile.TemporaryDirectory() as folder:
        lock = Path(folder, uv.LOCK)
        lock.write_text(_installed_as_lock(), "utf-8")  # uv keeps a version that it finds here.
        options = ["--output-file", str(lock), "--no-header"]
        options += [f"--no-emit-package={each}" for each in ("roost", "cloudpickle")]
        try:
            uv.run(*command, *options, seconds_max=_RESOLVING_SECONDS_MAX, given=given)
        except uv.UvError as failed:
            raise EnvironmentFailed(f"the environment could not be resolved; {failed}") from None
        text = _with_absolute_paths(lock.read_text("utf-8"), folder)
    if local := re.search(r'^name = "(.+)"\n(?:.+\n)*?directory = ', text, re.MULTILINE):
        raise InvalidRequest(
            f"the requirement {local[1]} is a source folder on this host, whose changes no lock "
            "file shows; ship it with Environment(folder=...), or give a wheel of it"
        )
    return Lock(uv.LOCK, text.encode())


def _with_absolute_paths(lock: str, folder: str) -> str:
    """uv names a local wheel by its path from the lock's folder, which the lock will leave."""

    def absolute(found: re.Match[str]) -> str:
        path = os.path.normpath(Path(folder, json.loads(found[0])))
        return json.dumps(path, ensure_ascii=False)

    return re.sub(r'(?<=\bpath = )"(?:[^"\\]|\\.)*"', absolute, lock)


def _installed_as_lock() -> str:
    """List this process's versions. Pickles travel best between equal ones."""
    found = {(x.name, x.version) for x in importlib.metadata.distributions()}
    return 'lock-version = "1.0"\ncreated-by = "roost"\npackages = [\n{}]\n'.format(
        "".join(
            f"{{name = {json.dumps(name)}, version = {json.dumps(version)}}},\n"
            for name, version in found
            if re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", name or "")
            and re.fullmatch(r"\d+(\.\d+)*", version or "")
        )
    )


def _lock_of_list(requirements: tuple[str, ...]) -> Lock:
    """A list is resolved once, unless it leads to a local file, which may have been built anew."""
    lock = _resolve_list_once(requirements)
    names_local_file = re.search(rb'\bpath = "|\burl = "file:', lock.contents)
    return _resolve_list(requirements) if names_local_file else lock


def _resolve_list(requirements: tuple[str, ...]) -> Lock:
    if not all(isinstance(each, str) for each in requirements):
        raise InvalidRequest(f"requirements are texts, such as 'numpy<2', not {requirements!r}")
    text = "\n".join(requirements)
    if _has_hashes(text.encode()):
        return Lock(uv.HASHED_REQUIREMENTS, text.encode())
    return _resolve("pip", "compile", "--universal", "-", given=text)


_resolve_list_once = functools.lru_cache(maxsize=64)(_resolve_list)


def _has_hashes(requirements: bytes) -> bool:
    """Such requirements are a lock already. Resolving them would replace their hashes."""
    return re.search(rb"(?m)^[^#\n]*--hash", requirements.replace(b"\0", b"")) is not None


def _refuse_included_hashes(source: Path, seen: set[Path]) -> None:
    seen.add(source.resolve())
    text = source.read_bytes().replace(b"\0", b"")
    for name in re.findall(rb"(?m)^\W*?(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", text):
        included = source.parent / os.fsdecode(name)
        if included.is_file() and included.resolve() not in seen:
            if _has_hashes(included.read_bytes()):
                raise InvalidRequest(
                    f"{included} has hashes; give that file, not one that includes it"
                )
            _refuse_included_hashes(included, seen)


def _lock_of_path(source: Path) -> Lock:
    if source.is_file():
        if _has_hashes(contents := source.read_bytes()):
            return Lock(uv.HASHED_REQUIREMENTS, contents)
        _refuse_included_hashes(source, set())
        return _resolve("pip", "compile", "--universal", source)
    if (source / "pyproject.toml").is_file():
        return _resolve("export", "--project", source, "--locked", "--no-dev", "--no-emit-project")
    if source.is_dir():
        raise InvalidRequest(f"{source} is no uv project; ship it as roost.Environment(folder=...)")
    raise InvalidRequest(f"the requirements file {source} does not exist; give packages as a list")


def _is_excluded(path: Path, pattern: str) -> bool:
    """As in .gitignore, a pattern with a slash before its end starts at the top of the folder."""
    pattern = pattern.rstrip("/")
    if "/" not in pattern:
        return fnmatch.fnmatch(path.name, pattern)
    pattern = pattern.removeprefix("./").removeprefix("/")
    return any(fnmatch.fnmatch(str(path), x) for x in (pattern, pattern.replace("**/", "")))


def _files_in(folder: Path, patterns: tuple[str, ...], inside: Path = Path()) -> Iterator[Path]:
    for each in sorted((folder / inside).iterdir()):
        name = inside / each.name
        if any(_is_excluded(name, pattern) for pattern in patterns):
            continue
        if each.is_file():
            yield name
        elif each.is_dir() and not (each / "pyvenv.cfg").exists():
            if each.is_symlink() and (folder / inside).resolve().is_relative_to(each.resolve()):
                raise InvalidRequest(f"{each} links to a folder that holds it; exclude it")
            yield name
            yield from _files_in(folder, patterns, name)


def _archive(lock: Lock | None, folder: Location | None, patterns: tuple[str, ...]) -> bytes:
    """Equal contents give equal bytes, whatever the files' dates, so that hosts can reuse them."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        if lock is not None:
            archive.writestr(zipfile.ZipInfo(lock.name), lock.contents)
        if folder is not None:
            try:
                _add_folder(archive, Path(folder), patterns)
            except UnicodeEncodeError as fault:
                raise InvalidRequest(
                    f"the name {fault.object!r} is not UTF-8; rename or exclude it"
                ) from None
            except OSError as fault:
                raise InvalidRequest(f"the folder {folder} cannot be shipped: {fault}") from None
    return packed.getvalue()


def _add_folder(archive: zipfile.ZipFile, folder: Path, patterns: tuple[str, ...]) -> None:
    archive.writestr(zipfile.ZipInfo("folder/"), b"")
    size = 0
    for count, name in enumerate(_files_in(folder, patterns), 1):
        facts = (folder / name).stat()
        size += facts.st_size
        if size > _FOLDER_BYTES_MAX or count > _FOLDER_FILES_MAX:
            raise InvalidRequest(
                f"the folder {folder} has over {_FOLDER_BYTES_MAX >> 20} MiB or "
                f"{_FOLDER_FILES_MAX} files, counted as far as {name}; exclude its data, and send "
                "that with scatter"
            )
        if (folder / name).is_dir():
            archive.writestr(zipfile.ZipInfo(f"folder/{name}/"), b"")
            continue
        entry = zipfile.ZipInfo(f"folder/{name}")
        entry.external_attr = (0o555 if facts.st_mode & 0o100 else 0o444) << 16
        archive.writestr(entry, (folder / name).read_bytes(), zipfile.ZIP_DEFLATED, 1)
