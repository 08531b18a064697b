"""The versions of Python and its packages, for `Client.get_versions`."""

from __future__ import annotations

import platform
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import Any

from roost import _core, errors

_PACKAGES = ("cloudpickle", "dask", "numpy", "pandas")


def _version_of(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def of_this_process(packages: Iterable[str]) -> dict[str, Any]:
    """It imports no package, since a worker would keep that in memory."""
    python = platform.python_version()
    installed = {name: _version_of(name) for name in (*_PACKAGES, *packages)}
    return {
        "host": {"python": python, "OS": platform.system(), "machine": platform.machine()},
        "packages": {"python": python, "roost": _core.version, **installed},
    }


def check(client: Mapping[str, Any], workers: Mapping[str, Mapping[str, Any]]) -> None:
    """Raise if a worker differs from the client, naming one worker for each other version."""
    differing: dict[tuple[str, str | None], str] = {}
    for slot, found in workers.items():
        for name, version in found["packages"].items():
            if version != client["packages"][name]:
                differing.setdefault((name, version), slot)
    if differing:
        raise errors.InvalidRequest(
            "; ".join(
                f"{name} is {client['packages'][name] or 'absent'} here, and "
                f"{version or 'absent'} on {slot}"
                for (name, version), slot in differing.items()
            )
        )
