"""Home Assistant's MQTT discovery. A task becomes a device whose entities read and write the public topics."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from aggregator.core.alarm.states import TRANSITIONS
from hb_runtime.loop import Handler
from protocol.public import UNKNOWN
from protocol.topics import Send, Topics

DISCOVERY = "homeassistant"  # Home Assistant's default discovery prefix
BY = "Home Assistant"  # an MQTT button does not say who pressed it
STEPS = {
    "acknowledge": "Acknowledge",
    "shelve": "Shelve",
    "unshelve": "Unshelve",
    "repaired": "It was repaired",
    "normal": "This is normal for it",
}
MOST_A_DAY = 10_000  # questions that the number entity can show or set
RESPELT = {"None": "none", "unavailable": "Unavailable"}  # classes that Home Assistant would read as no state


class HomeAssistant:
    """Announces one task's entities to Home Assistant. `availability` is the gateway's own topic."""

    def __init__(
        self,
        topics: Topics,
        classes: Sequence[str],
        availability: str,
        send: Send,
        *,
        has_alarm: bool = False,
        more: Iterable[tuple[str, str, dict[str, object]]] = (),
    ) -> None:
        self._send = send
        node = node_of(topics)
        shared = {
            "device": {"identifiers": [node], "name": topics.task, "manufacturer": "hedged-bandits", "model": "task"},
            "availability_topic": availability,
        }
        self._configs = {
            f"{DISCOVERY}/{component}/{node}/{name}/config": json.dumps(
                {"unique_id": f"{node}_{name}", **entity, **shared}
            ).encode()
            for component, name, entity in chain(
                _entities(topics, classes),
                _for_automations(topics, classes),
                more,
                _controls(topics),
                _alarm(topics) if has_alarm else (),
            )
        }
        self.routes: dict[str, Handler] = {
            f"{DISCOVERY}/status": self._on_status,
            f"{DISCOVERY}/+/{node}/+/config": self._on_config,
        }

    def connected(self, now: float) -> None:
        for topic, config in self._configs.items():
            self._send(topic, config, qos=1, retain=True)

    def disconnected(self, now: float) -> None:
        """The will on the availability topic tells Home Assistant."""

    def wake(self, now: float) -> None:
        """Nothing here is timed."""

    def next_wake(self) -> float:
        return math.inf

    def stop(self, now: float) -> None:
        """The entities stay, so that their history and automations outlast a restart."""

    def _on_status(self, topic: str, payload: bytes, retained: bool, now: float) -> None:
        if payload == b"online" and not retained:
            self.connected(now)

    def _on_config(self, topic: str, payload: bytes, retained: bool, now: float) -> None:
        if payload and retained and topic not in self._configs:  # of a class that the task no longer has
            self._send(topic, b"", qos=1, retain=True)


def _entities(topics: Topics, classes: Sequence[str]) -> Iterator[tuple[str, str, dict[str, object]]]:
    """Each entity's component, id and settings. A template that gives `none` makes its entity unknown."""
    state: dict[str, object] = {
        "name": "State",
        "icon": "mdi:lightbulb-on-outline",
        "state_topic": topics["state"],
        "device_class": "enum",
        "options": [RESPELT.get(name, name) for name in classes],
        "value_template": "{{ none if value == "
        + _literal(UNKNOWN)
        + f" else {json.dumps(RESPELT)}.get(value, value) }}}}",
    }
    confidence: dict[str, object] = {
        "name": "Confidence",
        "icon": "mdi:gauge",
        "state_topic": topics["decision"],
        "state_class": "measurement",
        "unit_of_measurement": "%",
        "value_template": "{{ none if value_json['class'] is none else (100 * value_json.confidence) | round | int }}",
    }
    attributes = f"dict(value_json.latest or dict(), open=value_json.open, answer_topic={_literal(topics['answer'])})"
    question: dict[str, object] = {
        "name": "Question",
        "icon": "mdi:help-circle-outline",
        "state_topic": topics["questions"],
        "value_template": "{{ value_json.latest.likeliest[0] ~ '?' if value_json.latest else 'none' }}",
        "json_attributes_topic": topics["questions"],
        "json_attributes_template": "{{ " + attributes + " | to_json }}",
    }
    yield from (("sensor", "state", state), ("sensor", "confidence", confidence), ("sensor", "question", question))
    problem: dict[str, object] = {
        "name": "Problem",
        "device_class": "problem",
        "state_topic": topics["health"],
        "value_template": "{{ 'OFF' if value_json.ok else 'ON' }}",
        "json_attributes_topic": topics["health"],
        "json_attributes_template": "{{ dict(problems=value_json.problems | map(attribute='text') | list) | to_json }}",
    }
    yield "binary_sensor", "problem", problem
    for name in classes:
        button: dict[str, object] = {
            "name": f"It is {name}",
            "icon": "mdi:school-outline",
            "command_topic": topics["answer"],
            "payload_press": json.dumps({"class": name, "by": BY}),
            "qos": 1,
        }
        yield "button", f"is_{_as_id(name)}", button


def _for_automations(topics: Topics, classes: Sequence[str]) -> Iterator[tuple[str, str, dict[str, object]]]:
    for name in classes:
        is_on = f"none if value == {_literal(UNKNOWN)} else 'ON' if value == {_literal(name)} else 'OFF'"
        sensor: dict[str, object] = {
            "name": name,
            "state_topic": topics["state"],
            "value_template": "{{ " + is_on + " }}",
        }
        yield "binary_sensor", f"class_{_as_id(name)}", sensor
    change: dict[str, object] = {
        "name": "Change",
        "icon": "mdi:swap-horizontal",
        "state_topic": topics["change"],
        "event_types": list(classes),
        "value_template": "{{ dict(event_type=value_json['class'], previous=value_json.previous) | to_json }}",
        "qos": 1,
    }
    yield "event", "change", change


def _controls(topics: Topics) -> Iterator[tuple[str, str, dict[str, object]]]:
    skip: dict[str, object] = {
        "name": "Don't know",
        "icon": "mdi:help",
        "command_topic": topics["answer"],
        "payload_press": json.dumps({"skip": True}),
        "qos": 1,
    }
    setting = {"entity_category": "config", "state_topic": topics["asking"], "command_topic": topics["set"], "qos": 1}
    pause = setting | {
        "name": "Pause questions",
        "icon": "mdi:bell-sleep-outline",
        "payload_on": json.dumps({"paused": True}),
        "payload_off": json.dumps({"paused": False}),
        "state_on": "ON",
        "state_off": "OFF",
        "value_template": "{{ 'ON' if value_json.paused else 'OFF' }}",
    }
    shown = f"value_json.per_day | round | int if 1 <= (value_json.per_day or 0) <= {MOST_A_DAY} else none"
    budget = setting | {
        "name": "Questions a day",
        "icon": "mdi:counter",
        "min": 1,
        "max": MOST_A_DAY,
        "mode": "box",
        "command_template": '{"budget": "{{ value }}/day"}',
        "value_template": "{{ " + shown + " }}",
    }
    yield from (("button", "skip", skip), ("switch", "pause", pause), ("number", "budget", budget))


def _alarm(topics: Topics) -> Iterator[tuple[str, str, dict[str, object]]]:
    attributes = ", ".join(f"{name}=value_json.{name}" for name in ("active", "text", "since", "shelved_until", "by"))
    state: dict[str, object] = {
        "name": "Alarm",
        "icon": "mdi:alarm-light-outline",
        "state_topic": topics["alarm"],
        "device_class": "enum",
        "options": list(TRANSITIONS),
        "value_template": "{{ value_json.state }}",
        "json_attributes_topic": topics["alarm"],
        "json_attributes_template": "{{ dict(" + attributes + ") | to_json }}",
    }
    yield "sensor", "alarm", state
    for step, name in STEPS.items():
        press = json.dumps({"alarm": step, "by": BY})
        yield (
            "button",
            f"alarm_{step}",
            {"name": name, "command_topic": topics["answer"], "payload_press": press, "qos": 1},
        )


def node_of(topics: Topics) -> str:
    """The id of a task's device, which is also a level of its discovery topics."""
    return "_".join(map(_as_id, [*topics.prefix.split("/"), topics.task]))


def _as_id(name: str) -> str:
    """Ids hold only letters, digits, - and _. Other characters are spelt by number, so no two names share an id."""
    return re.sub(r"[^A-Za-z0-9]", lambda found: f"-{ord(found[0]):x}-", name)


def _literal(text: str) -> str:
    """Text as a string in a template."""
    return json.dumps(text, ensure_ascii=False)
