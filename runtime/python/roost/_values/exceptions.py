"""Encodes the exception that a task raised, and rebuilds it for whoever waits for the task."""

from __future__ import annotations

import contextlib
import pickle
import sys
import traceback
from typing import Any

from roost import errors
from roost._values.exception_parts import portable
from roost._values.tracebacks import places_of, traceback_of

_OBJECT_BYTES_MAX = 4 << 20
_TEXT_CHARACTERS_MAX = 16 << 10
_CHAIN_MAX = 16
_FRAMES_MAX = 200
_STACK_HEADING = "\nIts stack, innermost last:\n"

#: Counts `DataLost` errors. After each, functions are sent again, in case one was the lost object.
losses = 0


def describe(raised: BaseException) -> bytes | tuple[bytes, ...] | list[Any]:
    """In a worker: put an exception in the form that the extension reports.

    That is the encoded form for one of Roost's own errors. For want of memory it is a list: what
    a library says if that is a GPU's, and the frames. For any other, it is the type's name, the
    message, the traceback and the pickled chain of causes.
    """
    if isinstance(raised, errors.Error) and raised._encoded:
        return raised._encoded
    is_gpu_full = _says_gpu_is_full(raised)
    if is_gpu_full or isinstance(raised, MemoryError):
        frames = [
            (_encoded(x.name), _encoded(x.filename), x.lineno or 0, _encoded(x.line or ""))
            for x in traceback.extract_tb(raised.__traceback__)[-_FRAMES_MAX:]
        ]
        return [_encoded(str(raised)[:_TEXT_CHARACTERS_MAX]) if is_gpu_full else None, frames]
    kind = type(raised)
    is_known = kind.__module__ in ("builtins", "__main__")
    try:
        text = str(raised)
    except Exception:
        text = "its __str__ failed"
    texts = (
        kind.__qualname__ if is_known else f"{kind.__module__}.{kind.__qualname__}",
        text[:_TEXT_CHARACTERS_MAX],
        _formatted(raised)[-4 * _TEXT_CHARACTERS_MAX :],
    )
    return (*map(_encoded, texts), _pickled_chain(raised))


def _says_gpu_is_full(raised: BaseException) -> bool:
    for library in ("torch.cuda", "cupy.cuda.memory"):
        if isinstance(raised, getattr(sys.modules.get(library), "OutOfMemoryError", ())):
            return True
    # JAX has one type for all failures, on any device.
    return (
        type(raised).__name__ in ("JaxRuntimeError", "XlaRuntimeError")
        and str(raised).startswith("RESOURCE_EXHAUSTED")
        and sys.modules["jax"].default_backend() == "gpu"
    )


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _formatted(raised: BaseException) -> str:
    try:
        lines = traceback.format_exception(raised)
    except Exception:  # It asks for attributes, and an odd `__getattr__` may raise anything.
        lines = traceback.format_tb(raised.__traceback__)
    return "".join(lines).removeprefix("Traceback (most recent call last):\n")


def _pickled_chain(raised: BaseException) -> bytes:
    """Pickle an exception and its causes one by one, so that only one that fails is left out."""
    from roost._values import pickler

    links: list[tuple[bytes, list[tuple[Any, ...]], bool]] = []
    link: BaseException | None = raised
    while link is not None and len(links) < _CHAIN_MAX:
        frames = places_of(link.__traceback__)
        pickled = b""
        # These two become `TaskFailed`: raising them in the client would end its program.
        if not isinstance(link, SystemExit | KeyboardInterrupt):
            with contextlib.suppress(Exception):
                pickled = pickler.dumps((portable(link), None), is_result=True)
        if len(pickled) > _OBJECT_BYTES_MAX // (_CHAIN_MAX if links else 1):
            pickled = b""
        links.append((pickled, frames[-_FRAMES_MAX:], link.__cause__ is not None))
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    return pickle.dumps(links)


def _unpickled(pickled: bytes) -> BaseException | None:
    try:
        rebuilt, args = pickle.loads(pickled)
        if args is not None:  # An error that was stored in format 1 has them apart.
            rebuilt.args = args
    except Exception:
        return None
    return rebuilt if isinstance(rebuilt, BaseException) else None


def _raised_again(failure: errors.Error, chain: bytes) -> BaseException:
    """Rebuild the task's own exception and its causes, or give `failure` if that fails."""
    (pickled, frames, is_cause), *earlier = pickle.loads(chain)
    rebuilt = _unpickled(pickled)
    if rebuilt is None:
        return failure.with_traceback(traceback_of(frames))
    last = rebuilt.with_traceback(traceback_of(frames))
    for pickled, frames, has_cause in earlier:
        link = _unpickled(pickled)
        if link is None:
            break
        setattr(last, "__cause__" if is_cause else "__context__", link)
        last, is_cause = link.with_traceback(traceback_of(frames)), has_cause
    return rebuilt


def _with_stack(fields: dict[str, Any], encoded: bytes) -> BaseException:
    """Give a killed task's error, with its Python frames as a traceback instead of as text."""
    places = [(x["file"], x["line"], x["function"]) for x in fields["stack"] if not x["is_native"]]
    message, _, listed = fields["message"].rpartition(_STACK_HEADING)
    if places and len(places) < len(fields["stack"]):
        native = fields["stack"][len(places)]
        place = f"{native['file']}:{native['line']}" if native["line"] else native["file"]
        listed = listed[listed.find(f"  {place} in ") :]
        fields["message"] = f"{message}\nIts native frames, innermost last:\n{listed}"
    elif places:
        fields["message"] = message
    failure = errors.KINDS[fields["kind"]](**fields, _encoded=encoded)
    return failure.with_traceback(traceback_of(places))


def rebuild(fields: dict[str, Any], encoded: bytes, chain: bytes) -> BaseException:
    """Give the exception to raise for an error that the extension has decoded into `fields`."""
    global losses  # noqa: PLW0603
    if fields.get("stack"):
        return _with_stack(fields, encoded)
    failure = errors.KINDS.get(fields["kind"], errors.Error)(**fields, _encoded=encoded)
    losses += isinstance(failure, errors.DataLost)
    cause: BaseException | None = fields.get("cause")
    if chain:
        return _raised_again(failure, chain)
    if cause is None:
        return failure
    # A dependent of a task that raised, or was cancelled, ends as that task did.
    if isinstance(failure, errors.DependencyFailed) and (
        isinstance(cause, errors.TaskFailed | errors.Cancelled | errors.SerializationFailed)
        or not getattr(cause, "_encoded", b"")
    ):
        return cause
    failure.__cause__ = cause
    return failure
