"""Condition monitoring: a machine is judged against what it did when it was known to be well."""

from .monitor import Monitor
from .teachings import finding_in

__all__ = ["Monitor", "finding_in"]
