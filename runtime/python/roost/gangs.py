"""What a gang's function gets as its first argument."""

from __future__ import annotations

import os
import pickle
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from roost.errors import EnvironmentFailed, InvalidRequest

if TYPE_CHECKING:
    import socket

    from roost._core.gangs import Membership

T = TypeVar("T")

_OPERATIONS = {"sum": "add", "min": "minimum", "max": "maximum"}


class Member:
    """One of a gang. All members call `barrier`, `broadcast` and `allreduce` in the same order."""

    def __init__(self, place: Membership) -> None:
        self._place = place
        self._listener: socket.socket | None = None
        self.rank = place.rank
        #: Its rank among the members on its host. With one GPU each, also the index of its GPU.
        self.local_rank = place.local_rank
        #: `HOST:PORT`, by rank.
        self.addresses = place.addresses
        self.size = len(self.addresses)
        #: The values of this member's partitions, and their places among the gang's.
        self.partitions: list[Any] = []
        self.partition_indices = place.partition_indices
        variables = dict(place.variables)
        self._variables_before = {name: os.environ.get(name) for name in variables}
        os.environ.update(variables)

    @property
    def listener(self) -> socket.socket:
        """The socket that listens at this member's address, until the function returns."""
        import socket

        if self._listener is None:
            self._listener = socket.socket(fileno=os.dup(self._place.listener))
        return self._listener

    @property
    def spare_addresses(self) -> list[str]:
        """By rank, ports that are reserved but not bound, for a library that binds by itself."""
        return self._place.spare_addresses

    def regroup(self) -> NoReturn:
        """Restart the gang, without using a retry, because a spare address could not be bound."""
        self._place.regroup()
        raise EnvironmentFailed(f"its port {self.spare_addresses[self.rank]} could not be bound")

    def barrier(self) -> None:
        self._place.barrier()

    def broadcast(self, value: T | None = None, root: int = 0) -> T:
        """Give every member the value that `root` passes."""
        import cloudpickle

        given = cloudpickle.dumps(value) if self.rank == root else b""
        return pickle.loads(self._place.broadcast(given, root))  # type: ignore[no-any-return]

    def allreduce(self, numbers: Any, op: str = "sum") -> Any:
        """Give the members' elementwise `sum`, `min` or `max`, with the same bytes on each."""
        import numpy as np

        if op not in _OPERATIONS:
            raise InvalidRequest(f"op is {op!r}, and must be 'sum', 'min' or 'max'")
        result = np.array(numbers, order="C")
        if result.dtype.kind not in "iufc":
            raise InvalidRequest(f"allreduce takes numbers, not {result.dtype}")
        flat, operation = result.reshape(-1), getattr(np, _OPERATIONS[op])

        def combine(offset: int, theirs: bytes) -> None:
            ours = flat[offset // flat.itemsize :][: len(theirs) // flat.itemsize]
            operation(ours, np.frombuffer(theirs, flat.dtype), out=ours)

        self._place.allreduce(flat.view(np.uint8), flat.itemsize, f"{op}, {flat.dtype}", combine)
        return result if result.ndim else result.item()

    def _leave(self) -> None:
        for name, value in self._variables_before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        if self._listener is not None:
            self._listener.close()
        self._place.leave()
