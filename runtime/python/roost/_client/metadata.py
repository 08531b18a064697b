"""Nested dicts that a cluster's clients share, for `Client.set_metadata`."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from roost._client.datasets import Datasets
from roost._futures import asynchrony
from roost.lock import Lock

if TYPE_CHECKING:
    from roost.client import Client


def store(client: Client, path: list[Hashable], value: object) -> None:
    """Each first key is one value in the scheduler, which is replaced whole."""
    values = Datasets(client, "metadata")
    with asynchrony.blocking(), Lock(f"the metadata {path[0]!r}", client):
        top = inner = {path[0]: values.get(path[0], {})}
        for key in path[:-1]:
            inner = inner.setdefault(key, {})
        inner[path[-1]] = value
        values.publish(path[0], top[path[0]], override=True)


def load(client: Client, path: list[Hashable]) -> Any:
    found: Any = Datasets(client, "metadata")
    for key in path:
        found = found[key]
    return found
