"""Rounds that open because a sensor has changed, and what agents are told of each other's events."""

import math

from protocol.messages import Changed


class Changes:
    """Allows `burst` rounds at once, and after that one in `every` seconds. A change beyond that waits its turn."""

    def __init__(self, every: float, burst: int = 5) -> None:
        self._burst, self._every = burst, every
        self._spent_until = -math.inf
        self.due = math.inf
        self.events: dict[str, float] = {}  # each agent's last
        self.state_since = 0.0

    def note(self, agent: str, changed: Changed, now: float) -> None:
        if changed.is_event:
            self.events[agent] = now
        self.due = max(now, self._spent_until - (self._burst - 1) * self._every)

    def opened(self, now: float) -> None:
        """Any round will do for a change that waits."""
        if self.due < math.inf:
            self._spent_until = max(self._spent_until, now) + self._every
        self.due = math.inf
