"""Reads the defaults of dask-jobqueue's clusters, from `jobqueue.yaml` and Dask's other sources."""

from __future__ import annotations

import importlib.util
import os
from pathlib import Path
from typing import Any

from roost.errors import InvalidRequest

#: dask-jobqueue's own file has these, which say nothing about Roost's clusters.
_OF_DASK = {
    "worker_command": "distributed.cli.dask_worker",
    "name": "dask-worker",
    "shebang": "#!/usr/bin/env condor_submit",
}


def _table(place: str, value: object) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise InvalidRequest(f"in Dask's configuration, {place} is {value!r}, and must have keys")
    return {str(name).replace("-", "_"): each for name, each in (value or {}).items()}


def _configuration() -> dict[str, Any]:
    if importlib.util.find_spec("dask") is not None:
        import dask.config

        return _table("jobqueue", dask.config.get("jobqueue", None))
    folders = ["/etc/dask", "~/.config/dask", os.environ.get("DASK_CONFIG", "")]
    for folder in filter(None, folders):
        if (file := Path(folder).expanduser() / "jobqueue.yaml").exists():
            raise InvalidRequest(
                f"Roost reads {file} through Dask: install dask, or give config_name=False to "
                "leave the file aside"
            )
    return {}


def defaults(section: str, is_required: bool) -> dict[str, Any]:
    """Give the keywords that are set under `jobqueue: SECTION:`."""
    found = _configuration().get(section.replace("-", "_"))
    if found is None and is_required:
        raise InvalidRequest(f"Dask's configuration has no jobqueue.{section}")
    keys = _table(f"jobqueue.{section}", found)
    if isinstance(keys.get("walltime"), int):
        raise InvalidRequest(
            f"jobqueue.{section}.walltime is the number {keys['walltime']}, as YAML also reads "
            "1:30:00; put the time in quotes"
        )
    return {
        name: value
        for name, value in keys.items()
        if value not in (None, [], {}) and value != _OF_DASK.get(name)
    }
