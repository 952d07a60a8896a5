"""The sink into which every kind of input reports."""

import math
import threading
from collections import deque
from collections.abc import Callable

from hb_maths.model import Plain
from hb_runtime.readings.health import HealthTracker
from hb_runtime.readings.values import ValueReader
from protocol.messages import SensorHealth

from .base import FeatureSettings, Status, Value
from .history import SensorHistory
from .keyed import KeyedHistory
from .repeats import Repeats


class Sensor:
    """Takes timed values from an input, on any thread, and gives features for a round without waiting for a device."""

    def __init__(self, name: str, settings: FeatureSettings, fingerprint: int) -> None:
        self.name, self.settings = name, settings
        self.fingerprint = fingerprint  # a stored history holds only for a sensor that has the same
        self._history = KeyedHistory(settings.keep, settings.max_age) if settings.keep else SensorHistory(settings)
        self.changes = deque() if isinstance(self._history, KeyedHistory) else self._history.changes
        self._lock = threading.Lock()
        may_be_silent = settings.when_silent is not None or (settings.vouched_for and not settings.max_age)
        self.tracker = HealthTracker(keyed=bool(settings.keep), max_age=math.inf if may_be_silent else settings.max_age)
        self._status, self._steady_until = Status({}), -math.inf
        self._problem = ""
        self.reader, self.repeats = ValueReader(settings.missing, settings.decimal), Repeats()  # for its input to use
        # Its input may set these, and `problem`. The two texts may quote the device, so they stay on this machine.
        self.explain: Callable[[float], str] = lambda now: ""  # says what the input is still waiting for
        self.renamed_to = ""  # its source's new name, which is kept over a restart
        self.compute: Callable[[], Value] | None = None  # gives the value on demand, in place of reports
        self.measured: Callable[[], None] = lambda: None  # called after each report, on the input's thread

    @property
    def problem(self) -> str:
        """Why the latest read or message gave no value, or a doubtful one. Setting it counts a failure."""
        return self._problem

    @problem.setter
    def problem(self, text: str) -> None:
        with self._lock:
            self._problem = text
            self.tracker.failures += bool(text)
            if self.tracker.heard is not None:
                self._follow_health(self.tracker.heard)

    def report(
        self, value: Value | None, now: float, *, key: str = "", retained: bool = False, problem: str = ""
    ) -> None:
        """None means that the device has no value. `retained` marks a copy of an earlier report, of unknown age."""
        with self._lock:
            self._problem = problem
            if self.settings.health:
                self.tracker.report(value, now, retained)
            if isinstance(self._history, KeyedHistory):
                self._history.report(key, value, now, retained)
            else:
                self._history.report(value, now, retained)
            self._follow_health(now)
        self.measured()

    def unchanged(self, now: float) -> None:
        """Its device has sent only what else has changed."""
        with self._lock:
            self.tracker.unchanged(now)
            self._follow_health(now)

    def available(self, topic: str, online: bool, now: float) -> None:
        """Take what its device says on an availability topic."""
        with self._lock:
            self.tracker.available(topic, online, now)
            self._follow_health(now)

    def listen(self, listening: bool, now: float) -> None:
        """Say whether a report could arrive. While none could, silence says nothing about the device."""
        with self._lock:
            self.tracker.listen(listening, now)
            if isinstance(self._history, SensorHistory):
                self._history.listen(listening, now)
            self._follow_health(now)

    def status(self, key: str | None, now: float) -> Status:
        """Its features are computed again only if they may have changed. Until then its age stays as it was too."""
        if self.compute:
            return Status({"": self.compute()}, 0.0)
        with self._lock:
            if isinstance(self._history, KeyedHistory):
                status = self._history.status(key, now)
                if key and status.pending:
                    self.tracker.missed(key)
                return status
            if now >= self._steady_until:
                self._status = self._history.status(now)
                self._steady_until = self._history.steady_until
            return self._status

    def health(self, now: float) -> tuple[SensorHealth, float]:
        """Its health, and when mere silence would change that."""
        if self.compute:
            return SensorHealth("ok", 0.0), math.inf
        with self._lock:
            tracker, history = self.tracker, self._history
            has_report = isinstance(history, SensorHistory) and history.has_report(now)
            health = tracker.judge(now, has_value=has_report or self.settings.when_silent is not None)
            age = None if tracker.heard is None else round(max(0.0, now - tracker.heard), 1)
            return SensorHealth(health, age), tracker.due

    def take_changes(self) -> list[tuple[float, int, Value]]:
        """Its changes since the last call, each with its time and its order. A keyed sensor has none."""
        with self._lock:
            changes = list(self.changes)
            self.changes.clear()
        return changes

    def latest(self, now: float) -> Status:
        """Its status outside a round. A keyed sensor shows its latest measurement."""
        with self._lock:
            key = self._history.latest_key if isinstance(self._history, KeyedHistory) else None
            self._steady_until = -math.inf
        return self.status(key, now)

    def dump(self, now: float, stopping: bool) -> Plain:
        """Its history, or None. Keyed measurements are bulky, so they are given only when `stopping`."""
        if self.compute or (self.settings.keep and not stopping):
            return None
        with self._lock:
            return self._history.dump(now)

    def load(self, state: Plain, now: float, downtime: float | None) -> None:
        """Go on from a dump, before the input starts. `downtime` is None if its length cannot be known."""
        self._history.load(state, now, downtime)

    def _follow_health(self, now: float) -> None:
        """Call this after every change, with the lock held. A sensor that is found dead reads as missing."""
        self._steady_until = -math.inf
        if isinstance(self._history, SensorHistory) and self.settings.health and self.settings.when_silent is None:
            self._history.believe(self.tracker.believed_until, now)
