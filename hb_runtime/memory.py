"""Giving freed memory back to the system."""

import ctypes
import sys

from .loop import IdleNode

EVERY = 60.0  # seconds


class MemoryTrimmer(IdleNode):
    """Has glibc return what learning has freed, about 1 MiB that it would keep. Elsewhere it does nothing."""

    def __init__(self) -> None:
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
        self._due = 0.0

    def next_wake(self) -> float:
        return self._due

    def wake(self, now: float) -> None:
        self._due = now + EVERY
        if self._trim:
            self._trim(0)
