"""Turns a traceback into plain data that can be pickled, and back into a traceback."""

from __future__ import annotations

import ast
import dis
from itertools import islice
from types import TracebackType
from typing import Any, NamedTuple


class Place(NamedTuple):
    """Where one frame stood. A column is -1 if it is unknown, as it always is in Python 3.10."""

    file: str
    line: int
    function: str
    function_line: int = 1
    end_line: int = 0
    column: int = -1
    end_column: int = -1


def places_of(entry: TracebackType | None) -> list[tuple[Any, ...]]:
    """Give the fields of a `Place` for each frame, the outermost first."""
    places: list[tuple[Any, ...]] = []
    while entry is not None:
        code = entry.tb_frame.f_code
        line = entry.tb_lineno or code.co_firstlineno
        span: tuple[Any, ...] = ()
        if hasattr(code, "co_positions") and entry.tb_lasti >= 0:
            # There is one position for each two bytes of code.
            position = next(islice(code.co_positions(), entry.tb_lasti // 2, None))
            span = position[1:] if position[0] == line and None not in position else ()
        places.append((code.co_filename, line, code.co_name, code.co_firstlineno, *span))
        entry = entry.tb_next
    return places


def _entry_at(place: Place, inner: TracebackType | None) -> TracebackType:
    """Only running code has frames, so this runs a stub that makes a call at the same place.

    Tools such as IPython read the position from the instruction at `tb_lasti`, not only from
    `tb_lineno`. The stub is a generator, whose frame does not keep its callers' variables alive.
    """
    tree = ast.parse("def stub(): yield int()")
    line = max(place.line, 1)
    # Other kinds of node have no position, and some are shared by every tree in the process.
    for node in (x for x in ast.walk(tree) if isinstance(x, ast.stmt | ast.expr)):
        vars(node).update(
            lineno=line,
            end_lineno=max(place.end_line, line),
            col_offset=place.column,
            end_col_offset=place.end_column,
        )
    tree.body[0].lineno = max(min(place.function_line, line), 1)
    scope: dict[str, Any] = {}
    exec(compile(tree, place.file, "exec"), scope)
    stub = scope.pop("stub")
    names = {
        name: place.function for name in ("co_name", "co_qualname") if hasattr(stub.__code__, name)
    }
    stub.__code__ = stub.__code__.replace(**names)
    # The frame keeps its generator, since Python 3.12 would tie it to whoever closed that.
    running = scope["__generator__"] = stub()
    next(running)
    call = next(x for x in dis.get_instructions(stub) if x.opname in ("CALL", "CALL_FUNCTION"))
    return TracebackType(inner, running.gi_frame, call.offset, line)


def traceback_of(places: list[tuple[Any, ...]]) -> TracebackType | None:
    built = None
    for fields in reversed(places):
        built = _entry_at(Place(*fields), built)
    return built
