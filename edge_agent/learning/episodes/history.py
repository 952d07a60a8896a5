"""The recent past of all an agent's sensors, and the order of their events.

A home's state lies in that order, and in no one sensor's value: after the front door, silence means away, and after the
bedroom door it means asleep (van Kasteren, Noulas, Englebienne and Krose, 2008). Other agents' events count too. Of
those only the time of each agent's last is known.
"""

import bisect
import math
from collections.abc import Collection, Mapping

from msgspec import Struct

from protocol.votes import Reading

from .tracks import DAY, HOUR, LONG_AGO, MINUTE, Level, Switch

Entry = list[float | None] | None
"""One sensor in one round: `[value, seconds since it changed, sensors that changed since, activity]` for a switch,
`[value, None, trend, restlessness]` for a level, `[None, 0, None, None]` for one that has fallen silent, and
None for one that was never heard."""

LARGEST = 1e15
ECHO = -0.5, 30.0  # seconds after a change of state, between which a sensor's change may be its effect


class History(Struct):
    """Follows an agent's sensors on a clock of its own, which never runs back."""

    now: float = 0.0
    ahead: float = 0.0  # of the task's running time
    ended: float = 0.0  # the last round
    switches: dict[str, Switch] = {}
    levels: dict[str, Level] = {}
    others: dict[str, float] = {}  # each other agent's last event
    scales: dict[str, tuple[float, float, float, float]] = {}  # each level's mean, spread, trend spread and step
    scaled: float = 0.0  # when those were taken

    @property
    def last_event(self) -> float:
        own = (switch.changed for switch in self.switches.values() if not switch.is_effect)
        return max(*own, *self.others.values(), self.now - DAY, 0.0)

    @property
    def quiet(self) -> float:
        """Seconds since then. NaN where there are only numbers, as silence then says nothing."""
        return self.now - self.last_event if self.switches or self.others else math.nan

    @property
    def effects(self) -> list[str]:
        """The sensors that show the task's own doing, and so are no evidence."""
        return [name for name, track in (self.switches | self.levels).items() if track.is_effect]

    def set_time(self, time: float, others: Mapping[str, float], state_since: float) -> None:
        """All three are in the task's running time, which steps back when the gateway loses its state."""
        if time + self.ahead < self.now - 10:
            self.ahead = self.now - time
        self.now = max(self.now, time + self.ahead)
        self.others = {agent: changed for agent, changed in self.others.items() if changed > self.now + LONG_AGO}
        self.others |= {agent: min(self.now, changed + self.ahead) for agent, changed in others.items()}
        self._count_echoes(state_since + self.ahead)

    def _count_echoes(self, since: float) -> None:
        """Numbers that jump around the same time, as distances to a phone do, have a common cause and not the state."""
        jumps = [at for each in self.levels.values() for at in (each.before, each.changed) if abs(at - since) < MINUTE]
        for track in (*self.switches.values(), *self.levels.values()):
            if track.is_fresh and ECHO[0] < track.changed - since < ECHO[1]:
                is_led = isinstance(track, Level) and min(jumps) <= since + ECHO[0]
                track.echoes += track.changed - track.before > MINUTE and not is_led
            track.is_fresh = False

    def report(self, name: str, value: float | str, time: float) -> Switch | Level | None:
        """Returns the sensor's track if this is an event or a jump."""
        track: Switch | Level | None
        value = value if isinstance(value, str) else max(-LARGEST, min(value, LARGEST))
        if (track := self.levels.get(name)) and not isinstance(value, str):
            self.switches.pop(name, None)
            return track if track.report(value, time) and not track.is_effect else None
        if isinstance(value, str) or value in (0, 1):
            track = self.switches.get(name) or self.switches.setdefault(name, Switch(value=value))
            return track if track.report(value, time) and not track.is_effect else None
        self.switches.pop(name, None)
        return self.levels.setdefault(name, Level(raw=value, raw_since=time, value=value))

    def end_round(self, x: Reading, names: Collection[str]) -> list[Entry]:
        seconds, self.ended = self.now - self.ended, self.now
        for name in names:
            if name in x:
                self.report(name, x[name], self.now)
        order = sorted([*(each.changed for each in self.switches.values()), *self.others.values()])
        entries: list[Entry] = []
        for name in names:
            if name not in x:
                entries.append([None, 0, None, None] if name in self.levels or name in self.switches else None)
            elif (level := self.levels.get(name)) and not isinstance(x[name], str):
                level.follow(seconds, self.now)
                is_new = level.age < HOUR  # then its moves only tell how long it has been watched
                moves = [None, None] if is_new else [level.value - level.recent, level.restlessness]
                entries.append([level.value, None, *moves])
            else:
                switch = self.switches[name]
                switch.follow(seconds)
                later = len(order) - bisect.bisect(order, switch.changed)
                entries.append([int(switch.value == 1), round(self.now - switch.changed), later, switch.activity])
        if self.now - self.scaled > min(self.now / 4, 12 * HOUR) or len(self.scales) != len(self.levels):
            self.scaled = self.now
            self.scales = {
                name: (each.mean, each.spread, each.trend_spread, each.step) for name, each in self.levels.items()
            }
        return entries
