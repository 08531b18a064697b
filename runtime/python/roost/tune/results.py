"""What a study gives back."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from roost import _core
from roost.errors import InvalidRequest
from roost.tune.nesting import LAYOUT, Space

File = str | os.PathLike[str]


@dataclass(frozen=True)
class Trial:
    number: int
    params: dict[str, Any]
    #: `completed`, `pruned`, `diverged`, `failed` or `unfinished`.
    outcome: str
    #: Its last metric; if it diverged or failed, the study's `error_score`.
    value: float | None
    error_kind: str | None
    #: What the future of such a task would raise.
    error: BaseException | None = field(repr=False)
    reports: list[dict[str, Any]] = field(repr=False)
    #: The time and the metric of each report that has the metric.
    curve: list[tuple[float, float]] = field(repr=False)
    runs: int = field(repr=False)
    seconds: float = field(repr=False)
    peak_bytes: int = field(repr=False)
    #: The end of what a failed command printed.
    output: str = field(repr=False)


def flat_trial_of(space: Space, fields: tuple[Any, ...]) -> Trial:
    return Trial(fields[0], space.flat(fields[1]), *fields[2:])


def trial_of(space: Space, fields: tuple[Any, ...]) -> Trial:
    trial = flat_trial_of(space, fields)
    return replace(trial, params=space.nested(trial.params))


def _deliver(text: str, file: File | None) -> str | None:
    if file is None:
        return text
    Path(file).write_bytes(text.encode())
    return None


class Study:
    """All trials of a study, those of its earlier runs too. Printing it gives a summary."""

    def __init__(self, result: _core.tune.Result, space: Space | None = None) -> None:
        layout = result.take_constant(LAYOUT)
        self._result = result
        self._space = space or Space.from_record(layout)
        self.metric = result.metric
        self.direction = "max" if result.maximises else "min"
        self.time_attribute = result.time_attribute or None
        self.seconds = result.seconds

    @functools.cached_property
    def trials(self) -> list[Trial]:
        return [trial_of(self._space, each) for each in self._result.trials()]

    @property
    def best(self) -> Trial:
        """The best completed trial. If there is none, the error says what became of the others."""
        index = self._result.best_index
        if index is None:
            raise InvalidRequest(self._result.summary())
        return self.trials[index]

    def to_csv(self, file: File | None = None) -> str | None:
        """Write a row for each trial, or without a file give the text."""
        return _deliver(self._result.csv(), file)

    def to_json(self, file: File | None = None) -> str | None:
        return _deliver(self._result.json(), file)

    def plot(self, file: File | None = None) -> str | None:
        """Draw the learning curves and the best value so far, as SVG."""
        if file is not None and Path(file).suffix.lower() in (".png", ".pdf", ".jpg", ".jpeg"):
            raise InvalidRequest(f"the plot is SVG, so {file} should end in .svg")
        return _deliver(self._result.svg(), file)

    def to_frame(self, *, reports: bool = False) -> Any:
        """Give a pandas frame with a row for each trial, or for each report."""
        rows: list[dict[str, Any]] = []
        for each in (flat_trial_of(self._space, x) for x in self._result.trials()):
            params = {f"params.{name}": value for name, value in each.params.items()}
            if reports:
                rows += (
                    {"trial": each.number}
                    | {"reported.trial" if k == "trial" else k: v for k, v in fields.items()}
                    | params
                    for fields in each.reports
                )
                continue
            rows.append(
                {"trial": each.number, "outcome": each.outcome, "value": each.value}
                | params
                | {"reports": len(each.reports), "runs": each.runs, "seconds": each.seconds}
                | {"peak_bytes": each.peak_bytes, "error": each.error_kind}
                | {"message": None if each.error is None else str(each.error)}
            )
        return import_module("pandas").DataFrame(rows)

    def __repr__(self) -> str:
        return self._result.summary().rstrip()


def load(file: File) -> Study:
    """Read a study's record, even while it runs. Its trials' exceptions are unpickled."""
    return Study(_core.tune.load(os.fsencode(file)))
