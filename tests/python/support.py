"""What the tests of several files use, also inside tasks."""

import os
import time
from pathlib import Path


def eventually(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


def hold(folder):
    """Write this process's id to `pid`, and run until `go` is there."""
    (folder / "new").write_text(str(os.getpid()))
    (folder / "new").rename(folder / "pid")
    while not (folder / "go").exists():
        time.sleep(0.01)
    return "went"


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True
