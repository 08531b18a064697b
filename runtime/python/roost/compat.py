"""`install()` makes imports of Dask's `distributed` and `dask_jobqueue` give Roost."""

# Stored actors that use Dask's `get_worker` or `secede` name the first two by this module.
from roost.adapters.compat import _get_worker, _keep_slot, install  # noqa: F401

__all__ = ["install"]
