"""Condition monitoring: a machine is judged against what it did when it was known to be well."""

from .monitor import Monitor

__all__ = ["Monitor"]
