"""Checks options by name, and brings their values to the forms that the extension takes."""

from __future__ import annotations

import datetime
import difflib
import importlib.util
import math
import numbers
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from roost import _core
from roost.errors import InvalidRequest

Size = int | float | str
Time = int | float | str | datetime.timedelta

_SECONDS_MAX = 100 * 365 * 86400.0


def _refuse(name: str, value: object, rule: str) -> InvalidRequest:
    return InvalidRequest(f"the option {name} is {value!r}, and must be {rule}")


def size(name: str, value: object) -> int:
    if isinstance(value, str):
        try:
            # Dask also reads a number with an exponent, such as "2e9".
            if not re.fullmatch(r"[\d.]+e\d+", value):
                return _core.parse_size(value)
            value = float(value)
        except ValueError as fault:
            raise InvalidRequest(f"the option {name}: {fault}") from None
    if (
        isinstance(value, numbers.Real)
        and not isinstance(value, bool)
        and 0 <= float(value) < 2**63
    ):
        return math.ceil(float(value))
    raise _refuse(name, value, "a number of bytes, or a size such as '2GiB'")


def _budget(name: str, value: object) -> int:
    is_auto = isinstance(value, str) and value.strip().lower() == "auto"
    return _core.auto_memory if is_auto else size(name, value)


def time(name: str, value: object) -> float:
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, str):
        try:
            value = _core.parse_time(value)
        except InvalidRequest as fault:
            raise InvalidRequest(f"the option {name}: {fault}") from None
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and float(value) >= 0:
        return min(float(value), _SECONDS_MAX)
    raise _refuse(name, value, "a number of seconds, or a time such as '90s'")


def _time_limit(name: str, value: object) -> float:
    seconds = time(name, value)
    if not 0 < seconds < _SECONDS_MAX:
        raise _refuse(name, value, "more than 0 and less than 100 years, or None for no limit")
    return seconds


def timeout(value: Time | None) -> float | None:
    if value is None or (isinstance(value, int | float) and value <= 0):
        return None if value is None else 0.0
    return time("timeout", value)


def count(name: str, value: Any, least: int = 0) -> int:
    try:
        if least <= operator.index(value) < 2**31:
            return operator.index(value)
    except TypeError:
        pass
    raise _refuse(name, value, f"a whole number from {least} to {2**31 - 1}")


def outputs(num_returns: object, yields: bool) -> int:
    """Give the count that Ray's option asks for. A stream counts as one."""
    if num_returns is None or (yields and num_returns == "streaming"):
        return 1
    return count("num_returns", num_returns, 1)


def _gpus(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise _refuse(name, value, "a whole number, or a share of one GPU such as 0.5")
    return float(value)


def gang_sizes(value: Any) -> tuple[int, int]:
    """Give a gang's least and largest size. The largest is 0 unless it is a range."""
    if not isinstance(value, tuple | list):
        return count("size", value), 0
    if len(value) != 2 or count("size", value[0], 1) > count("size", value[1], 1):
        raise _refuse("size", value, "a number, or the least and the largest as in (2, 8)")
    return operator.index(value[0]), operator.index(value[1])


def _priority(name: str, value: Any) -> int:
    is_whole = isinstance(value, float) and value.is_integer()
    return count(name, int(value) if is_whole else value, -(2**31))


def names(name: str, value: Any) -> list[str]:
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    # Dask names the workers of a local cluster by number.
    items = [f"local/{each}" if type(each) is int else each for each in items]
    if not all(isinstance(each, str) for each in items):
        raise _refuse(name, value, "names of hosts, nannies or slots, such as 'local/0'")
    return items


def amounts(name: str, value: Any) -> dict[str, float]:
    if not isinstance(value, Mapping) or not all(
        isinstance(key, str) and isinstance(amount, numbers.Real) for key, amount in value.items()
    ):
        raise _refuse(name, value, "a dict of names and amounts")
    return {key: float(amount) for key, amount in value.items()}


def _variables(name: str, value: Any) -> dict[str, str]:
    """Its errors show no value, since that may be a secret."""
    if not isinstance(value, Mapping):
        raise InvalidRequest(f"the option {name} must be a dict of names and texts")
    for key, text in value.items():
        if not isinstance(key, str) or not isinstance(text, str | os.PathLike):
            raise InvalidRequest(
                f"the option {name} must be a dict of names and texts, and has a value of type "
                f"{type(text).__name__} for {key!r}"
            )
    return {key: os.fspath(text) for key, text in value.items()}


def preload(value: Any) -> bool | list[str]:
    """Give whether templates learn their modules, or the names of these."""
    if isinstance(value, bool):
        return value
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    for each in items:
        is_name = isinstance(each, str) and all(map(str.isidentifier, each.split(".")))
        if not is_name or each.endswith(".py"):
            raise _refuse(
                "preload",
                value,
                "False, or names of installed modules such as ['torch']; to run code in each "
                "worker, use initializer=",
            )
    return items


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise _refuse(name, value, "a text")
    return value


def _flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise _refuse(name, value, "True or False")
    return bool(value)


def _memory_profile(name: str, value: object) -> bool:
    if _flag(name, value) and importlib.util.find_spec("memray") is None:
        raise InvalidRequest(f"the option {name} needs memray, on every host: pip install memray")
    return bool(value)


def _environment_of(value: object) -> Any:
    from roost._environments.description import environment_of

    return environment_of(value)


def settled(given: Mapping[str, Any]) -> dict[str, Any]:
    """Give the options with an environment resolved and packed, so that this is done only once."""
    if given.get("environment") is None:
        return dict(given)
    return {**given, "environment": _environment_of(given["environment"])}


def _one_of(*words: str) -> Callable[[str, Any], int]:
    def index(name: str, value: Any) -> int:
        if value not in words:
            raise _refuse(name, value, "one of " + ", ".join(map(repr, words)))
        return words.index(value)

    return index


_READERS: dict[str, Callable[[str, Any], object]] = {
    "cpus": count,
    "gpus": _gpus,
    "gpu_memory": size,
    "memory": _budget,
    "memory_max": size,
    "memory_profile": _memory_profile,
    "time_limit": _time_limit,
    "stall_limit": _time_limit,
    "grace": time,
    "retries": count,
    "priority": _priority,
    "workers": names,
    "resources": amounts,
    "allow_other_workers": _flag,
    "env": _variables,
    "environment": lambda _, value: _environment_of(value).name,
    "name": _text,
    "detached": _flag,
    "restart": _one_of("permanent", "transient", "temporary"),
    "strategy": _one_of("one_for_one", "one_for_all", "rest_for_one"),
    "restarts_max": count,
    "period": time,
    "backoff_first": time,
    "backoff_max": time,
    "mailbox": lambda name, value: count(name, value, 1),
    "checkpoint_every": count,
    "max_concurrency": lambda name, value: count(name, value, 1),
    "restart_on_exception": _flag,
    "shutdown_timeout": time,
}
NAMES = frozenset(_READERS)


def unknown(name: str, known: Iterable[str], where: str) -> TypeError:
    close = difflib.get_close_matches(name, list(known), 1)
    advice = f"did you mean {close[0]}?" if close else f"it has {', '.join(known)}"
    return TypeError(f"{where} has no option {name}; {advice}")


def build(given: Mapping[str, Any]) -> _core.Options:
    """An option that is None keeps its default."""
    for name in given.keys() - _READERS.keys():
        raise unknown(name, _READERS, "Client.options")
    return _core.Options(
        {name: _READERS[name](name, value) for name, value in given.items() if value is not None}
    )
