"""The order of an agent's events: which sensor fired last, and how long ago.

A home's state lies there, and in no one sensor's value: after the front door, silence means away, and after the bedroom
door it means asleep. This is the "last-fired" representation of van Kasteren, Noulas, Englebienne and Krose (2008).

    rest  = ln(1 + rounds since this sensor was on)      for each sensor
    quiet = ln(1 + rounds since any sensor fired)
    last  = the name of that sensor, as a category
"""

import math
from collections.abc import Iterable, Sequence

import msgspec
from msgspec import Struct

from hb_maths.model import Plain

from .feature_stats import Scale

WINDOW = 1000  # values over which the level and the shares of rounds are measured
LONGEST = 10_000  # rounds; a longer silence says no more
LOG_ROUNDS = 3.0, 2.0  # the middle and the spread of `rest` and `quiet`


class Switch(Struct):
    """Reads one sensor as on or off.

    A switch or a text fires when it changes. A number that rests near zero in most rounds, as a power or a flow
    does, fires when it leaves that floor or comes back. Any other number never fires.
    """

    value: float | str | None = None
    on: bool = False
    on_at: int = 0  # the last round in which it was on
    numeric: bool = False  # it has given a number other than 0 and 1
    floor: float = 0.0
    level: float = 0.0  # the mean of its values while on
    ons: int = 0
    resting: float = 0.0  # the share of rounds at the floor

    def fires(self, near_zero: float = 0.1) -> bool:
        """A number whose floor is over `near_zero` times its usual level is no switch."""
        return not self.numeric or (self.resting > 0.5 and abs(self.floor) < near_zero * self.level)

    def report(self, value: float | str, round: int, on: float = 0.05, floor_rate: float = 0.05) -> bool:
        """Whether this value is an event. A number is on from the share `on` of the way from its floor to its level."""
        before, self.value, was_on = self.value, value, self.on
        if isinstance(value, str) or (not self.numeric and value in (0, 1)):
            self.on, fired = value == 1, before is not None and value != before
        else:
            if not self.numeric:
                self.numeric, self.floor = True, before if isinstance(before, float) else value
                self.level = self.floor
            self.on = value > self.floor + on * (self.level - self.floor)
            if self.on:
                self.ons += 1
                self.level += (value - self.level) / min(self.ons, WINDOW)
            else:
                self.floor += floor_rate * (value - self.floor)
            fired = self.on != was_on and self.fires()
        if self.on or was_on:
            self.on_at = round
        return fired

    def rest(self, round: int, below: float = 0.05) -> float:
        """Called once in each round."""
        sunk = isinstance(self.value, float) and self.value < self.floor - below * abs(self.level - self.floor)
        self.resting += ((not (self.on or sunk)) - self.resting) / min(round, WINDOW)
        return math.log1p(min(LONGEST, round - self.on_at))


class EventOrder:
    """Follows the events of all an agent's sensors."""

    def __init__(self, names: Sequence[str], rest: float = 0.5, quiet: float = 2.0, last: float = 1.0) -> None:
        """The numbers say how much each of the three counts before labels say otherwise."""
        self._rest, self._quiet, self._last = rest, quiet, last
        self._switches = {name: Switch() for name in names}
        self.round = self._last_at = 0
        self.last: str | None = None
        self._busy = 0.0  # the share of rounds with an event

    def notice(self, values: Iterable[tuple[str, float | str]]) -> None:
        """Values since the last round, oldest first."""
        for name, value in values:
            if (switch := self._switches.get(name)) and switch.report(value, self.round + 1):
                self.last, self._last_at = name, self.round + 1

    def end_round(self) -> list[float]:
        """Each sensor's `rest`, and then `quiet`."""
        round = self.round = self.round + 1
        self._busy += ((self._last_at == round) - self._busy) / min(round, WINDOW)
        quiet = math.log1p(min(LONGEST, round - self._last_at))
        return [*[switch.rest(round) for switch in self._switches.values()], quiet]

    def scales(self, trust: float) -> tuple[list[Scale], float]:
        """Those of `end_round`'s numbers, and how much `last` counts. They fade as events fill the rounds."""
        telling = trust * max(0.0, 1 - 2 * self._busy) if self.last else 0.0
        counts = [trust * self._rest * (switch.fires() and switch.on_at > 0) for switch in self._switches.values()]
        return [(*LOG_ROUNDS, count) for count in [*counts, self._quiet * telling]], self._last * telling

    def dump(self) -> Plain:
        switches = {name: msgspec.structs.astuple(switch) for name, switch in self._switches.items()}
        return [switches, self.round, self.last, self._last_at, self._busy]

    def load(self, state: Plain) -> None:
        switches, self.round, self.last, self._last_at, self._busy = state
        self._switches |= {name: Switch(*switches[name]) for name in self._switches.keys() & switches.keys()}
