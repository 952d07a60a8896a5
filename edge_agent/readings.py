"""An agent's sensors, gathered into one reading a round."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping

from hb_maths.model import Plain
from protocol import limits
from protocol.payloads import parse

from .learning.base import Feature
from .sensors import SensorSettings
from .sensors.base import Status, Value
from .sensors.mqtt import Keyed, Subscriber
from .source import Sample

log = logging.getLogger(__name__)

NAMED_IN_REASON = 3  # sensors; the reason travels in every abstention
CLOCKS_AGREE = 2.0  # seconds; a reboot or a jump of the wall clock parts the two clocks by far more


class Readings:
    """Every method is for one thread, and `now` is `time.monotonic()`. Making one raises ValueError."""

    def __init__(self, sensors: Mapping[str, SensorSettings]) -> None:
        self._sensors = {name: settings.open() for name, settings in sensors.items()}
        self._fingerprints = {name: settings.fingerprint for name, settings in sensors.items()}
        self._subscribers: dict[str, list[Subscriber]] = {}
        for sensor in self._sensors.values():
            if isinstance(sensor, Subscriber):
                self._subscribers.setdefault(sensor.topic, []).append(sensor)
        self.topics = tuple(self._subscribers)
        self.features = tuple(
            Feature(name + suffix, bounds)
            for name, sensor in self._sensors.items()
            for suffix, bounds in sensor.features.items()
        )
        if len(self.features) > limits.FEATURES:
            raise ValueError(f"{len(self.features)} features are over {limits.FEATURES}; share them among more agents")
        for name, count in Counter(feature.name for feature in self.features).items():
            if count > 1:
                raise ValueError(f'"{name}" is both a sensor and a feature of another sensor; rename it')

    def start(self, wall: Callable[[], float] = time.time) -> None:
        for name, sensor in self._sensors.items():
            sensor.wall = wall
            sensor.start(name)

    def stop(self) -> None:
        for sensor in self._sensors.values():
            sensor.stop()

    def dump(self, now: float, wall: float, *, stopping: bool) -> Plain:
        pasts = {name: sensor.dump(now, stopping) for name, sensor in self._sensors.items()}
        kept = {name: [self._fingerprints[name], past] for name, past in pasts.items() if past}
        return {"now": now, "wall": wall, "sensors": kept}

    def load(self, state: Plain, now: float, wall: float) -> None:
        """Go on from a dump, before `start`. The downtime is believed only if both clocks tell the same."""
        passed = now - state["now"]
        downtime = passed if passed >= 0 and abs(wall - state["wall"] - passed) < CLOCKS_AGREE else None
        for name, (fingerprint, past) in state["sensors"].items():
            if self._fingerprints.get(name) == fingerprint:
                self._sensors[name].load(past, now, downtime)

    def receive(self, filter: str, topic: str, payload: bytes, retained: bool, now: float) -> None:
        """Take a message that matched one of `topics`."""
        subscribers = self._subscribers.get(filter, ())
        try:
            document = parse(payload)
        except ValueError as error:
            log.warning("dropped a message on %r: %s", topic, error)
            for sensor in subscribers:
                sensor.refuse(str(error))
        else:
            for sensor in subscribers:
                sensor.receive(document, retained, now)

    def link_lost(self, now: float) -> None:
        """Until `link_back`, silence says nothing about a device."""
        self._listen(False, now)

    def link_back(self, now: float) -> None:
        self._listen(True, now)

    def sample(self, key: str | None, now: float) -> Sample:
        reading: dict[str, Value] = {}
        reasons, pending = [], False
        for name, sensor in self._sensors.items():
            status = sensor.status(key, now)
            for suffix, value in status.values.items():
                reading[name + suffix] = value
            if status.why:
                reasons.append(f"{name}: {status.why}")
            pending |= status.pending
        if reading:
            return Sample(reading, "", pending)
        if len(reasons) > NAMED_IN_REASON:
            reasons[NAMED_IN_REASON:] = [f"and {len(reasons) - NAMED_IN_REASON} more"]
        return Sample(reading, "; ".join(reasons) or "no sensors", pending)

    def statuses(self, now: float) -> dict[str, Status]:
        """What each sensor has, for the person at this machine. A keyed sensor shows its latest measurement."""
        return {
            name: sensor.status(sensor.latest_key if isinstance(sensor, Keyed) else None, now)
            for name, sensor in self._sensors.items()
        }

    def topic_of(self, name: str) -> str | None:
        sensor = self._sensors[name]
        return sensor.topic if isinstance(sensor, Subscriber) else None

    def _listen(self, listening: bool, now: float) -> None:
        for subscribers in self._subscribers.values():
            for sensor in subscribers:
                sensor.listen(listening, now)
