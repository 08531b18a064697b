"""Dicts of NumPy arrays, settings and metrics, and the forms in which the extension takes them."""

from __future__ import annotations

import json
import math
import numbers
import os
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from roost._core import fl as _fl
from roost.errors import InvalidRequest

#: NumPy arrays by name.
Tensors = dict[str, Any]
Setting = bool | int | float | str | list[Any]
File = str | os.PathLike[str]
Items = list[tuple[str, str, Any, Any]]


def _bfloat16() -> Any:
    try:
        return import_module("ml_dtypes").bfloat16
    except ImportError:
        raise InvalidRequest("NumPy has no bfloat16 of its own; pip install ml_dtypes") from None


def _as_array(value: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor):
        return np.asarray(value)
    value = value.detach().cpu()
    if value.dtype == torch.bfloat16:
        return value.view(torch.int16).numpy().view(_bfloat16())
    return value.numpy()


def to_items(tensors: Mapping[str, Any]) -> Items:
    if not isinstance(tensors, Mapping):
        raise InvalidRequest(f"tensors are a dict of arrays, not a {type(tensors).__name__}")
    items = []
    for name, value in tensors.items():
        if not isinstance(name, str):
            raise InvalidRequest(f"a tensor's name must be text, not {name!r}")
        array = _as_array(value)
        if array.dtype.name != "bfloat16" and (
            array.dtype.kind not in "biuf" or array.itemsize > 8
        ):
            raise InvalidRequest(f"the tensor '{name}' holds {array.dtype}, not real numbers")
        flat = np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("=")).reshape(-1)
        items.append((name, array.dtype.name, array.shape, flat.view(np.uint8)))
    return items


def from_items(items: Items) -> Tensors:
    return {
        name: data.view(_bfloat16() if dtype == "bfloat16" else dtype).reshape(shape)
        for name, dtype, shape, data in items
    }


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _kind(value: object) -> type | None:
    if isinstance(value, bool | str):
        return bool if isinstance(value, bool) else str
    fits = isinstance(value, float) or (isinstance(value, int) and -(2**63) <= value < 2**63)
    return float if fits else None


def to_settings(values: Mapping[str, Any] | None) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    for name, given in (values or {}).items():
        value = _plain(given)
        if isinstance(value, list | tuple):
            value = [_plain(each) for each in value]
            kinds = {_kind(each) for each in value}
            if kinds == {float} and not all(map(math.isfinite, value)):
                kinds = {None}
        else:
            kinds = {_kind(value)}
        if not isinstance(name, str) or None in kinds or len(kinds) > 1:
            raise InvalidRequest(
                f"the setting {name!r} is {value!r}; a setting has a name, and is a bool, "
                "a 64-bit number, a text, or a list of finite values of one of these kinds"
            )
        settings[name] = value
    return settings


def _metric(value: Any) -> float | str:
    if isinstance(value, str):
        return str(value)
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError):
        return json.dumps(
            value, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x), skipkeys=True
        )


def to_reported_metrics(values: Mapping[str, Any] | None) -> dict[str, float | str]:
    """Take a node's metrics. One that is neither a number nor a text is kept as its JSON."""
    if not isinstance(values, Mapping | None):
        raise InvalidRequest(f"metrics are a dict of numbers, not a {type(values).__name__}")
    return {str(name): _metric(value) for name, value in (values or {}).items()}


def to_metrics(values: Mapping[str, Any] | None) -> dict[str, float]:
    numeric = {}
    for name, value in to_reported_metrics(values).items():
        if isinstance(value, str):
            raise InvalidRequest(f"the metric {name!r} is not one number")
        numeric[name] = value
    return numeric


def to_weight(value: Any) -> int:
    if isinstance(value, numbers.Real) and abs(float(value)) < 2**63 and float(value).is_integer():
        return int(float(value))
    raise InvalidRequest(f"the weight num_examples is {value!r}, and must be a whole number")


def from_state_dict(state_dict: Mapping[str, Any]) -> Tensors:
    """Copy a PyTorch state dict, from any device. A state dict can also be given as it is."""
    return {name: _as_array(value).copy() for name, value in state_dict.items()}


def to_state_dict(tensors: Mapping[str, Any]) -> dict[str, Any]:
    """Give what `load_state_dict` takes. It shares the memory of writable arrays."""
    torch = import_module("torch")
    state = {}
    for name, value in tensors.items():
        array = np.require(_as_array(value), requirements="CW")
        if array.dtype.name == "bfloat16":
            state[name] = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        else:
            state[name] = torch.from_numpy(array)
    return state


def load(file: File) -> Tensors:
    """Read a safetensors file, such as a checkpoint."""
    return from_items(_fl.load(os.fspath(file)))


def save(file: File, tensors: Mapping[str, Any]) -> None:
    """Write a safetensors file, such as the initial model for `roost fl link`."""
    _fl.save(os.fspath(file), to_items(tensors))
