"""Telling the gateway how the sensors are: when that changes, and seldom otherwise."""

import logging
import math
from collections.abc import Callable

from protocol.messages import Message, SensorHealth, Sensors

log = logging.getLogger(__name__)

REPEAT = 300.0  # seconds after which a report is sent again, with new ages, in case it was lost
LOOK = 1.0, 60.0  # seconds between looks, at least and at most
BACK_OFF = 0.25  # of the time since the last change; a sensor often comes back soon, and its habits form early

Look = Callable[[float], tuple[dict[str, SensorHealth], float]]
"""Gives each sensor's health at a moment, and the first moment at which silence would change one."""


class HealthReports:
    """Looks at an agent's sensors now and then, logs a change of health, and sends it to the gateway."""

    def __init__(self, agent: str, session: int, look: Look | None, say: Callable[[Message], None]) -> None:
        self._agent, self._session, self._look, self._say = agent, session, look, say
        self.due = math.inf
        self._states: dict[str, str] = {}
        self._well = False
        self._changed_at = self._repeat_at = 0.0

    def start(self, now: float) -> None:
        """The agent has been welcomed."""
        self._repeat_at = now
        self.look(now)

    def pause(self) -> None:
        self.due = math.inf

    def after_round(self, now: float) -> None:
        """So that no sensor is still called silent beside a vote that it has just fed."""
        if not self._well and self.due < math.inf and now - self._changed_at < REPEAT:
            self.look(now)

    def look(self, now: float) -> None:
        if self._look is None:
            return
        sensors, due = self._look(now)
        states = {name: each.health for name, each in sensors.items()}
        if states != self._states:
            self._log(states)
            self._changed_at = self._repeat_at = now
        self._states, self._well = states, set(states.values()) <= {"ok"}
        if now >= self._repeat_at:
            self._repeat_at = now + REPEAT
            self._say(Sensors(self._session, sensors))
        longest = LOOK[1] if self._well else LOOK[1] / 4
        wait = min(longest, BACK_OFF * (now - self._changed_at), due - now + 0.01 if due > now else math.inf)
        self.due = now + max(LOOK[0], wait)

    def _log(self, states: dict[str, str]) -> None:
        """A failed read is logged by its input, with the cause, and in one line for all the sensors of a device."""
        for name, state in states.items():
            before = self._states.get(name, "never-heard")
            if state not in (before, "unreadable") and (before, state) != ("never-heard", "ok"):
                log.log(logging.INFO if state == "ok" else logging.WARNING, "%s: %s is %s", self._agent, name, state)
