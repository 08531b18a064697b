"""Notes after a pickle the versions of its libraries, to explain why it cannot be read.

`pickle` ignores what follows the full stop with which a pickle ends.
"""

from __future__ import annotations

import sys

from roost import _core
from roost._installed import is_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_NOTE_BYTES_MAX = 1024


def _version_of(package: str) -> str | None:
    module = sys.modules.get(package)
    # Any ordinary access would load a lazy module.
    names = object.__getattribute__(module, "__dict__") if isinstance(module, type(sys)) else {}
    version = names.get("__version__")
    return version if isinstance(version, str) and version.split() == [version] else None


def note_for(modules: Iterable[object]) -> bytes:
    packages = {x.partition(".")[0] for x in modules if isinstance(x, str) and is_library(x)}
    known = [f"{x}={version}" for x in sorted(packages) if (version := _version_of(x))]
    note = f"\n{' '.join(known)}\n".encode(errors="replace")
    return note if known and len(note) <= _NOTE_BYTES_MAX else b""


def raise_if_they_differ(pickled: memoryview, fault: BaseException) -> None:
    """After a failure to unpickle: name the libraries that this process has in another version."""
    end = bytes(pickled[-_NOTE_BYTES_MAX:])
    noted = end.split(b"\n")[-2].decode(errors="replace").split() if end.endswith(b"\n") else []
    differing = [
        f"{package} {there} wrote it, and this process has {package} {here}"
        for package, _, there in (each.partition("=") for each in noted)
        if (here := _version_of(package)) not in (None, there)
    ]
    if differing and isinstance(fault, Exception) and not isinstance(fault, MemoryError):
        why = f"{'; '.join(differing)} ({type(fault).__name__}: {fault})"
        raise _core.serialization_failed("a pickled value", why) from fault
