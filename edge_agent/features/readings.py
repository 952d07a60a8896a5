"""An agent's sensors, gathered into one reading a round."""

import math
from collections.abc import Sequence

import msgspec

from edge_agent.source import Sample
from hb_maths.model import Plain
from hb_runtime.readings.habits import Habits
from hb_runtime.readings.values import Notation
from protocol import limits
from protocol.messages import SensorHealth
from protocol.votes import Event

from .base import Value
from .sensor import Sensor

NAMED_IN_REASON = 3  # sensors; the reason travels in every abstention
WAITING_KEPT = 64  # rounds whose events are kept while they wait for a keyed measurement
CLOCKS_AGREE = 2.0  # seconds; a reboot or a jump of the wall clock parts the two clocks by far more


class Readings:
    """Gathers the features of one agent's sensors for a round, and their histories for a restart."""

    def __init__(self, sensors: Sequence[Sensor]) -> None:
        self.sensors = sensors
        self._waiting: dict[str | None, list[Event]] = {}  # by key; such a round will sample again

    def sample(self, key: str | None, now: float) -> Sample:
        reading: dict[str, Value] = {}
        reasons, ages, pending = [], [], False
        for sensor in self.sensors:
            status = sensor.status(key, now)
            for suffix, value in status.values.items():
                reading[sensor.name + suffix] = value
            if status.why:
                reasons.append(f"{sensor.name}: {status.why}")
            pending |= status.pending
            if sensor.settings.keep:
                ages.append(status.age if status.values else None)
        events = self._take_events(key, pending)
        measured_ago = None if None in ages else max(filter(None, ages), default=0.0)
        if reading:
            return Sample(reading, "", pending, events, measured_ago)
        if len(reasons) > NAMED_IN_REASON:
            reasons[NAMED_IN_REASON:] = [f"and {len(reasons) - NAMED_IN_REASON} more"]
        return Sample(reading, "; ".join(reasons) or "no sensors", pending, events, measured_ago)

    def dump(self, now: float, wall: float, *, stopping: bool) -> Plain:
        kept = {each.name: [each.fingerprint, past] for each in self.sensors if (past := each.dump(now, stopping))}
        notations = {each.name: [each.fingerprint, msgspec.to_builtins(each.reader.notation)] for each in self.sensors}
        renamed = {each.name: each.renamed_to for each in self.sensors if each.renamed_to}
        return {"now": now, "wall": wall, "sensors": kept, "notations": notations, "renamed": renamed}

    def load(self, state: Plain, now: float, wall: float) -> None:
        """Go on from a dump, before the inputs start. The downtime is believed only if both clocks tell the same."""
        passed = now - state["now"]
        downtime = passed if passed >= 0 and abs(wall - state["wall"] - passed) < CLOCKS_AGREE else None
        for sensor in self.sensors:
            fingerprint, past = state["sensors"].get(sensor.name, (None, None))
            if fingerprint == sensor.fingerprint:
                sensor.load(past, now, downtime)
                sensor.renamed_to = state.get("renamed", {}).get(sensor.name, "")
            if stored := state.get("notations", {}).get(sensor.name):
                sensor.reader.load(msgspec.convert(stored[1], Notation), same_source=stored[0] == sensor.fingerprint)

    def health(self, now: float) -> tuple[dict[str, SensorHealth], float]:
        """Each sensor's health, and the first moment at which silence would change one."""
        found = {each.name[: limits.KEY_LENGTH]: each.health(now) for each in self.sensors if each.settings.health}
        due = min((due for _, due in found.values()), default=math.inf)
        return {name: health for name, (health, _) in found.items()}, due

    def dump_habits(self, now: float, wall: float) -> Plain:
        return {
            sensor.name: [sensor.fingerprint, wall - (now - heard), msgspec.to_builtins(sensor.tracker.habits)]
            for sensor in self.sensors
            if (heard := sensor.tracker.heard) is not None
        }

    def load_habits(self, state: Plain, now: float, wall: float) -> None:
        for sensor in self.sensors:
            fingerprint, heard, habits = state.get(sensor.name, (None, None, None))
            if fingerprint == sensor.fingerprint:
                sensor.tracker.habits = msgspec.convert(habits, Habits)
                sensor.tracker.heard = now - max(0.0, wall - heard)

    def take_events(self) -> list[Event]:
        """The changes that no sample or earlier call has had, oldest first."""
        changed = [sensor for sensor in self.sensors if sensor.changes]
        changes = sorted((*change, sensor.name) for sensor in changed for change in sensor.take_changes())
        return [(name, value, time) for time, _, value, name in changes]

    def _take_events(self, key: str | None, pending: bool) -> Sequence[Event]:
        events = self._waiting.pop(key, []) + self.take_events()
        if pending and events:
            self._waiting[key] = events
            if len(self._waiting) > WAITING_KEPT:
                del self._waiting[next(iter(self._waiting))]
        return tuple(events)
