"""Values that other devices publish: the latest one, or with `key`, the one measured on a given part."""

import logging
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from edge_agent.features.sensor import Sensor
from hb_runtime.config_file import SettingError, inside
from hb_runtime.readings.availability import availability_topics, says_online
from hb_runtime.readings.health import FAILURES
from hb_runtime.readings.payloads import pick
from protocol.documents import Payload, as_key
from protocol.topics import check_filter

from .base import Input, MeasuredOptions, log_failure
from .selection import Absent, NoValue, contents

log = logging.getLogger(__name__)

PARTIAL = 3  # comebacks of a field, after which a message without it shows that the sensor is alive


class MqttOptions(MeasuredOptions, kw_only=True, frozen=True):
    """Holds the keys of an `mqtt` sensor."""

    mqtt: str
    match: dict[str, Any] | None = None

    def check(self, folder: Path) -> None:
        super().check(folder)
        with inside("mqtt"):
            check_filter(self.mqtt)
        list(_wanted(self.match or {}))


class Subscriber:
    """Picks one sensor's values from the messages on its topic."""

    def __init__(self, sensor: Sensor, options: MqttOptions) -> None:
        self.sensor, self._options = sensor, options
        self._match = dict(_wanted(options.match or {}))
        self._heard = self._had_value = self._was_absent = False
        self._comebacks = 0  # times that its field came again after a message without it
        self._stray: tuple[object] | None = None  # the last message that did not match; put into words on demand
        sensor.explain = self._explain

    def receive(self, payload: Payload, retained: bool, now: float) -> str:
        """Returns why the payload cannot be read, if that is so."""
        options = self._options
        try:
            document = payload.document if self._match else None
            if not all(_token(pick(document, field)) == wanted for field, wanted in self._match.items()):
                self._stray = (document,)
                return ""
            self._heard = True
            options.feed(self.sensor, payload, now, retained=retained)
            self._comebacks += self._was_absent
            self._had_value, self._was_absent = True, False
            if not self.sensor.problem:
                log_failure(self.sensor, f"{options.mqtt} says that it has no value")
        except Absent as error:  # once the field has been seen, this is a partial update and no fault
            if not self._had_value:
                self.sensor.problem = str(error)
                log_failure(self.sensor, str(error), nth=FAILURES)
            elif not retained:
                self._was_absent = True
                if self._comebacks >= PARTIAL:
                    self.sensor.unchanged(now)
        except (NoValue, ValueError) as error:
            self.sensor.problem = str(error)
            if isinstance(error, ValueError) or isinstance(error.__cause__, ValueError):
                return str(error)
            log_failure(self.sensor, str(error))
        return ""

    def _explain(self, now: float) -> str:
        if topics := self.sensor.tracker.offline_on(now):
            return f"{topics[0]} says that the device is offline"
        if self._heard:
            return ""
        if self._stray is None:
            return f"no message on {self._options.mqtt}"
        (document,) = self._stray
        seen = {field: _token(pick(document, field)) for field in self._match}
        found = ", ".join(f"{field} = {token}" for field, token in seen.items() if token is not None)
        return f"no message fits match; in the last one {found or contents(document)}"


class MqttInput(Input[MqttOptions]):
    """Takes messages from the program's own link to the broker, and parses each once for all sensors on its topic."""

    def __post_init__(self) -> None:
        self._by_topic: dict[str, list[Subscriber]] = {}
        self._by_availability: dict[str, list[Sensor]] = {}

    def add(self, sensor: Sensor, options: MqttOptions) -> None:
        self._by_topic.setdefault(options.mqtt, []).append(Subscriber(sensor, options))
        if options.health and options.when_silent is None:
            for topic in availability_topics(options.mqtt):
                self._by_availability.setdefault(topic, []).append(sensor)

    def start(self) -> None:
        self.routes = {topic: partial(self._receive, topic) for topic in (*self._by_topic, *self._by_availability)}

    def connected(self, now: float) -> None:
        self._listen(True, now)

    def disconnected(self, now: float) -> None:
        self._listen(False, now)

    def _listen(self, listening: bool, now: float) -> None:
        for subscribers in self._by_topic.values():
            for subscriber in subscribers:
                subscriber.sensor.listen(listening, now)

    def _receive(self, route: str, topic: str, payload: bytes, retained: bool, now: float) -> None:
        for sensor in self._by_availability.get(route, ()):
            sensor.available(topic, says_online(payload), now)
        message = Payload(payload)
        for problem in {each.receive(message, retained, now) for each in self._by_topic.get(route, ())} - {""}:
            log.warning("dropped a message on %r: %s", topic, problem)


def _wanted(match: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for field, value in match.items():
        if isinstance(value, dict):  # TOML reads a dotted key as a table
            yield from _wanted(value, f"{prefix}{field}.")
        elif (token := _token(value)) is None:
            raise SettingError(f"match.{prefix}{field}", "expected one number, text, true or false")
        else:
            yield prefix + field, token


def _token(raw: object) -> str | None:
    return str(raw).lower() if isinstance(raw, bool) else as_key(raw)
