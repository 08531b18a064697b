"""Writes what tasks print to the client's current `sys.stdout` and `sys.stderr`."""

from __future__ import annotations

import codecs
import contextlib
import sys

#: The bytes of a UTF-8 character that was split between two pieces, by worker and stream.
_unfinished: dict[tuple[int, bool], bytes] = {}


def write(is_stderr: bool, worker: int, piece: bytes) -> None:
    stream = sys.stderr if is_stderr else sys.stdout
    piece = _unfinished.pop((worker, is_stderr), b"") + piece
    text, used = codecs.utf_8_decode(piece, "backslashreplace", False)
    if used < len(piece):
        _unfinished[worker, is_stderr] = piece[used:]
    if stream is None:
        return
    # Output that nobody reads any more is no reason to fail a task.
    with contextlib.suppress(OSError, ValueError):
        encoding = getattr(stream, "encoding", None) or "utf-8"
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
