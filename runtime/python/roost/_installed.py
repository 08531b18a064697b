"""Tells the standard library and installed packages from a user's own modules."""

from __future__ import annotations

import os
import sys

_PACKAGE_FOLDERS = frozenset({"site-packages", "dist-packages"})
_STANDARD = os.path.dirname(os.__file__)  # noqa: PTH120
_STANDARD_ARCHIVE = "python{}{}.zip".format(*sys.version_info)
_ROOST = os.path.dirname(__file__)  # noqa: PTH120


def is_installed(path: str) -> bool:
    """Whether a file or folder belongs to Python or its packages, as workers have too."""
    return (
        not _PACKAGE_FOLDERS.isdisjoint(path.split(os.sep))  # noqa: PTH206
        or f"{path}/".startswith((f"{_STANDARD}/", f"{_ROOST}/"))
        or path.endswith(_STANDARD_ARCHIVE)
    )


def is_users_own(spec: object) -> bool:
    """Whether a module's spec leads to files that its user may edit. A built-in one has none."""
    if getattr(spec, "has_location", False):
        return not is_installed(spec.origin)  # type: ignore[attr-defined]
    folders = getattr(spec, "submodule_search_locations", None) or ()
    return not all(map(is_installed, folders))


def is_library(module: str) -> bool:
    """Whether it is beyond the standard library and what Roost itself needs."""
    package = module.partition(".")[0]
    return package not in sys.stdlib_module_names and package not in ("roost", "cloudpickle")
