"""The list from which sensors are chosen: the broker's topics and fields, Home Assistant's entities, and the clock."""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from hb_runtime.home_assistant.client import Client, Entity
from hb_runtime.home_assistant.connection import TokenRefused
from hb_runtime.home_assistant.link import WAIT_IF_REFUSED
from hb_runtime.home_assistant.server import Server, Unavailable

from .config_files import Configs
from .hub import Messages
from .sensors import Listener
from .topics import TopicWatch

SHOWN = 50  # sources in one answer
VALUE_LENGTH = 40  # characters; a longer text is no reading, and is not shown
ENTITIES_LAST = 2.0  # seconds for which Home Assistant's answer serves

_SECRET = re.compile(
    r"passw|passphrase|secret|token|credential|(?<![a-z])(pass|pwd|psk|auth|key)(?![a-z])|(?<![a-z])pin(?![a-z]|.?\d)"
    r"|(api|access|auth|network|private|encryption)key|(pass|pin|lock|alarm|access|door|user).?code"
)
_LOGIN_IN_URL = re.compile(r"://\S*@")
_HOUSEKEEPING = re.compile(r"linkquality|battery|rssi|uptime|last_seen|firmware|update|availability|backup|/lwt|wifi")
_NO_STATE = ("automation", "button", "conversation", "notify", "scene", "script", "stt", "todo", "tts", "update")


class Source(NamedTuple):
    """Describes one thing that could be a sensor."""

    sensor: Listener
    title: str
    detail: str
    value: str
    kind: str = ""  # more words to find it by

    @property
    def plain(self) -> dict[str, Any]:
        return self._asdict() | {"sensor": self.sensor.table}

    @property
    def words(self) -> str:
        return f"{self.title} {self.detail} {self.kind}".casefold()


class Sources:
    """Finds what could be a sensor, with its live value. It leaves out whatever looks like a secret."""

    def __init__(self, configs: Configs) -> None:
        self.configs = configs
        self._topics = TopicWatch(lambda: self.configs)
        self._entities: list[Entity] = []
        self._asked: Server | None = None
        self._problem, self._ask_at, self._asking = "", 0.0, threading.Lock()

    def search(self, query: str, favours: str = "", task: str = "") -> dict[str, Any]:
        """Those that have all the words of `query`, the likeliest first, but for the `task`'s own state.

        It may wait for Home Assistant.
        """
        self._topics.want()
        self._ask_home_assistant()
        wanted, favoured = query.casefold().split(), favours.split()
        found = [source for source in self._all() if all(word in source.words for word in wanted)]
        found = [source for source in found if source.sensor.mqtt != self.configs.gateway.topics(task)["state"]]
        found.sort(
            key=lambda source: (
                bool(_HOUSEKEEPING.search(source.words)),
                not any(word in source.words for word in favoured),
                source.sensor.clock is not None,
                source.words,
            )
        )
        broker = self._topics.problem and f"No topics from {self.configs.gateway.broker}: {self._topics.problem}"
        return {
            "sources": [source.plain for source in found[:SHOWN]],
            "more": len(found[SHOWN:]),
            "problems": [problem for problem in (broker, self._problem) if problem],
        }

    def phones(self) -> list[str]:
        """Home Assistant's names for them. It may wait for Home Assistant, and gives none if that is away."""
        self._ask_home_assistant()
        if self._asked and not self._problem:
            with suppress(Unavailable), Client(self._asked) as client:
                return client.phones()
        return []

    def last_heard(self, sensors: Sequence[Listener]) -> Messages:
        return [(each.sensor.mqtt or "", each.payload) for each in self._topics.heard if each.sensor in sensors]

    def close(self) -> None:
        self._topics.close()

    def _all(self) -> Iterator[Source]:
        for source in (*self._of_entities(), *self._of_topics()):
            if not (_SECRET.search(source.words) or len(source.value) > VALUE_LENGTH or self._is_secret(source.value)):
                yield source
        yield describe(Listener(clock="hour"))._replace(value=time.strftime("%H:%M"))
        yield describe(Listener(clock="weekday"))._replace(value=time.strftime("%A"))

    def _of_topics(self) -> Iterator[Source]:
        for sensor, value, _ in self._topics.heard:
            text = "no value" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
            yield describe(sensor)._replace(value=text, kind="mqtt")

    def _of_entities(self) -> Iterator[Source]:
        for each in self._entities:
            if each.id.partition(".")[0] not in _NO_STATE and each.attributes.get("mode") != "password":
                detail, value = " · ".join(filter(None, (each.area, each.id))), f"{each.state} {each.unit or ''}"
                yield Source(Listener(entity=each.id), each.name, detail, value.strip(), each.device_class or "")

    def _is_secret(self, value: str) -> bool:
        return bool(_LOGIN_IN_URL.search(value)) or self.configs.without_secrets(value) != value

    def _ask_home_assistant(self) -> None:
        server = self.configs.agents.home_assistant_server
        if server is None or not self._asking.acquire(timeout=ENTITIES_LAST):
            return
        rest = ENTITIES_LAST
        try:
            if server == self._asked and time.monotonic() < self._ask_at:
                return
            try:
                with Client(server) as client:
                    self._entities, self._problem = client.entities(), ""
            except Unavailable as error:
                self._entities, self._problem = [], f"No entities from Home Assistant: {error}"
                rest = WAIT_IF_REFUSED if isinstance(error, TokenRefused) else rest
            self._asked, self._ask_at = server, time.monotonic() + rest
        finally:
            self._asking.release()


def describe(sensor: Listener) -> Source:
    """As far as its own keys tell."""
    if sensor.clock:
        return Source(sensor, "Time of day" if sensor.clock == "hour" else "Day of the week", "clock", "", sensor.clock)
    if sensor.entity:
        return Source(sensor, sensor.entity, " · ".join(filter(None, (sensor.entity, sensor.field))), "")
    device = " ".join(map(str, (sensor.match or {}).values()))
    where = f"{sensor.mqtt} {device}".strip()
    title = sensor.name_among(()).replace("_", " ")
    return Source(sensor, title[:1].upper() + title[1:], f"{where} · {sensor.field}" if sensor.field else where, "")
