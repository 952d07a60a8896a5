"""A limit on how often something may happen."""

import math

from protocol import limits
from protocol.errors import BadMessage


class RateLimit:
    """Refuses what comes too often. It allows `limits.BURST` at once, and then `limits.RATE` a second."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._free_at = -math.inf

    def take(self, now: float) -> None:
        self._free_at = max(self._free_at, now - limits.BURST / limits.RATE)
        if self._free_at >= now:
            raise BadMessage("too-many", f"over {limits.RATE} {self._what} a second")
        self._free_at += 1 / limits.RATE
