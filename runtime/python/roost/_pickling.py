"""Pickles in journals of earlier releases name this function by this module."""

from roost._values.pickling import future_or_value

__all__ = ["future_or_value"]
