"""Shares a data set among nodes. A seed gives the same parts in C++ and on every host."""

from __future__ import annotations

from typing import Any

import numpy as np

from roost import _options
from roost._core import fl as _fl
from roost.errors import InvalidRequest


def iid_partition(examples: int, nodes: int, seed: int = 1) -> list[Any]:
    """Give each node an array of shuffled indices. Their sizes differ by at most one."""
    parts = _fl.iid_partition(
        _options.count("examples", examples),
        _options.count("nodes", nodes),
        _options.count("seed", seed),
    )
    return [np.array(part, dtype=np.int64) for part in parts]


def dirichlet_partition(labels: Any, nodes: int, alpha: float, seed: int = 1) -> list[Any]:
    """Share out each label by a draw from Dirichlet(alpha); a smaller alpha gives more skew."""
    if np.ndim(labels) != 1:
        raise InvalidRequest("labels are a sequence, with one label for each example")
    classes = np.unique(np.asarray(labels), return_inverse=True)[1].tolist()
    parts = _fl.dirichlet_partition(
        classes, _options.count("nodes", nodes), float(alpha), _options.count("seed", seed)
    )
    return [np.array(part, dtype=np.int64) for part in parts]
