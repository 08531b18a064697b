"""A connection to a cluster, with what the clients that use it share."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import time
import warnings
import weakref
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from roost import _core, errors
from roost.__main__ import command_path
from roost._client.function_sender import FunctionSender
from roost._client.module_context import ModuleContext
from roost._client.preloader import Preloader
from roost._values import needed_modules

#: The links that this process has to close.
_open: list[Link] = []
_HANDOVER_SECONDS_MAX = 60


class Link:
    """A connection, and the functions and modules sent over it. It is closed at exit."""

    def __init__(
        self,
        connection: _core.Connection,
        cluster_file: str | None = None,
        is_task: bool = False,
        preload: object = False,
    ) -> None:
        self.connection = connection
        self.id = connection.id
        self.cluster_file = cluster_file
        self.is_task = is_task
        self.is_closed = False
        self.modules = ModuleContext(connection, is_local=cluster_file is None, is_task=is_task)
        self.functions = FunctionSender(connection, self.modules)
        #: The futures of tasks that were submitted with a key.
        self.keyed: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()
        #: The unfinished futures that were given to `fire_and_forget`.
        self.forgotten: set[Any] = set()
        #: Whether the cluster may have work of this client's that is to outlive it.
        self.has_lasting_work = False
        self.on_close = contextlib.ExitStack()
        if not is_task:
            _open.append(self)
        preloader = Preloader(connection, self.modules)
        if preload is True:
            needed_modules.listeners.append(preloader)
            self.on_close.callback(needed_modules.listeners.remove, preloader)
        elif preload:
            preloader.send([])  # The nannies know the names, but not where to look.

    def close(self) -> None:
        if self.is_task or self.is_closed:
            return
        self.is_closed = True
        if self not in _open:  # This is a forked child, and the parent still uses it.
            return
        _open.remove(self)
        forgotten = self.forgotten.copy() if self.cluster_file is None else set()
        with self.on_close:
            try:
                if self.has_lasting_work and self.cluster_file is not None:
                    self._hand_over()
            finally:
                self.connection.close()
        if unfinished := sum(each.status == "cancelled" for each in forgotten):
            warnings.warn(
                f"closing the local cluster cancelled {unfinished} of the tasks given to "
                "fire_and_forget",
                stacklevel=3,
            )

    def _hand_over(self) -> None:
        """Wait until nannies have the large values that the lasting work needs."""
        end, waited_for = 0.0, None
        while True:
            try:
                self.connection.check_that_work_can_outlive(_HANDOVER_SECONDS_MAX)
            except errors.WaitTimedOut as late:
                if late.task != waited_for:
                    end, waited_for = time.monotonic() + _HANDOVER_SECONDS_MAX, late.task
                if time.monotonic() < end:
                    time.sleep(0.02)
                    continue
                warnings.warn(
                    f"no nanny took the value {late.task} within {_HANDOVER_SECONDS_MAX} s, so the "
                    "work that needs it and was to outlive this client fails",
                    stacklevel=4,
                )
            except errors.Error:  # The cluster is gone, and that work with it.
                pass
            return


def _close_all() -> None:
    for each in reversed(_open.copy()):
        each.close()


_core.set_up(
    command_path(),
    f"{sys.version_info.major}.{sys.version_info.minor}",
    sys.executable,
    str(Path(command_path()).parents[2]),
)
atexit.register(_close_all)
os.register_at_fork(after_in_child=_open.clear)
os.register_at_fork(after_in_child=needed_modules.listeners.clear)
