"""A Flower app's folder: its `pyproject.toml`, and the two apps that it names."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

from flwr.common.config import flatten_dict, get_project_config
from flwr.supercore.object_ref import load_app

from roost.errors import InvalidRequest


class Project:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder).absolute()
        try:
            self._flower = get_project_config(self.folder)["tool"]["flwr"]
        except (OSError, ValueError) as fault:
            raise InvalidRequest(f"{folder} is not a Flower app: {fault}") from None

    def reference(self, component: str) -> str:
        """Give `MODULE:NAME` of its `serverapp` or `clientapp`."""
        reference = self._flower["app"]["components"].get(component)
        if not isinstance(reference, str):
            raise InvalidRequest(f"{self.folder}/pyproject.toml names no {component}")
        return reference

    def run_config(self, overrides: dict[str, Any]) -> dict[str, Any]:
        config = flatten_dict(self._flower["app"].get("config", {}))
        for name, value in overrides.items():
            if name not in config:
                known = ", ".join(config) or "nothing"
                raise InvalidRequest(f"the app's config has no '{name}'; it has {known}")
            wanted = type(config[name])
            if (
                type(value) is not wanted
                and wanted is not str
                and (type(value), wanted) != (int, float)
            ):
                raise InvalidRequest(
                    f"the config '{name}' is {value!r}, and must be of type {wanted.__name__}, "
                    f"like {config[name]!r}. Each NAME=VALUE needs its own --config"
                )
            config[name] = wanted(value)
        return dict(config)

    def simulated_nodes(self) -> int:
        federations = self._flower.get("federations", {})
        options = federations.get(federations.get("default"), {}).get("options", {})
        return int(options.get("num-supernodes", 10))


@functools.cache
def load(reference: str, folder: str) -> Any:
    """Import the app, once in each process."""
    return load_app(reference, ImportError, folder)
