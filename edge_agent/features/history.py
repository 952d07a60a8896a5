"""One sensor's value through time: how long it lasts, what silence means, and the features of its past."""

import itertools
import math
from collections import deque

from hb_maths.model import Plain
from protocol.durations import spoken

from .base import FeatureSettings, Status, Value
from .windows import Window

CHANGES_KEPT = 64  # of each sensor between two rounds, so that a restless one cannot crowd out the others

_order = itertools.count()  # of changes that have the same time


class SensorHistory:
    """Follows one sensor's value through time, and computes its window and `since` features."""

    def __init__(self, settings: FeatureSettings) -> None:
        self._max_age = settings.max_age or math.inf
        self._when_silent, self._stats, self._since = settings.when_silent, settings.stats, settings.since
        self._window = Window(settings.window) if settings.window else None
        self.changes: deque[tuple[float, int, Value]] = deque(maxlen=CHANGES_KEPT)  # process time, order, new value
        self._now = -math.inf  # on the history's own clock, as are all its times
        self._ahead = 0.0  # how far it is ahead of the process's clock, as it goes on from an earlier run
        self._value: Value | None = None  # what stands now
        self._known: Value | None = None  # the same, but it outlasts a spell in which the device is unavailable
        self._reported: Value | None = None
        self._replayed = False
        self._heard: float | None = None
        self._held: float | None = None  # when the condition last held
        self._break: tuple[float, float] | None = None  # when listening stopped, and the silence then still needed
        self._expires = self._silent = math.inf  # the two changes that come by themselves
        self._believed_until = math.inf  # in process time; from then on the value is withheld

    def report(self, value: Value | None, now: float, replayed: bool = False) -> None:
        """`replayed` marks a copy of an earlier report, of unknown age."""
        now = self._advance(now)
        if replayed and (self._when_silent is not None or (self._heard is not None and value == self._reported)):
            return
        self._reported, self._heard, self._replayed = value, now, replayed
        self._expires = self._silent = now + self._max_age
        self._break = None
        self._set(value, now, event=not replayed)
        self._note(value, now, is_news=not replayed)

    def believe(self, until: float, now: float) -> None:
        """Withhold the value from then on. One that was withheld stands again, if it is believed once more."""
        own_now, self._believed_until = self._advance(now), until
        if self._value is None and own_now < until + self._ahead and self.has_report(now):
            self._set(self._reported, own_now)

    def listen(self, listening: bool, now: float) -> None:
        """Say whether a report could reach us. Silence counts only while one could, and anew after a long break."""
        now = self._advance(now)
        if not listening:
            self._pause(now)
        elif self._break:
            (began, needed), self._break = self._break, None
            self._silent = now + (needed if now - began < self._max_age else self._max_age)

    def dump(self, now: float) -> Plain:
        now = self._advance(now)
        return {
            "now": now,
            "value": [self._value, self._reported, self._replayed, self._heard, self._expires],
            "held": self._held,
            "break": self._break or (now, self._silence_needed(now)),
            "window": self._window.dump() if self._window else None,
        }

    def load(self, state: Plain, now: float, downtime: float | None) -> None:
        """It is then not listening. A downtime of unknown length counts as none, but ends whatever has a max_age."""
        self._now = then = state["now"]
        self._ahead = then + (downtime or 0.0) - now
        self._value, self._reported, self._replayed, self._heard, self._expires = state["value"]
        self._known, self._held, self._break = self._value, state["held"], state["break"]
        if downtime is None and self._max_age < math.inf:
            self._heard, self._expires, self._break = None, math.inf, (then, self._max_age)
        elif self._window:
            self._window.load(state["window"])
        self._pause(then)

    def has_report(self, now: float) -> bool:
        """Whether its latest report gave a value that is not too old, believed or not."""
        is_fresh = self._heard is not None and self._advance(now) < self._heard + self._max_age
        return is_fresh and self._reported is not None

    @property
    def steady_until(self) -> float:
        """The process time until which the latest status holds, bar its age, if nothing is reported."""
        counts_up = self._since and self._held is not None and not self._since.holds(self._value)
        if self._value is None or counts_up or (self._window and not self._window.is_steady(self._now)):
            return -math.inf
        return min(min(self._expires, self._silent) - self._ahead, self._believed_until)

    def status(self, now: float) -> Status:
        now = self._advance(now)
        age = None if self._heard is None else now - self._heard
        if self._value is None:
            if age is None:
                return Status({}, None, "no value yet")
            if age >= self._max_age:
                return Status({}, age, f"no value for {spoken(age)}")
            return Status({}, age, "reported as missing" if self._reported is None else "not working")
        values = {"": self._value}
        if self._window:
            stats = self._window.stats(now)
            values |= {f".{stat}": stats[stat] for stat in self._stats if stat in stats}
        if self._since and self._since.holds(self._value):
            values[".since"] = 0.0
        elif self._held is not None:
            values[".since"] = now - self._held
        return Status(values, age, retained=self._replayed)

    def _advance(self, now: float) -> float:
        """Apply what has fallen due. Returns the history's time, which never runs back, even between two threads."""
        if self._now == -math.inf:
            self._silent = now + self._max_age
        doubted = max(self._believed_until + self._ahead, self._now)
        now = self._now = max(now + self._ahead, self._now)
        if self._value is not None and doubted <= min(now, self._expires):
            self._set(None, doubted)
        if self._expires <= now:
            self._set(None, self._expires)
            self._expires = math.inf
            self._known = None if self._when_silent is None else self._known  # a value after a lapse is a change
        if self._silent <= now:
            self._set(self._when_silent, self._silent)
            self._note(self._when_silent, self._silent, is_news=True)
            self._silent = math.inf
        return now

    def _pause(self, now: float) -> None:
        self._break, self._silent = self._break or (now, self._silence_needed(now)), math.inf
        if self._expires == math.inf and self._max_age < math.inf:  # what stands, if anything, is when_silent
            self._set(None, now)

    def _silence_needed(self, now: float) -> float:
        has_fallen_silent = self._silent == math.inf and self._max_age < math.inf
        return 0.0 if has_fallen_silent else self._silent - now

    def _set(self, value: Value | None, now: float, event: bool = False) -> None:
        if self._since and self._since.holds(self._value):
            self._held = now
        if self._window:
            self._window.set(value, now, event)
        self._value = value

    def _note(self, value: Value | None, now: float, is_news: bool) -> None:
        if value is not None and value != self._known:
            self._known = value
            if is_news:
                self.changes.append((now - self._ahead, next(_order), value))
