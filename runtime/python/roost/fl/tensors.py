"""Dicts of NumPy arrays, settings and metrics, and the forms in which the extension takes them."""

from __future__ import annotations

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
Setting = bool | int | float | str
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


def to_settings(values: Mapping[str, Any] | None) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    for name, given in (values or {}).items():
        value = given.item() if isinstance(given, np.generic) else given
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        too_large = isinstance(value, int) and not -(2**63) <= value < 2**63
        if not isinstance(name, str) or not isinstance(value, Setting) or too_large:
            raise InvalidRequest(
                f"the setting {name!r} is {value!r}; a setting has a name, and is a bool, "
                "a 64-bit number or a text"
            )
        settings[name] = value
    return settings


def to_metrics(values: Mapping[str, Any] | None) -> dict[str, float]:
    if not isinstance(values, Mapping | None):
        raise InvalidRequest(f"metrics are a dict of numbers, not a {type(values).__name__}")
    metrics = {}
    for name, value in (values or {}).items():
        try:
            metrics[str(name)] = float(value.item() if hasattr(value, "item") else value)
        except (TypeError, ValueError, RuntimeError):
            raise InvalidRequest(f"the metric {name!r} is not one number") from None
    return metrics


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
