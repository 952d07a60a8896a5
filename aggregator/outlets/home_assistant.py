"""Home Assistant's MQTT discovery, by which a task becomes a device."""

import json

from aggregator.core.settings import TaskSettings
from hb_runtime.loop import IdleNode
from protocol.topics import Send, Topics

from .home_assistant_entities import as_id, entities

DISCOVERY = "homeassistant"  # Home Assistant's default discovery prefix


class HomeAssistant(IdleNode):
    """Announces one task's entities. They stay when it stops, so that their history and automations outlast that.

    `availability` is the gateway's own topic, whose will tells Home Assistant that it has gone.
    """

    def __init__(self, topics: Topics, task: TaskSettings, availability: str, send: Send) -> None:
        self._send, node = send, node_of(topics)
        shared = {
            "device": {"identifiers": [node], "name": topics.task, "manufacturer": "hedged-bandits", "model": "task"},
            "availability_topic": availability,
        }
        self._configs = {
            f"{DISCOVERY}/{component}/{node}/{id}/config": {"unique_id": f"{node}_{id}", "name": name} | own | shared
            for component, id, name, own in entities(topics, task)
        }
        self.routes = {f"{DISCOVERY}/status": self._on_status, f"{DISCOVERY}/+/{node}/+/config": self._on_config}

    def connected(self, now: float) -> None:
        for topic, config in self._configs.items():
            self._send(topic, json.dumps(config).encode(), qos=1, retain=True)

    def _on_status(self, topic: str, payload: bytes, retained: bool, now: float) -> None:
        if payload == b"online" and not retained:
            self.connected(now)

    def _on_config(self, topic: str, payload: bytes, retained: bool, now: float) -> None:
        if payload and retained and topic not in self._configs:  # of a class that the task no longer has
            self._send(topic, b"", qos=1, retain=True)


def node_of(topics: Topics) -> str:
    """The id of a task's device, which is also a level of its discovery topics."""
    return "_".join(map(as_id, [*topics.prefix.split("/"), topics.task]))
