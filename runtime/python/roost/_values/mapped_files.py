"""Files that are mapped into memory, and how another process maps the same one."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import os
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from roost import _core

_libc = ctypes.CDLL(None)
# From <linux/stat.h> and <fcntl.h>.
_AT_FDCWD, _STATX_BTIME, _STATX_BYTES, _STATX_BTIME_FIELD = -100, 0x800, 256, slice(80, 96)


@functools.cache
def _boot_id() -> str:
    """Identify the running kernel. Processes under one kernel, even in containers, share pages."""
    return Path("/proc/sys/kernel/random/boot_id").read_text()


def _creation_time(path: str) -> bytes:
    """Give a file's birth time, which `os.stat` lacks, to tell apart files that reuse an inode."""
    facts = ctypes.create_string_buffer(_STATX_BYTES)
    _libc.statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, facts)
    return facts.raw[_STATX_BTIME_FIELD]


class File(NamedTuple):
    """A path, and what tells its file from any other that has or had that path."""

    path: str
    host: str
    boot_id: str
    device: int
    inode: int
    created: bytes
    size: int
    modified_ns: int

    @classmethod
    def at(cls, path: str) -> File:
        facts = Path(path).stat()
        identity = facts.st_dev, facts.st_ino, _creation_time(path)
        return cls(
            path, os.uname().nodename, _boot_id(), *identity, facts.st_size, facts.st_mtime_ns
        )

    @property
    def identity(self) -> tuple[object, ...]:
        """What is equal for one file on one host. Hosts number their devices differently."""
        return self.boot_id, self.device, self.inode, self.created

    def refusal(self, why: str) -> BaseException:
        return _core.serialization_failed(
            f"the memory-mapped file {self.path}",
            f"on the host {os.uname().nodename}, {why}; "
            "to send the values instead of the file, pass numpy.array(x)",
        )

    @contextlib.contextmanager
    def opened(self, for_writing: bool) -> Iterator[int]:
        """In the receiver: give a descriptor of this very file, or raise `SerializationFailed`."""
        if for_writing and self.boot_id != _boot_id():
            # Hosts write whole pages back, so each would undo the others' writes.
            raise self.refusal(
                f"writes to it would not reliably reach {self.host}, which mapped it for writing. "
                "Map an input with mode='r', and keep tasks that write on that host with workers="
            )
        try:
            descriptor = os.open(
                self.path, (os.O_RDWR if for_writing else os.O_RDONLY) | os.O_NONBLOCK
            )
        except OSError as fault:
            raise self.refusal(f"it cannot be opened ({fault.strerror})") from None
        try:
            if not self._is(File.at(f"/proc/self/fd/{descriptor}")):
                raise self.refusal(f"that path is another file than the one mapped on {self.host}")
            yield descriptor
        finally:
            os.close(descriptor)

    def _is(self, found: File) -> bool:
        """Whether `found` is this file. From another host, inode, size and time have to do."""
        if self.boot_id == found.boot_id:
            return self.identity == found.identity
        return all(getattr(self, x) == getattr(found, x) for x in ("inode", "size", "modified_ns"))


@dataclass(frozen=True)
class Region:
    """What an `mmap` object maps."""

    address: int
    #: None if the file has been deleted, or there never was one.
    file: File | None
    file_offset: int
    #: As for `numpy.memmap`: "r", "r+" or "c".
    mode: str


_known: weakref.WeakKeyDictionary[mmap.mmap, Region] = weakref.WeakKeyDictionary()


def _read_region(address: int) -> Region:
    """Look an address up in /proc/self/maps: the path once opened may now name another file."""
    with Path("/proc/self/maps").open("rb") as lines:
        for line in lines:
            span, permissions, offset, _, _, *name = line.removesuffix(b"\n").split(maxsplit=5)
            start, end = (int(each, 16) for each in span.split(b"-"))
            if start <= address < end:
                break
    path = os.fsdecode(b"".join(name).replace(b"\\012", b"\n"))
    has_file = path.startswith("/") and not path.endswith(" (deleted)")
    mode = "r" if b"w" not in permissions else "r+" if b"s" in permissions else "c"
    return Region(
        address, File.at(path) if has_file else None, int(offset, 16) + address - start, mode
    )


def region_of(mapping: mmap.mmap, address: int) -> Region:
    """Describe a mapping whose first byte is at `address`."""
    known = _known.get(mapping)
    if known is not None and known.address == address and known.file is not None:
        with contextlib.suppress(OSError):
            file = File.at(known.file.path)
            if file.identity == known.file.identity:
                return Region(address, file, known.file_offset, known.mode)
    found = _known[mapping] = _read_region(address)
    return found


def mark_as_input(mapping: mmap.mmap) -> None:
    """Keep a mapping out of the task's memory budget: the nanny skips those marked DONTDUMP."""
    mapping.madvise(mmap.MADV_DONTDUMP)
