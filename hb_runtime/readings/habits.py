"""How one sensor reports, learnt from its reports: how long it may be quiet, and how long its value may stand."""

import math

from msgspec import Struct, field

from .values import CODES, Value

FAR = 5.0  # times its usual length, after which a silence or an unchanging value is a fault
SHORTEST = 40.0  # seconds; a shorter silence may be a broker that has died, which takes 30 to notice
STEADY_LOAD = 1800.0  # seconds for which a meter that goes quiet at rest may do so under load too
HOUR, DAY = 3600.0, 86_400.0
HALF_LIFE = 7 * DAY  # in which a long spell of the past counts half
FEW, MANY = 5, 20  # reports or changes that begin a habit, and that settle it
RECENT = 50  # reports that a running average follows
NEAR = 0.1  # of the way from a resting value to the sensor's mean
REPEATS = 30  # of one value, before it can be stuck


class Spells(Struct, array_like=True):
    """Remembers how long something has lasted so far."""

    count: int = 0
    total: float = 0.0
    longest: float = 0.0
    second: float = 0.0

    @property
    def usual(self) -> float:
        """The longest that is no fault. Once there are many, the very longest may have been one, and is left out."""
        return self.second if self.count >= MANY else self.longest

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


class Gaps(Spells, array_like=True):
    """Remembers the gaps between reports. One that ends with no change shows that the sensor reports unprompted."""

    unprompted: int = 0
    unprompted_total: float = 0.0
    latest: float = 0.0
    pace: float = 0.0  # the recent gaps' mean
    even: float = 0.0  # the share of recent gaps that were about as long as the one before
    overdue: float = 0.0  # how many of the recent gaps were

    @property
    def is_even(self) -> bool:
        return self.even > 0.7

    def learn(self, gap: float, *, changed: bool) -> None:
        weight = 1 / min(self.count + 1, RECENT)
        self.even += weight * ((not self.count or self.latest / 1.5 <= gap <= self.latest * 1.5) - self.even)
        self.pace += weight * (gap - self.pace)
        self.latest = gap
        self.add(gap)
        if not changed:
            self.unprompted += 1
            self.unprompted_total += gap


class Habits(Struct, array_like=True):
    """What is known of one sensor's reports. It outlasts a restart, so new fields go at the end."""

    gaps: Gaps = field(default_factory=Gaps)  # after a value that is not low
    runs: Spells = field(default_factory=Spells)  # for which a value stood unchanged
    misses: Spells = field(default_factory=Spells)  # of a keyed sensor, in parts
    value: Value | None = None  # the latest
    resting: Value | None = None  # the value of the longest run
    repeats: int = 0  # of the latest value
    run: float = 0.0  # seconds over which it was repeated
    silent: bool = False  # stays so until it reports, also over a break in the listening
    low_gaps: Gaps = field(default_factory=Gaps)  # after off, 0 or a value near 0, where many devices go quiet
    mean: float = 0.0  # of its recent numbers that were not low
    numbers: list[float] = []  # its first few different ones
    falls: int = 0  # times that its number fell to one that is not low
    quiet_at: Value | None = None  # where it last fell silent, as long as it has never reported on from there
    naps: int = 0  # times in a row that its device came online only for a moment
    spread: float = 0.0  # how far its numbers lie from `mean`, on average
    floor: float = math.inf  # about its lowest low number; only reports from there show a heartbeat at rest

    def learn(self, value: Value, gap: float | None, *, overdue: bool) -> None:
        """`gap` is None if its length is unknown. `overdue` says that it was taken for an outage."""
        if gap is not None:
            self._learn_gap(value, gap, overdue)
            self.run += 0.0 if overdue else gap
        if isinstance(value, float):
            if len(self.numbers) <= CODES and value not in self.numbers:
                self.numbers.append(value)
            if not self._is_low(value):
                self.falls += isinstance(self.value, float) and value < self.value
                weight = 1 / min(self.gaps.count + 1, RECENT)
                self.mean += weight * (value - self.mean)
                self.spread += weight * (abs(value - self.mean) - self.spread)
            elif abs(value) * FAR < self.floor:
                self.floor, self.low_gaps.unprompted, self.low_gaps.unprompted_total = abs(value), 0, 0.0
        if value == self.value:
            self.repeats += 1
            return
        if self.run >= self.runs.longest:
            self.resting = self.value
        self.runs.add(self.run)
        self.value, self.repeats, self.run = value, 0, 0.0

    @property
    def longest_silence(self) -> float:
        """The seconds for which it may be quiet after its latest value. Endless if it reports that only on change."""
        is_low = self._is_low(self.value)
        gaps = self.low_gaps if is_low else self.gaps
        is_idle = is_low and self._measures
        proof = max(HOUR if is_idle else SHORTEST, gaps.total / 10)  # a machine's pause says little of when it is off
        if gaps.unprompted < FEW or gaps.unprompted_total < proof:
            return math.inf
        has_heartbeat = gaps.is_even and gaps.longest < FAR**2 * gaps.pace
        if (is_idle and not has_heartbeat) or self._is_quiet_at(self.value):
            return math.inf
        shortest = STEADY_LOAD if self.low_gaps.longest > FAR * self.gaps.usual > 0 else SHORTEST
        if gaps.is_even:
            return max(shortest, FAR * gaps.pace, 2 * (gaps.longest if is_low else gaps.usual))
        has_seen_a_night = self.gaps.total + self.low_gaps.total > DAY
        return max(shortest if has_seen_a_night else DAY, FAR * gaps.longest)

    @property
    def is_stuck(self) -> bool:
        """Nothing is stuck at a value where it is known to rest, and a switch or a text may stand for any time."""
        runs = self.runs
        if self.repeats < REPEATS or runs.count < MANY or not self._measures or self._is_low(self.value):
            return False
        if self.value == self.resting and runs.longest > FAR * runs.total / runs.count:
            return False
        restless = runs.count > 0.8 * (self.gaps.count + self.low_gaps.count - self.repeats)
        return self.run > (max(SHORTEST, FAR * runs.usual) if restless else max(DAY, FAR * runs.longest))

    @property
    def _measures(self) -> bool:
        """Whether its number drifts by itself. A switch, a text, a setting or a total changes only for a reason."""
        return isinstance(self.value, float) and len(self.numbers) > CODES and self.falls > self.runs.count / 100

    def _is_low(self, value: Value | None) -> bool:
        return isinstance(value, float) and abs(value) <= NEAR * abs(self.mean)

    def _is_quiet_at(self, value: Value | None) -> bool:
        """A number near that one counts too, if that lies well apart from the others, as a standby load does."""
        if isinstance(value, float) and isinstance(self.quiet_at, float):
            apart = abs(self.quiet_at - self.mean)
            return abs(value - self.quiet_at) <= (NEAR * apart if apart > 3 * self.spread else 0.0)
        return value is not None and value == self.quiet_at

    def _learn_gap(self, value: Value, gap: float, overdue: bool) -> None:
        """An outage is not learnt, unless there are so many that the sensor must have slowed down."""
        was_low = self._is_low(self.value)
        gaps = self.low_gaps if was_low else self.gaps
        changed = was_low != self._is_low(value) if self._measures else value != self.value
        if self._is_quiet_at(self.value):
            if gap > 2 * self.gaps.pace and value != self.value:
                return
            if value == self.value or not self._is_quiet_at(value):
                self.quiet_at = None
        gaps.overdue = gaps.overdue * (1 - 1 / (FEW if gaps.is_even else RECENT)) + overdue
        if not overdue or gaps.overdue > 2 or (was_low and changed and self._measures):
            above_floor = was_low and isinstance(self.value, float) and abs(self.value) > FAR * self.floor
            gaps.learn(gap, changed=changed or above_floor)
        elif not self.repeats and value != self.value:
            self.quiet_at = self.value
