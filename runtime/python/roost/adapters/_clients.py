"""Chooses the client for a library's call that names none."""

from __future__ import annotations

import threading

from roost._futures import open_clients
from roost.client import Client
from roost.errors import InvalidRequest

_lock = threading.RLock()
_own: list[Client] = []


def current_client() -> Client:
    """Give the default client, or else one of a local cluster that lasts as long as the program."""
    try:
        return open_clients.default_client()
    except InvalidRequest:
        with _lock:
            if not _own or _own[0] not in open_clients.clients:
                _own[:] = [Client(set_as_default=False)]
            return _own[0]
