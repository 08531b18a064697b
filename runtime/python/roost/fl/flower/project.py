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
        except (TypeError, AttributeError):  # Flower's check takes its tables for granted.
            raise InvalidRequest(
                f"in {self.folder}/pyproject.toml, project, tool.flwr.app and its components and "
                "config must be tables"
            ) from None

    def _at(self, *keys: str, default: Any = None) -> Any:
        """Give the value under these keys of `[tool.flwr]`."""
        found = self._flower
        for depth, key in enumerate(keys):
            if not isinstance(found, dict):
                place = ".".join(["tool.flwr", *keys[:depth]])
                raise InvalidRequest(f"in {self.folder}/pyproject.toml, {place} must be a table")
            if key not in found:
                return default
            found = found[key]
        return found

    def reference(self, component: str) -> str:
        """Give `MODULE:NAME` of its `serverapp` or `clientapp`."""
        reference = self._at("app", "components", component)
        if not isinstance(reference, str):
            raise InvalidRequest(f"{self.folder}/pyproject.toml names no {component}")
        return reference

    def run_config(self, overrides: dict[str, Any]) -> dict[str, Any]:
        config = flatten_dict(self._at("app", "config"))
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
        chosen = str(self._at("federations", "default", default=""))
        if chosen and self._at("federations", chosen) is None:
            raise InvalidRequest(
                f"{self.folder}/pyproject.toml lacks its default federation '{chosen}'; add it, or "
                "give --nodes"
            )
        count = self._at("federations", chosen, "options", "num-supernodes", default=10)
        if type(count) is not int or count < 1:
            raise InvalidRequest(
                f"in {self.folder}/pyproject.toml, num-supernodes is {count!r}, and must be a "
                "whole number, 1 or more"
            )
        return count


@functools.cache
def load(reference: str, folder: str) -> Any:
    """Import the app, once in each process."""
    return load_app(reference, ImportError, folder)
