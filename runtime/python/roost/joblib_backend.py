"""The backend behind `joblib.parallel_config(backend="roost")`."""

from roost.adapters.joblib_backend import RoostBackend, RoostRun

__all__ = ["RoostBackend", "RoostRun"]
