"""Runs uv, which resolves and installs packages."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

#: The lock file's name, in an archive and wherever uv writes or reads it.
LOCK = "pylock.toml"
#: That of requirements with hashes, which stand in for a lock file.
HASHED_REQUIREMENTS = "requirements.txt"


class UvError(Exception):
    """Its message has uv's words."""


def _can_write_its_cache(program: str, seconds_max: float) -> bool:
    """The cache is usually in the home folder, which many clusters' hosts cannot write."""
    told = subprocess.run(
        [program, "cache", "dir", "--color=never"],
        capture_output=True,
        timeout=seconds_max,
        check=False,
    )
    folder = Path(os.fsdecode(told.stdout.removesuffix(b"\n")))
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


def run(*arguments: str | Path, seconds_max: float, given: str = "") -> None:
    search = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    program = shutil.which("uv", path=search)
    if program is None:
        raise UvError(
            "environments need uv on every host, beside its Python or on its PATH: "
            f"{sys.executable} -m pip install uv"
        )
    options = ["--python", sys.executable] if "--python" not in arguments else []
    try:
        options += [] if _can_write_its_cache(program, seconds_max) else ["--no-cache"]
        subprocess.run(
            [program, *arguments, *options, "--no-python-downloads", "--color=never"],
            input=given,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds_max,
            check=True,
        )
    except subprocess.CalledProcessError as failed:
        raise UvError(f"uv said:\n{failed.stderr.strip()}") from None
    except subprocess.TimeoutExpired:
        raise UvError(f"uv had not ended after {seconds_max:.0f} s") from None
