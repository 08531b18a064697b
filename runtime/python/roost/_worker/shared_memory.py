"""Has Python's resource tracker delete the shared memory that a worker made, and no other.

The nanny lets a killed worker's tracker finish. But Python also tracks a segment that a task has
only attached to, which is the client's or another task's to delete.
"""

from __future__ import annotations

import os
from types import SimpleNamespace
from typing import Any


def track_only_created(shared_memory: Any) -> None:
    system, tracker = shared_memory._posixshmem, shared_memory.resource_tracker
    just_created: set[str] = set()

    def shm_open(name: str, flags: int, mode: int = 0o777) -> int:
        descriptor: int = system.shm_open(name, flags, mode=mode)
        if flags & os.O_CREAT:
            just_created.add(name)
        return descriptor

    def register(name: str, kind: str) -> None:
        if name in just_created:
            just_created.discard(name)
            tracker.register(name, kind)

    def unregister(name: str, kind: str) -> None:
        tracker.register(name, kind)  # Or the tracker would complain of a name that it lacks.
        tracker.unregister(name, kind)

    shared_memory._posixshmem = SimpleNamespace(shm_open=shm_open, shm_unlink=system.shm_unlink)
    shared_memory.resource_tracker = SimpleNamespace(register=register, unregister=unregister)
