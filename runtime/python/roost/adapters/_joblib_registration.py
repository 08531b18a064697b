"""Tells joblib of Roost's backend, which is imported only if a program selects it."""

from __future__ import annotations

from typing import Any


def _make_backend(**settings: Any) -> object:
    from roost.adapters.joblib_backend import RoostBackend

    return RoostBackend(**settings)


def register_backend(joblib: Any, name: str) -> None:
    joblib.register_parallel_backend(name, _make_backend)
