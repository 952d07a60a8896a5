"""The list from which sensors are chosen: the broker's topics and fields, Home Assistant's entities, and the clock."""

import re
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

from aggregator.outlets.home_assistant import node_of
from hb_runtime.errors import Failure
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
_SWITCHED = ("on", "off", "true", "false", "home", "not_home")
_FREE_TEXT = ("input_number", "input_text", "number", "sensor", "text")  # domains, where there is no device class
_NO_STATE = ("automation", "button", "conversation", "notify", "scene", "script", "stt", "todo", "tts", "update")


class Source(NamedTuple):
    """Describes one thing that could be a sensor."""

    sensor: Listener
    title: str
    detail: str
    value: str
    kind: str = ""  # an entity's device class or domain, or the last word of a field or a topic
    area: str = ""
    is_auxiliary: bool = False

    @property
    def plain(self) -> dict[str, Any]:
        return {"sensor": self.sensor.table, "title": self.title, "detail": self.detail, "value": self.value}

    @property
    def words(self) -> str:
        return f"{self.title} {self.detail} {self.kind} {'mqtt' if self.sensor.mqtt else ''}".casefold()

    @property
    def may_be_secret(self) -> bool:
        """A measurement or a switch is none, whatever it is called."""
        is_reading = self.value.casefold() in _SWITCHED or (self.sensor.entity and self.kind not in _FREE_TEXT)
        return not is_reading and bool(_SECRET.search(self.words))


class Sources:
    """Finds what could be a sensor, with its live value. It leaves out whatever looks like a secret."""

    def __init__(self, configs: Configs) -> None:
        self.configs = configs
        self._topics = TopicWatch(lambda: self.configs)
        self._entities: list[Entity] = []
        self._asked: Server | None = None
        self._problem, self._ask_at, self._asking = "", 0.0, threading.Lock()

    def search(self, query: str, favours: Collection[str] = (), task: str = "") -> dict[str, Any]:
        """Those that have all the words of `query`, the likeliest first, but for what the `task` itself says.

        It may wait for Home Assistant.
        """
        self._topics.want()
        own, wanted = self.outputs_of(task), query.casefold().split()
        matching = [each for each in self._all() if each.sensor not in own and all(w in each.words for w in wanted)]
        found = [each for each in matching if not (each.may_be_secret or self._is_secret(each.value))]
        found.sort(
            key=lambda source: (
                source.is_auxiliary,
                source.kind not in favours,
                not (source.area and source.area.casefold() in task.casefold()),
                source.sensor.clock is not None,
                source.words,
            )
        )
        broker = self._topics.problem and f"No topics from {self.configs.gateway.broker}: {self._topics.problem}"
        return {
            "sources": [source.plain for source in found[:SHOWN]],
            "more": len(found[SHOWN:]),
            "secret": len(matching) - len(found),
            "problems": [problem for problem in (broker, self._problem) if problem],
        }

    def entities(self) -> list[Entity]:
        """It may wait for Home Assistant. Raises Failure."""
        self._ask_home_assistant()
        if self._problem:
            raise Failure(self._problem)
        return self._entities

    def outputs_of(self, task: str) -> list[Listener]:
        """A task's state and its entities, as sensors. It may wait for Home Assistant."""
        self._ask_home_assistant()
        topics = self.configs.gateway.topics(task)
        node = node_of(topics)
        return [Listener(topics["state"]), *(Listener(entity=e.id) for e in self._entities if node in e.device_ids)]

    def readers_of(self, task: str) -> list[str]:
        """The other tasks that have something of this one's as a sensor, a teacher or a trigger."""
        entities, gateway = {each.entity for each in self.outputs_of(task)} - {None}, self.configs.gateway

        def is_output(source: object) -> bool:
            topic = getattr(source, "mqtt", None) or ""
            return topic.startswith(f"{gateway.prefix}/{task}/") or getattr(source, "entity", None) in entities

        return [name for name in gateway.tasks if name != task and any(map(is_output, self.configs.sources_of(name)))]

    def phones(self) -> list[str]:
        """Home Assistant's names for them. It may wait for Home Assistant, and gives none if that is away."""
        self._ask_home_assistant()
        if self._asked and not self._problem:
            with suppress(Unavailable), Client(self._asked) as client:
                return client.phones()
        return []

    def history(self, entities: Iterable[str], start: float, end: float) -> dict[str, list[tuple[float, str]]]:
        """Like `phones`, it may wait for Home Assistant, and is empty if that is away."""
        self._ask_home_assistant()
        if self._asked and not self._problem:
            with suppress(Unavailable), Client(self._asked) as client:
                return {id: [*takewhile(lambda row: row[0] <= end, client.history(id, start))] for id in entities}
        return {}

    def last_heard(self, sensors: Sequence[Listener]) -> Messages:
        return [(each.sensor.mqtt or "", each.payload) for each in self._topics.heard if each.sensor in sensors]

    def close(self) -> None:
        self._topics.close()

    def _all(self) -> Iterator[Source]:
        for source in (*self._of_entities(), *self._of_topics()):
            if len(source.value) <= VALUE_LENGTH:
                yield source
        yield describe(Listener(clock="hour"))._replace(value=time.strftime("%H:%M"))
        yield describe(Listener(clock="weekday"))._replace(value=time.strftime("%A"))

    def _of_topics(self) -> Iterator[Source]:
        for sensor, value, _ in self._topics.heard:
            text = "no value" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
            source = describe(sensor)
            kind = re.split(r"[./]", sensor.field or (sensor.mqtt or "").removesuffix("/state"))[-1].casefold()
            yield source._replace(value=text, kind=kind, is_auxiliary=bool(_HOUSEKEEPING.search(source.words)))

    def _of_entities(self) -> Iterator[Source]:
        for each in self._entities:
            if each.id.partition(".")[0] not in _NO_STATE and each.attributes.get("mode") != "password":
                yield describe_entity(each)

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


def describe_entity(entity: Entity) -> Source:
    detail, value = " · ".join(filter(None, (entity.area, entity.id))), f"{entity.state} {entity.unit or ''}".strip()
    kind = entity.device_class or entity.unit or entity.id.partition(".")[0]
    return Source(Listener(entity=entity.id), entity.name, detail, value, kind, entity.area or "", entity.is_auxiliary)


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
