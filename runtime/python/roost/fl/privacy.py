"""Differential privacy for a federation."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, fields
from typing import Literal

from roost import _options
from roost._core import fl as _fl
from roost.errors import InvalidRequest


@dataclass(frozen=True, kw_only=True)
class DifferentialPrivacy:
    """Limits what the models reveal about all the data of any one node.

    Each update's difference from the model is scaled down to a length of at most `clip`. Gaussian
    noise is added, with the standard deviation `noise_multiplier * clip`.
    """

    clip: float
    noise_multiplier: float
    delta: float
    #: The run ends before a round that would pass it.
    max_epsilon: float | None = None
    #: Moves the clip from round to round, until this share of the updates is within it.
    target_quantile: float | None = None
    #: At "node", each node adds all the noise, so that it need not trust the link.
    at: Literal["link", "node"] = "link"

    def __post_init__(self) -> None:
        if self.at not in ("link", "node"):
            raise InvalidRequest(f"the noise is added at 'link' or at 'node', not at {self.at!r}")
        for each in fields(self):
            value = getattr(self, each.name)
            if each.name != "at" and not (value is None and each.default is None):
                object.__setattr__(self, each.name, to_number(each.name, value))

    def epsilon_after(self, rounds: int, sampling_rate: float = 1.0) -> float:
        """Give what so many rounds spend, if each node is in a round with that chance."""
        count = _options.count("rounds", rounds)
        return _fl.epsilon_after(count, self.noise_multiplier, self.delta, sampling_rate)


def to_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InvalidRequest(f"{name} is {value!r}, and must be a number")
    return float(value)
