"""What a study gives back."""

from __future__ import annotations

import functools
import os
import pickle
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from roost import _core
from roost.errors import InvalidRequest, TaskFailed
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
    reports: list[dict[str, Any]] = field(repr=False)
    #: The time and the metric of each report that has the metric.
    curve: list[tuple[float, float]] = field(repr=False)
    runs: int = field(repr=False)
    seconds: float = field(repr=False)
    peak_bytes: int = field(repr=False)
    #: The end of what a failed command printed.
    output: str = field(repr=False)
    #: In PBT, the number of the trial from whose checkpoint it started.
    parent: int | None = field(repr=False)
    #: Its checkpoint as it is stored. For a command, that is the file's content.
    checkpoint_bytes: bytes | None = field(repr=False)
    _other_values: list[float] = field(repr=False)
    _returned: float | None = field(repr=False)
    _was_stopped: bool = field(repr=False)
    _result: bytes | None = field(repr=False)
    _error: bytes | None = field(repr=False)
    _unpickles_error: bool = field(default=True, repr=False, compare=False)

    @property
    def values(self) -> list[float] | None:
        """Its value for each of the study's metrics."""
        return None if self.value is None else [self.value, *self._other_values]

    @functools.cached_property
    def error(self) -> BaseException | None:
        """What the future of such a task would raise."""
        return _core.decode_error(self._error, self._unpickles_error) if self._error else None

    @functools.cached_property
    def checkpoint(self) -> Any:
        """Unpickle what it last saved. None unless the study has kept that."""
        if self.checkpoint_bytes is not None and not self.checkpoint_bytes.startswith(pickle.PROTO):
            raise InvalidRequest("this checkpoint is a command's file; read checkpoint_bytes")
        return None if self.checkpoint_bytes is None else pickle.loads(self.checkpoint_bytes)

    @functools.cached_property
    def result(self) -> Any:
        """Unpickle what its function returned. Over 4 KiB, that is kept only like a checkpoint."""
        if self._was_stopped and self._result is None:
            advice = (
                "start a new study with a higher max_time"
                if self.checkpoint_bytes is None
                else "read its checkpoint instead"
            )
            raise InvalidRequest(
                f"trial {self.number} has no result: its function was stopped before it returned, "
                f"after the scheduler's max_time or an interval of PBT; {advice}"
            )
        return self._returned if self._result is None else pickle.loads(self._result)


def flat_trial_of(space: Space, fields: tuple[Any, ...]) -> Trial:
    return Trial(fields[0], space.flat(fields[1]), *fields[2:])


def trial_of(space: Space, fields: tuple[Any, ...], *, unpickles_error: bool = True) -> Trial:
    trial = flat_trial_of(space, fields)
    return replace(trial, params=space.nested(trial.params), _unpickles_error=unpickles_error)


def _message_of(trial: Trial) -> str | None:
    """Give the text of its error, without unpickling anything."""
    failure = _core.decode_error(trial._error, unpickles=False) if trial._error else None
    if isinstance(failure, TaskFailed) and failure.exception_type:
        return failure.text
    return None if failure is None else str(failure)


def _deliver(text: str, file: File | None) -> str | None:
    if file is None:
        return text
    Path(file).write_bytes(text.encode())
    return None


class Study:
    """All trials of a study, those of its earlier runs too. Printing it gives a summary."""

    def __init__(
        self, result: _core.tune.Result, space: Space | None = None, *, unpickle: bool = True
    ) -> None:
        self._unpickles_errors = unpickle
        layout = result.take_constant(LAYOUT)
        self._result = result
        self._space = space or Space.from_record(layout)
        self.metric = result.metric
        self.direction = "max" if result.maximises else "min"
        #: The direction of each metric.
        self.objectives = {self.metric: self.direction} | {
            name: "max" if maximises else "min" for name, maximises in result.other_objectives
        }
        self.time_attribute = result.time_attribute or None
        self.seconds = result.seconds

    @functools.cached_property
    def trials(self) -> list[Trial]:
        return [
            trial_of(self._space, each, unpickles_error=self._unpickles_errors)
            for each in self._result.trials()
        ]

    @property
    def best(self) -> Trial:
        """The best completed trial. If there is none, the error says what became of the others."""
        if len(self.objectives) > 1:
            raise InvalidRequest("with several metrics no one trial is best; see pareto_front")
        index = self._result.best_index
        if index is None:
            raise InvalidRequest(self._result.summary())
        return self.trials[index]

    @property
    def pareto_front(self) -> list[Trial]:
        """The completed trials that no other matches in every metric and beats in one."""
        return [self.trials[index] for index in self._result.front_indices()]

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
        others = [f"values.{name}" for name in list(self.objectives)[1:]]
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
                | dict(zip(others, each._other_values, strict=False))
                | params
                | {"reports": len(each.reports), "runs": each.runs, "seconds": each.seconds}
                | {"peak_bytes": each.peak_bytes, "error": each.error_kind}
                | {"message": _message_of(each)}
            )
        return import_module("pandas").DataFrame(rows)

    def __repr__(self) -> str:
        return self._result.summary().rstrip()


def load(file: File, *, unpickle: bool = False) -> Study:
    """Read a study's record, even while it runs.

    A pickle can run any code, so a trial's own exception is a `TaskFailed` unless you `unpickle`.
    """
    return Study(_core.tune.load(os.fsencode(file)), unpickle=unpickle)
