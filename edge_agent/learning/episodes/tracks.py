"""What is kept of one sensor's past: a `Switch` for on, off and texts, and a `Level` for numbers."""

import math

from msgspec import Struct

MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0
LONG_AGO = -7 * DAY  # when a sensor that has never changed did so


def weight_of(seconds: float, memory: float) -> float:
    """The weight of so many new seconds in an average over about the last `memory` seconds."""
    return -math.expm1(-seconds / memory)


class Track(Struct):
    """Counts a sensor's changes, and those among them that only followed a change of the task's state."""

    changed: float = LONG_AGO
    before: float = LONG_AGO  # the change before the last
    changes: float = 0.0
    echoes: float = 0.0
    is_fresh: bool = False  # no round has opened since it changed
    age: float = 0.0  # seconds for which it has had a value

    def count_change(self, time: float, memory: int = 16) -> None:
        self.is_fresh, self.before, self.changed = True, self.changed, time
        self.changes, self.echoes = self.changes * (1 - 1 / memory) + 1, self.echoes * (1 - 1 / memory)

    def usual_weight(self, seconds: float, memory: float = 14 * DAY) -> float:
        self.age += seconds
        return seconds / min(self.age, max(memory, seconds)) if seconds else 0.0


class Switch(Track):
    """A sensor that says 0, 1 or a text. Each change is an event."""

    value: float | str = 0.0
    raised: float = LONG_AGO  # when it last became 1
    on: float = 0.0  # the share of the time at 1
    activity: float = 0.0  # the share of recent minutes with a change
    events: int = 0

    @property
    def is_effect(self) -> bool:
        """Whether the task's state switches it, on and off."""
        return self.changes > 2.5 and self.echoes > 0.7 * self.changes

    def report(self, value: float | str, time: float) -> bool:
        if value == self.value:
            return False
        self.activity += 0.1 * min(1.0, (time - self.changed) / MINUTE)
        self.value, self.events = value, self.events + 1
        self.raised = time if value == 1 else self.raised
        self.count_change(time)
        return True

    def follow(self, seconds: float) -> None:
        self.on += self.usual_weight(seconds) * ((self.value == 1) - self.on)
        self.activity *= 1 - weight_of(seconds, 10 * MINUTE)


class Level(Track):
    """A sensor that gives a number. One that only rises is a total, such as of energy, and is read as its rate."""

    raw: float = 0.0
    raw_since: float = 0.0
    rises: int = 0
    falls: int = 0
    rate_until: float = 0.0
    value: float = 0.0
    last: list[float] = []  # the values in the last three rounds
    mean: float = 0.0
    spread: float = 0.0  # the mean distance from the mean
    recent: float = 0.0  # the mean of the last two hours
    trend_spread: float = 0.0  # the mean distance from that
    step: float = 0.0  # how far it usually moves in a minute
    far_out: int = 0  # rounds in a row, with the sign of the side
    restlessness: float = 0.0  # the same in the last quarter of an hour

    @property
    def is_total(self) -> bool:
        return self.rises >= 4 + 30 * self.falls

    @property
    def is_effect(self) -> bool:
        """Whether it jumps when the state does, as a light sensor beside a lamp. One way is enough: it may stick."""
        return self.changes > 2.5 and self.echoes > 0.35 * self.changes

    def report(self, raw: float, time: float, longest_step: float = 15 * MINUTE) -> bool:
        """Whether this is a jump. A total that stands still for `longest_step` seconds has a rate of 0."""
        if raw == self.raw:
            return False
        was_total, before, took = self.is_total, self.value, max(1.0, time - self.raw_since)
        self.rises += raw > self.raw
        self.falls += raw < self.raw and not (was_total and raw < self.raw / 4)  # a counter may start again
        rate = max(0.0, raw - self.raw) * HOUR / took if took < longest_step else 0.0
        self.raw, self.raw_since, self.rate_until = raw, time, time + max(2 * took, 2 * MINUTE)
        self.value = rate if self.is_total else raw
        if self.is_total != was_total:
            self.age = 0.0
        elif self.age and abs(self.value - before) > max(self.spread, 6 * self.step, 4 * self.restlessness):
            self.count_change(time)
            return True
        return False

    def follow(self, seconds: float, now: float) -> None:
        if self.is_total and now > self.rate_until:
            self.value = 0.0
        if not self.age:
            self.mean, self.recent, self.last = self.value, self.value, [self.value] * 3
        value, usual = self._believed(), self.usual_weight(seconds)
        before, self.last = sorted(self.last)[1], [*self.last[1:], value]
        moved = abs(sorted(self.last)[1] - before)  # of the median, which passes over a single dropout
        self.mean += usual * (value - self.mean)
        self.spread += usual * (abs(value - self.mean) - self.spread)
        self.recent += weight_of(seconds, 2 * HOUR) * (value - self.recent)
        self.trend_spread += usual * (abs(value - self.recent) - self.trend_spread)
        self.restlessness *= 1 - weight_of(seconds, 15 * MINUTE)
        self.restlessness += moved / 15
        root = math.sqrt(self.step)  # a mean of roots makes little of a few wild spells
        self.step = (root + usual * (math.sqrt(self.restlessness) - root)) ** 2

    def _believed(self) -> float:
        """A glitch must not spoil the statistics, so a value far out is believed only as it lasts."""
        off, reach = self.value - self.mean, 8 * self.spread * 4.0 ** abs(self.far_out)
        if not 0 < reach < abs(off):
            self.far_out = 0
            return self.value
        self.far_out = (self.far_out if self.far_out * off > 0 else 0) + (1 if off > 0 else -1)
        return self.mean + math.copysign(reach, off)
