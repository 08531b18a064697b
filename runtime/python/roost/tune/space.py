"""Search spaces, and the plain values that stand in a study's record."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from roost import _options
from roost.errors import InvalidRequest

Scalar = bool | int | float | str | None

KINDS = ("real", "integer", "choice", "constant")


def to_scalar(value: Any) -> Scalar:
    """NumPy's and PyTorch's numbers become Python's, and any other object its name or `repr`."""
    if hasattr(value, "item") and (
        getattr(value, "ndim", None) == 0 or getattr(value, "shape", None) == (1,)
    ):
        value = value.item()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if -(2**63) <= value < 2**63 else float(value)
    if isinstance(value, float):
        return float(value)
    text = value if isinstance(value, str) else getattr(value, "__qualname__", None)
    if not isinstance(text, str):
        text = re.sub(r" at 0x[0-9a-f]+", "", repr(value))  # An address would differ on resuming.
    return text.encode(errors="backslashreplace").decode()


@dataclass(frozen=True)
class Dimension:
    """The values that one parameter may take."""

    kind: str
    #: The low and the high bound, the choices, or the constant.
    values: tuple[Any, ...]
    #: `values` in the form in which the study's record stores them.
    scalars: tuple[Scalar, ...]
    log: bool = False
    points: int = 0

    @property
    def is_range(self) -> bool:
        return self.kind in ("real", "integer")

    def index(self, value: Any) -> int | None:
        """Find a choice, given itself or its scalar. `True` is not taken for 1."""
        for place, each in enumerate(self.values):
            if each is value:
                return place
        scalar = to_scalar(value)
        for place, each in enumerate(self.scalars):
            if type(each) is type(scalar) and each == scalar:
                return place
        return None

    def to_scalar(self, value: Any) -> Scalar:
        place = None if self.is_range else self.index(value)
        return to_scalar(value) if place is None else self.scalars[place]

    def from_scalar(self, scalar: Scalar) -> Any:
        place = None if self.is_range else self.index(scalar)
        return scalar if place is None else self.values[place]


def _range(kind: str, bounds: tuple[Any, Any], log: bool, points: int | None) -> Dimension:
    scalars = tuple(map(to_scalar, bounds))
    count = 0 if points is None else _options.count("points", points, 1)
    return Dimension(kind, scalars, scalars, bool(log), count)


def real(low: float, high: float, *, log: bool = False, points: int | None = None) -> Dimension:
    """Both bounds are included. A grid takes `points` values."""
    return _range("real", (low, high), log, points)


def integer(low: int, high: int, *, log: bool = False, points: int | None = None) -> Dimension:
    """Both bounds are included. A grid takes `points` values, or else all."""
    return _range("integer", (low, high), log, points)


def _label(value: Any) -> Scalar:
    """A record holds only finite numbers, so an infinite choice goes by its name too."""
    scalar = to_scalar(value)
    return repr(scalar) if isinstance(scalar, float) and not math.isfinite(scalar) else scalar


def choice(values: Iterable[Any]) -> Dimension:
    """The values may be any objects that can be pickled."""
    if isinstance(values, str | set | frozenset):
        raise InvalidRequest(f"choice needs a list, whose order is fixed, and not {values!r}")
    objects = tuple(values)
    scalars: list[Scalar] = []
    for each in objects:
        scalar = _label(each)
        is_namesake = isinstance(scalar, str) and not isinstance(each, str) and scalar in scalars
        scalars.append(f"{scalar} #{len(scalars)}" if is_namesake else scalar)
    return Dimension("choice", objects, tuple(scalars))


def constant(value: Any) -> Dimension:
    return Dimension("constant", (value,), (_label(value),))
