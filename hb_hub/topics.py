"""What is published on the broker: each topic's fields, with their latest values."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from itertools import islice
from typing import Any, NamedTuple

from hb_runtime.mqtt.link import Link, Received
from hb_runtime.readings.payloads import fields, pick
from protocol.documents import Payload
from protocol.topics import check_filter

from .config_files import Configs
from .sensors import Listener

LISTEN_FOR = 1800.0  # seconds after the start, and after the last look at the list; a busy broker costs CPU
MOST_FIELDS = 20_000
FIELDS_OF_A_TOPIC = 100
LARGEST = 16_384  # bytes of a payload

_NO_SENSOR = re.compile(r"homeassistant/(status|.*/config)$|[^/]+/bridge/|(tasmota|esphome)/discover|.*/(set|get)$")


class Heard(NamedTuple):
    """Holds the latest value of one field, and the message that it came in."""

    sensor: Listener
    value: object
    payload: bytes


class TopicWatch:
    """Listens to the whole broker on a link and a thread of its own, for as long as somebody is choosing sensors."""

    def __init__(self, configs: Callable[[], Configs]) -> None:
        self.problem = ""  # why nothing can be heard
        self._configs = configs
        self._heard: dict[str, Heard] = {}
        self._wanted_until, self._wanted, self._closed = 0.0, threading.Event(), False
        self.want()
        threading.Thread(target=self._run, name="topics", daemon=True).start()

    @property
    def heard(self) -> list[Heard]:
        return list(self._heard.values())

    def want(self) -> None:
        self._wanted_until = time.monotonic() + LISTEN_FOR
        self._wanted.set()

    def close(self) -> None:
        self._closed = True
        self._wanted.set()

    def _run(self) -> None:
        while self._wanted.wait() and not self._closed:
            broker = self._configs().gateway.broker
            with closing(Link(broker, quiet=True)) as link:
                link.filters = ["#"]
                while not self._closed and broker == self._configs().gateway.broker:
                    if time.monotonic() > self._wanted_until:
                        self._wanted.clear()
                        break
                    for event in link.poll(1.0):
                        if isinstance(event, Received):
                            self._note(event.topic, event.payload)
                    self.problem = link.problem or ("it denies the subscription to all topics" if link.denied else "")
            self._heard = {}

    def _note(self, topic: str, payload: bytes) -> None:
        own = topic.startswith(f"{self._configs().gateway.prefix}/") and not topic.endswith("/state")
        if own or _NO_SENSOR.match(topic) or len(payload) > LARGEST:
            return
        if not payload:  # a retained message is being removed
            self._heard = {key: each for key, each in self._heard.items() if each.sensor.mqtt != topic}
            return
        with suppress(ValueError):
            check_filter(topic)
            for sensor, value in _values_in(topic, Payload(payload).document):
                if (key := repr(sensor)) in self._heard or len(self._heard) < MOST_FIELDS:
                    self._heard[key] = Heard(sensor, value, payload)


def _values_in(topic: str, document: object) -> Iterator[tuple[Listener, object]]:
    if not isinstance(document, Mapping | list):
        yield Listener(topic), document
        return
    match: Any = None
    if isinstance(document, Mapping) and all(type(document.get(key)) in (str, int) for key in ("model", "id")):
        match = {key: document[key] for key in ("model", "id")}  # rtl_433 has one topic for all devices
    for field in islice(fields(document), FIELDS_OF_A_TOPIC):
        if field.isprintable() and field not in (match or ()):
            yield Listener(topic, field=field, match=match), pick(document, field)
