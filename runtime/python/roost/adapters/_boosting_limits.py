"""The settings with which LightGBM 4.7 and XGBoost 3.2 do not learn one model from all members.

Each function gives such a setting and what is wrong with it, or None.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

_OWN_ROWS = "each member would learn from its own rows alone"
_OWN_QUANTILES = "a leaf would get the mean of the members' quantiles, and not that of all rows"
_ONE_PROCESS = "the library can do that only in one process"


class _Limit(NamedTuple):
    #: A parameter and its aliases.
    names: str
    #: A pattern for the whole value, as the library is given it in text.
    values: str
    why: str


_NOT_ALL_ZERO = r".*[1-9].*"

_LIGHTGBM = (
    _Limit("linear_tree linear_trees", r"true|\+", _OWN_ROWS),
    _Limit(
        "objective objective_type app application loss",
        "regression_l1|l1|mae|mean_absolute_error|quantile|mape|mean_absolute_percentage_error",
        _OWN_QUANTILES,
    ),
    _Limit(
        "tree_learner tree tree_type tree_learner_type",
        "voting|voting_parallel",
        "unlike with 'data', a member that cannot split on a feature spoils it for all",
    ),
    _Limit("cegb_penalty_feature_lazy", _NOT_ALL_ZERO, "it would count one member's rows alone"),
    _Limit("cegb_penalty_feature_coupled", _NOT_ALL_ZERO, "members would choose different splits"),
    _Limit(
        "monotone_constraints_method monotone_constraining_method mc_method",
        "intermediate|advanced",
        "LightGBM would use 'basic' instead",
    ),
    # Its parallel learners look up the constraints of leaf -1, outside their table.
    _Limit("interaction_constraints", r".*\d.*", _ONE_PROCESS),
    _Limit(
        "forcedsplits_filename fs forced_splits_filename forced_splits_file forced_splits",
        ".+",
        _ONE_PROCESS,
    ),
    _Limit("device_type device", "cuda", _ONE_PROCESS),
)

_XGBOOST = (
    _Limit("booster", "gblinear", _OWN_ROWS),
    _Limit("objective", "reg:absoluteerror|reg:quantileerror", _OWN_QUANTILES),
    _Limit("objective", "survival:cox|rank:.*", "rows would be compared only within each member"),
    _Limit("tree_method", "exact", _ONE_PROCESS),
    # `prune` ends with `sync`, which sends a tree that the other members then fail to load.
    _Limit("updater", r".*\b(grow_colmaker|prune|sync)\b.*", _ONE_PROCESS),
    _Limit("eval_metric", r".*\b(ams@|cox-nloglik).*", _ONE_PROCESS),
    _Limit("data_split_mode", r"1|.*\bCOL", "members hold rows, not columns"),
)


def _first_fault(limits: Iterable[_Limit], settings: Iterable[tuple[str, str]]) -> str | None:
    for name, value in settings:
        for limit in limits:
            if name in limit.names.split() and re.fullmatch(limit.values, value, re.IGNORECASE):
                return f"{name}={value}: {limit.why}"
    return None


def _as_lightgbm_reads(params: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """LightGBM joins all parameters into one text, splits that at spaces and drops quotes."""
    for name, value in params.items():
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        text = ",".join(map(str, value)).replace(" ", "") if is_list else value
        for word in () if value is None else f"{name}={text}".split():
            key, _, rest = word.partition("=")
            yield key.strip("'\""), rest.strip("'\"")


def lightgbm_fault(params: Mapping[str, Any]) -> str | None:
    return _first_fault(_LIGHTGBM, _as_lightgbm_reads(params))


def xgboost_fault(params: Mapping[str, Any]) -> str | None:
    return _first_fault(_XGBOOST, ((name, str(value)) for name, value in params.items()))
