"""Hooks through which a module reaches code that it must not import.

That is a library that the program may never use, or a higher layer of Roost. `import roost` loads
this module, in every worker too, so it imports next to nothing.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    from roost.client import Client

# The only calls from a lower layer to a higher one. `roost/__init__.py` supplies them.

#: Gives the class `Client`, for `Future.client`, `LocalCluster.get_client` and `Executor`.
client_class: Callable[[], type[Client]]
#: Gives the class that `Client(asynchronous=True)` makes.
asynchronous_client_class: Callable[[], type[Client]]
#: Gives the cluster-wide lock that the pickler sends in place of Dask's `SerializableLock`.
replace_dask_lock: Callable[[Any], Any]
#: Calls `roost.compat.install`, in a worker whose client has called it.
install_compat: Callable[[], None]


class _Loader:
    """Loads a module with its usual loader, and then runs the actions that wait for it."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        for action in _actions.pop(self._spec.name, ()):
            action(module)


class _Finder:
    """Gives a `_Loader` to each module that an action waits for."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in _actions:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                if spec.loader is not None:
                    spec.loader = _Loader(spec)  # type: ignore[assignment]
                return spec
        return None


_actions: dict[str, list[Callable[[Any], object]]] = {}
_finder = _Finder()


def when_imported(name: str, action: Callable[[Any], object]) -> None:
    """Call `action(module)` once that module has been imported: now, if it has."""
    if module := sys.modules.get(name):
        action(module)
        return
    waiting = _actions.setdefault(name, [])
    if action not in waiting:
        waiting.append(action)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
