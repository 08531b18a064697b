"""Pickles in journals and study records of earlier releases name these two by this module."""

from roost._values.pickler import _fill_class, _shared_generator

__all__ = ["_fill_class", "_shared_generator"]
