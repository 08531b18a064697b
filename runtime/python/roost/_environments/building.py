"""On a host: the program that builds an environment from its archive, unless the cache has it.

The nanny runs it, and reads from its output the interpreter and the working folder.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import hashlib
import os
import shutil
import sys
import sysconfig
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import cloudpickle

from roost._environments import uv

#: So many virtual environments are kept, and as many folders, beside those that are in use.
_KEPT_MAX = 8
#: A nanny may start workers in an entry for a while after its builder has ended.
_RECENT_SECONDS = 60
_BUILDING_SECONDS_MAX = 3600
_ROOST = Path(__file__).parents[1]


def main() -> None:
    archive_path, cache = map(Path, sys.argv[4:6])
    try:
        python, folder = build(archive_path, cache)
    except (uv.UvError, OSError) as failed:
        sys.exit(str(failed))
    sys.stdout.buffer.write(os.fsencode(f"{python}\0{folder}\0"))


def build(archive_path: Path, cache: Path) -> tuple[str, str]:
    """Give the interpreter, and the working folder or an empty text."""
    _make_private(cache)
    python, folder = sys.executable, ""
    with zipfile.ZipFile(archive_path) as archive:
        for file in {uv.LOCK, uv.HASHED_REQUIREMENTS}.intersection(archive.namelist()):
            lock = archive.read(file)
            install = functools.partial(_install, file, lock)
            python = str(_entry(cache / packages_name(lock), install) / "venv/bin/python")
        if "folder/" in archive.namelist():
            name = _name("folder", archive_path.read_bytes())
            folder = str(_entry(cache / name, lambda x: _unpack(archive, x)) / "folder")
    for kind in ("packages", "folder"):
        _evict(cache, kind)
    return python, folder


def packages_name(lock: bytes) -> str:
    """A virtual environment has links to the interpreter and to Roost."""
    return _name("packages", lock + os.fsencode(f"{sys.executable}\0{sys.version}\0{_ROOST}"))


def _name(kind: str, contents: bytes) -> str:
    return f"{kind}-{hashlib.sha256(contents).hexdigest()[:32]}"


def _make_private(cache: Path) -> None:
    """What is found here is run."""
    cache.mkdir(0o700, exist_ok=True)
    facts = cache.lstat()
    if cache.is_symlink() or facts.st_uid != os.geteuid() or facts.st_mode & 0o022:
        raise PermissionError(
            f"{cache} is not a directory that only this user can write; remove it, or choose "
            "another --local-directory"
        )


@contextlib.contextmanager
def _locked(entry: Path, waits: bool = True) -> Iterator[None]:
    """Keep out other nannies' builders. Entries share 256 lock files, which are never removed."""
    with (entry.parent / f"lock-{entry.name[-2:]}").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))
        yield


def _entry(entry: Path, fill: Callable[[Path], None]) -> Path:
    with _locked(entry):
        if not _is_whole(entry):
            _empty(entry)
            try:
                fill(entry)
            except BaseException:
                _remove(entry)
                raise
            (entry / "files").write_bytes(_listing(entry))
        os.utime(entry)
    return entry


def _files_in(entry: Path) -> Iterator[Path]:
    for folder, _, names in os.walk(entry):
        yield from (Path(folder, each) for each in names)


def _listing(entry: Path) -> bytes:
    """Describe its files, but for what Python writes by itself. A library may add to its own."""
    files = (x for x in _files_in(entry) if x.parent != entry and x.parent.name != "__pycache__")
    if entry.name.startswith("packages"):
        return b"\0".join(map(bytes, files))
    return b"\0".join(sorted(b"%s %d" % (bytes(x), x.lstat().st_mtime_ns) for x in files))


def _is_whole(entry: Path) -> bool:
    """A builder may be killed, a cleaner may take old files, and a task of root's may write."""
    if not (entry / "files").exists():
        return False
    listed, present = (
        set(x.split(b"\0")) for x in ((entry / "files").read_bytes(), _listing(entry))
    )
    return listed <= present if entry.name.startswith("packages") else listed == present


def _empty(entry: Path) -> None:
    """Its folders stay, since a worker may be in one."""
    entry.mkdir(exist_ok=True)
    for folder, _, _ in os.walk(entry):
        Path(folder).chmod(0o700)
    for each in _files_in(entry):
        each.unlink()


def _install(file: str, lock: bytes, entry: Path) -> None:
    venv = entry / "venv"
    (entry / file).write_bytes(lock)
    uv.run("venv", "--no-project", "--allow-existing", venv, seconds_max=_BUILDING_SECONDS_MAX)
    uv.run(
        *("pip", "sync", "--allow-empty-requirements", "--python", venv / "bin/python"),
        *([] if file == uv.LOCK else ["--require-hashes"]),
        entry / file,
        seconds_max=_BUILDING_SECONDS_MAX,
    )
    packages = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": str(venv)}))
    for each in (_ROOST, Path(cloudpickle.__file__).parent):
        if not (packages / each.name).exists():
            (packages / each.name).symlink_to(each)


def _unpack(archive: zipfile.ZipFile, entry: Path) -> None:
    """It is read-only, since many tasks share it, and nobody would see what they wrote."""
    for each in archive.infolist():
        if each.filename.startswith("folder/"):
            made = Path(archive.extract(each, entry))
            if not each.is_dir():
                made.chmod(each.external_attr >> 16 & 0o555)
    for folder, _, _ in os.walk(entry / "folder"):
        Path(folder).chmod(0o555)


def _remove(entry: Path) -> None:
    _empty(entry)
    shutil.rmtree(entry, ignore_errors=True)


def _commands() -> bytes:
    """Give the command lines of all processes. A worker's names the entries that it uses."""
    found = []
    for each in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found.append((each / "cmdline").read_bytes())
    return b"".join(found)


def _evict(cache: Path, kind: str) -> None:
    with contextlib.suppress(FileNotFoundError):  # Another builder is at it.
        entries = sorted(cache.glob(f"{kind}-*"), key=lambda each: each.stat().st_mtime)
        for each in entries[:-_KEPT_MAX]:
            with contextlib.suppress(BlockingIOError), _locked(each, waits=False):
                is_recent = time.time() < each.stat().st_mtime + _RECENT_SECONDS
                if not is_recent and bytes(each) not in _commands():
                    _remove(each)
