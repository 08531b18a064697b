"""Passes on the folders of `sys.path` that another process would not search by itself."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

#: Stands for the folders that the other process has of its own.
_ITS_OWN = ""
#: In a worker, the folders of its environment, with which `sys.path` starts. Their modules come
#: before any of the client's.
of_environment: list[str] = []


def extra_folders(folders: Iterable[str], is_usual: Callable[[str], bool]) -> list[str]:
    """Leave the usual ones out, and mark which of the rest are searched after them."""
    kept: dict[str, None] = {}
    for each in folders:
        if is_usual(each):
            kept.pop(_ITS_OWN, None)
            kept[_ITS_OWN] = None
        else:
            kept[each] = None
    return list(kept)


def extend(folders: list[str]) -> None:
    """Add what `extra_folders` gave."""
    middle = folders.index(_ITS_OWN) if _ITS_OWN in folders else len(folders)
    first = len(of_environment)
    sys.path[first:first] = [each for each in folders[:middle] if each not in sys.path]
    sys.path += [each for each in folders[middle + 1 :] if each not in sys.path]
