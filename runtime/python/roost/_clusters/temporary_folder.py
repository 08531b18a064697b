"""A temporary folder that is deleted even if this process is killed."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path

from roost.errors import StorageFailed

# A batch system sends its signal to every process of a job, so the cleaner ignores those.
_CLEANER = """
import os, shutil, signal, sys, tempfile
for each in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
    signal.signal(each, signal.SIG_IGN)
try:
    folder = tempfile.mkdtemp(prefix=sys.argv[1], dir=sys.argv[2])
except OSError as fault:
    sys.exit(fault.strerror)
try:
    os.write(1, os.fsencode(folder))
    os.close(1)
    os.read(0, 1)
finally:
    shutil.rmtree(folder, ignore_errors=True)
"""

_all: weakref.WeakSet[TemporaryFolder] = weakref.WeakSet()


class TemporaryFolder:
    """A small process makes the folder, and deletes it once nobody has `pipe` open.

    A child process that is given `pipe` therefore keeps the folder for as long as it runs.
    """

    def __init__(self, prefix: str, parent: Path | None = None) -> None:
        parent = (parent or Path(tempfile.gettempdir())).absolute()
        self._owner = os.getpid()
        self._cleaner = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _CLEANER, prefix, parent],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._cleaner.stdin and self._cleaner.stdout and self._cleaner.stderr
        self.pipe = self._cleaner.stdin
        _all.add(self)
        with self._cleaner.stdout as told, self._cleaner.stderr as complaint:
            name = os.fsdecode(told.read())
            if not name:
                reason = (
                    f"cannot make a folder in {parent}: {os.fsdecode(complaint.read()).strip()}"
                )
                self.keep()
                raise StorageFailed(reason, reason=reason)
        self.path = Path(name)

    def keep(self) -> None:
        """Stop the cleaner process, so that the folder is never deleted."""
        if os.getpid() == self._owner:
            self._cleaner.kill()
            self._cleaner.wait()
            self.pipe.close()

    def delete(self) -> None:
        if os.getpid() == self._owner:
            shutil.rmtree(self.path, ignore_errors=True)
            self.keep()


def _leave_to_parent() -> None:
    for each in _all:
        each.pipe.close()


os.register_at_fork(after_in_child=_leave_to_parent)
