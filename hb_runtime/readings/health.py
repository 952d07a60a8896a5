"""Whether a sensor works, and until when its value is believed. docs/health.md gives the rules."""

import math

from protocol.messages import Health

from .habits import FAR, SHORTEST, Habits
from .values import Value

FAILURES = 3  # in a row; fewer are routine while a value still stands
MISSED = 5  # parts in a row without a measurement, before a keyed sensor can be silent
MISSED_KEPT = 1000  # keys
RECONNECT = 120.0  # seconds for a device to find a broker that has come back
AWAKE, NAPS = 180.0, 2  # a device that is online for fewer seconds, this often in a row, sleeps between its reports


class HealthTracker:
    """Follows one sensor's reports, its device's word on being online, and whether either could be heard.

    `max_age` takes the place of the silence that its habits allow; with `math.inf`, silence is never a fault.
    """

    def __init__(self, *, keyed: bool = False, max_age: float | None = None) -> None:
        self._keyed, self._max_age = keyed, max_age
        self.habits = Habits()
        self.heard: float | None = None  # when it last gave a value
        self.failures = 0  # reads or messages since then that gave none
        self._listening_since = math.inf
        self._excused_until = -math.inf  # after a break in the listening
        self._silent_at = -math.inf  # when it was found so
        self._offline: dict[str, float] = {}  # from when, by the topic that said so
        self._woke = -math.inf
        self._proven = False  # by a value in this run; until then, a message about something else passes for a failure
        self._missed: set[str] = set()

    def report(self, value: Value | None, now: float, retained: bool) -> None:
        """None counts as a failure. `retained` marks a copy of an earlier report, of unknown age."""
        habits = self.habits
        if value is None:
            self.failures += 1
            return
        if retained and value == habits.value and not self.failures:
            return
        gap = None
        if self.heard is not None and self._listening_since <= self.heard <= now and not (retained or self._offline):
            gap = None if self.failures or (self.heard < self._woke and habits.naps < NAPS) else now - self.heard
        habits.learn(value, gap, overdue=now >= self._overdue_at)
        if self._missed:
            habits.misses.add(len(self._missed))
            self._missed.clear()
        if not retained:
            self._offline.clear()
        self.heard, self.failures, habits.silent, self._proven = now, 0, False, True

    def unchanged(self, now: float) -> None:
        """Its device has sent only what else has changed. That does not make a value last past `max_age`."""
        if not self.failures and self._max_age is None:
            run, repeats = self.habits.run, self.habits.repeats
            self.report(self.habits.value, now, retained=False)
            self.habits.run, self.habits.repeats = run, repeats

    def missed(self, key: str) -> None:
        """A round has asked for a part that this sensor has not measured."""
        if len(self._missed) < MISSED_KEPT:
            self._missed.add(key)

    def available(self, topic: str, online: bool, now: float) -> None:
        """Take what an availability topic says."""
        if online:
            self._woke = now if self._offline.pop(topic, math.inf) <= now or self.habits.naps >= NAPS else self._woke
        elif topic not in self._offline:
            if self._woke > -math.inf:
                self.habits.naps = self.habits.naps + 1 if now - self._woke < AWAKE else 0
            if self.habits.naps < NAPS:
                self._offline[topic] = max(now, self._excused_until)
            else:
                self._woke = -math.inf

    def offline_on(self, now: float) -> list[str]:
        return [topic for topic, since in self._offline.items() if since <= now]

    def listen(self, listening: bool, now: float) -> None:
        """Say whether a report could arrive. What went wrong just before a break was the break's doing."""
        if listening and self._listening_since == math.inf:
            self._listening_since = now
            self._excused_until = now + RECONNECT if self._excused_until == math.inf else self._excused_until
        elif not listening and self._listening_since < math.inf:
            self._note_silence(now)
            self.habits.silent &= self._silent_at < now - SHORTEST
            self._offline = {topic: since for topic, since in self._offline.items() if since < now - SHORTEST}
            self._listening_since = self._excused_until = math.inf

    def judge(self, now: float, has_value: bool) -> Health:
        """`has_value` is false before the first value, past `max_age`, and while the device says that it has none."""
        self._note_silence(now)
        if self.offline_on(now):
            return "disconnected"
        lapsed = self.habits.silent or not (has_value or self._keyed)
        if (self.failures and (lapsed or self.heard is None)) or self._keeps_failing:
            return "unreadable"
        if self.heard is None and not has_value:
            return "never-heard"
        return "silent" if self.habits.silent else "stuck" if self.habits.is_stuck else "ok"

    @property
    def believed_until(self) -> float:
        """When its latest value stops being believed, unless it reports again. That may have passed."""
        if self.habits.is_stuck or (self._max_age is None and (self.habits.silent or self._keeps_failing)):
            return -math.inf
        return min([self._overdue_at if self._max_age is None else math.inf, *self._offline.values()])

    @property
    def due(self) -> float:
        """When the mere passing of time would change its health."""
        return min([self._overdue_at, *self._offline.values()])

    @property
    def _keeps_failing(self) -> bool:
        return self._proven and self.failures >= FAILURES

    @property
    def _overdue_at(self) -> float:
        """A line may stand still, so a keyed sensor is judged by the parts that pass it instead."""
        if self.heard is None or self._keyed:
            return math.inf
        start = max(self.heard, self._listening_since)
        return max(start + (self._max_age or self.habits.longest_silence), self._excused_until)

    def _note_silence(self, now: float) -> None:
        if self.heard is None or self.habits.silent:
            return
        if now >= (overdue_at := self._overdue_at):
            self.habits.silent, self._silent_at = True, overdue_at
        elif len(self._missed) >= max(MISSED, FAR * self.habits.misses.usual):
            self.habits.silent, self._silent_at = True, now
