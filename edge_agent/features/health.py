"""Whether a sensor is working, judged by its own habits. docs/health.md gives the rules. It never changes a reading."""

import math

from msgspec import Struct

from protocol.messages import Health

from .base import Value

FAR = 5.0  # times its usual length, after which a silence or an unchanging value is a fault
SHORTEST = 15.0  # seconds; a shorter silence may be the network's
HALF_LIFE = 7 * 86_400.0  # seconds in which a long spell of the past counts half
DAY = 86_400.0  # seconds for which an irregular sensor is watched before it is judged, since nights differ from days
FEWEST_GAPS, FEWEST_CHANGES = 5, 20  # that make a habit
FAILURES = 3  # in a row; fewer are routine while a value still stands
REPEATS = 30  # of one value, before it can be stuck
MISSED = 5  # parts in a row without a measurement, before a keyed sensor can be silent
MISSED_KEPT = 1000  # keys


class Spells(Struct, array_like=True):
    """Remembers how long something has lasted so far, such as the gaps between reports."""

    count: int = 0
    total: float = 0.0
    longest: float = 0.0
    second: float = 0.0

    @property
    def usual(self) -> float:
        """The longest that is no fault. Once there are many, the very longest may have been one, and is left out."""
        return self.second if self.count >= FEWEST_CHANGES else self.longest

    def add(self, length: float) -> None:
        fade = 0.5 ** (length / HALF_LIFE)
        self.count += 1
        self.total += length
        self.longest *= fade
        self.second *= fade
        if length > self.longest:
            self.second, self.longest = self.longest, length
        elif length > self.second:
            self.second = length

    def limit(self, regular: bool) -> float:
        return max(SHORTEST, FAR * self.usual) if regular else max(FAR * self.longest, DAY)


class Habits(Struct, array_like=True):
    """What is known of one sensor's reports. It outlasts a restart."""

    gaps: Spells
    runs: Spells  # for which a value stood unchanged
    misses: Spells  # of a keyed sensor, in parts
    value: Value | None = None  # the latest
    resting: Value | None = None  # the value of the longest run
    repeats: int = 0  # of the latest value
    run: float = 0.0  # seconds over which it was repeated
    silent: bool = False  # stays so until it reports, also over a break in the listening


class HealthTracker:
    """Learns how one sensor reports, and says when it departs from that."""

    def __init__(self, *, keyed: bool, may_be_silent: bool) -> None:
        self._keyed, self._may_be_silent = keyed, may_be_silent
        self.habits = Habits(Spells(), Spells(), Spells())
        self.heard: float | None = None  # when it last gave a value
        self.failures = 0  # reads or messages since then that gave none
        self._listening_since = math.inf
        self._proven = False  # by a value in this run; until then, a message about something else passes for a failure
        self._missed: set[str] = set()

    def report(self, value: Value | None, now: float, retained: bool) -> None:
        habits = self.habits
        if value is None:
            self.failures += 1
            return
        if retained and value == habits.value and not self.failures:
            return
        gap = 0.0
        if self.heard is not None and self._listening_since <= self.heard <= now and not retained:
            habits.gaps.add(gap := now - self.heard)
        habits.run += gap
        if value == habits.value:
            habits.repeats += 1
        else:
            if habits.run >= habits.runs.longest:
                habits.resting = habits.value
            habits.runs.add(habits.run)
            habits.value, habits.repeats, habits.run = value, 0, 0.0
        if self._missed:
            habits.misses.add(len(self._missed))
            self._missed.clear()
        self.heard, self.failures, habits.silent, self._proven = now, 0, False, True

    def missed(self, key: str) -> None:
        """A round has asked for a part that this sensor has not measured."""
        if len(self._missed) < MISSED_KEPT:
            self._missed.add(key)

    def listen(self, listening: bool, now: float) -> None:
        self._listening_since = min(now, self._listening_since) if listening else math.inf

    def judge(self, now: float, has_value: bool) -> Health:
        """`has_value` is false before the first value, past `max_age`, and while the device says that it has none."""
        if now >= self.overdue_at or len(self._missed) >= max(MISSED, FAR * self.habits.misses.usual):
            self.habits.silent = self.heard is not None
        lapsed = self.habits.silent or not (has_value or self._keyed or self._may_be_silent)
        if (self.failures and (lapsed or self.heard is None)) or (self._proven and self.failures >= FAILURES):
            return "unreadable"
        if self.heard is None and not (has_value or self._may_be_silent):
            return "never-heard"
        return "silent" if lapsed else "stuck" if self._is_stuck() else "ok"

    @property
    def overdue_at(self) -> float:
        """When its silence will be far past its usual gap. A line may stand still, so parts are counted instead."""
        gaps, runs = self.habits.gaps, self.habits.runs
        if self.heard is None or self._keyed or self._may_be_silent or gaps.count < FEWEST_GAPS:
            return math.inf
        is_state = isinstance(self.habits.value, str) or self.habits.value in (0, 1)
        on_change = is_state and runs.count > gaps.count / 4  # as a door reports, or a meter that has come to rest
        regular = not on_change and gaps.usual <= FAR * gaps.total / gaps.count
        return max(self.heard, self._listening_since) + gaps.limit(regular)

    def _is_stuck(self) -> bool:
        """Nothing is stuck at a value where it is known to rest, and a switch or a text may stand for any time."""
        habits, runs = self.habits, self.habits.runs
        if habits.repeats < REPEATS or runs.count < FEWEST_CHANGES or isinstance(habits.value, str):
            return False
        restless = runs.count > 0.8 * (habits.gaps.count - habits.repeats)
        limit = runs.limit(restless)
        rests_here = habits.value == habits.resting and runs.longest > FAR * runs.total / runs.count
        return habits.run > limit and habits.value not in (0, 1) and not rests_here
