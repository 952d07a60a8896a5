"""A task's entities in Home Assistant, which read and write the public topics."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import get_args

from aggregator.core.alarm.states import TRANSITIONS
from aggregator.core.settings import TaskSettings
from protocol.public import UNKNOWN, Standing
from protocol.topics import Topics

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

Settings = dict[str, object]
Entity = tuple[str, str, str, Settings]
"""Its component, its id, its name and its settings."""


def entities(topics: Topics, task: TaskSettings) -> Iterator[Entity]:
    yield from _of_state(topics, task.classes)
    yield from _for_teaching(topics, task.classes)
    if task.has_episodes:
        yield from _of_episodes(topics, task)
    if task.has_alarm:
        yield from _of_alarm(topics)


def as_id(name: str) -> str:
    """Ids hold only letters, digits, - and _. Other characters are spelt by number, so no two names share an id."""
    return re.sub(r"[^A-Za-z0-9]", lambda found: f"-{ord(found[0]):x}-", name)


def _of_state(topics: Topics, classes: Sequence[str]) -> Iterator[Entity]:
    state = _if_known(topics, f"{json.dumps(RESPELT)}.get(value, value)", icon="mdi:lightbulb-on-outline")
    yield "sensor", "state", "State", state | _one_of([RESPELT.get(name, name) for name in classes])

    percent = "none if value_json['class'] is none else (100 * value_json.confidence) | round | int"
    sure = _shows(topics["decision"], percent, icon="mdi:gauge", state_class="measurement", unit_of_measurement="%")
    yield "sensor", "confidence", "Confidence", sure

    problem = _shows(topics["health"], "'OFF' if value_json.ok else 'ON'", device_class="problem")
    texts = _attributes(topics["health"], "problems=value_json.problems | map(attribute='text') | list")
    yield "binary_sensor", "problem", "Problem", problem | texts

    for name in classes:
        is_on = _if_known(topics, f"'ON' if value == {_literal(name)} else 'OFF'")
        yield "binary_sensor", f"class_{as_id(name)}", name, is_on

    event = "dict(event_type=value_json['class'], previous=value_json.previous) | to_json"
    change = _shows(topics["change"], event, icon="mdi:swap-horizontal", event_types=classes, qos=1)
    yield "event", "change", "Change", change


def _for_teaching(topics: Topics, classes: Sequence[str]) -> Iterator[Entity]:
    guess = "value_json.latest.likeliest[0] ~ '?' if value_json.latest else 'none'"
    details = f"value_json.latest or dict(), open=value_json.open, answer_topic={_literal(topics['answer'])}"
    question = _shows(topics["questions"], guess, icon="mdi:help-circle-outline")
    yield "sensor", "question", "Question", question | _attributes(topics["questions"], details)

    for name in classes:
        press = _answers(topics, {"class": name, "by": BY}, icon="mdi:school-outline")
        yield "button", f"is_{as_id(name)}", f"It is {name}", press
    yield "button", "skip", "Don't know", _answers(topics, {"skip": True}, icon="mdi:help")

    setting = {"entity_category": "config", "command_topic": topics["set"], "qos": 1}
    pause = _shows(topics["asking"], "'ON' if value_json.paused else 'OFF'", icon="mdi:bell-sleep-outline")
    pause |= {"payload_on": '{"paused": true}', "state_on": "ON"}
    pause |= {"payload_off": '{"paused": false}', "state_off": "OFF"}
    yield "switch", "pause", "Pause questions", pause | setting

    per_day = f"value_json.per_day | round | int if 1 <= (value_json.per_day or 0) <= {MOST_A_DAY} else none"
    budget = _shows(topics["asking"], per_day, icon="mdi:counter", min=1, max=MOST_A_DAY, mode="box")
    budget["command_template"] = '{"budget": "{{ value }}/day"}'
    yield "number", "budget", "Questions a day", budget | setting


def _of_episodes(topics: Topics, task: TaskSettings) -> Iterator[Entity]:
    trust = _shows(topics["trust"], "value_json.state", icon="mdi:shield-check-outline")
    yield "sensor", "trust", "Trust", trust | _one_of(get_args(Standing)) | {"json_attributes_topic": topics["trust"]}
    if task.learner == "room":
        is_on = f"'OFF' if value == {_literal(task.classes[0])} else 'ON'"
        yield "binary_sensor", "occupancy", "Occupancy", _if_known(topics, is_on, device_class="occupancy")
    if task.learner == "appliance":
        yield from _of_cycles(topics["cycle"])
    if task.remind_after:
        event = "dict(event_type='reminder', text=value_json.text) | to_json"
        reminder = _shows(topics["reminder"], event, icon="mdi:bell-ring-outline", event_types=["reminder"])
        yield "event", "reminder", "Reminder", reminder


def _of_cycles(topic: str) -> Iterator[Entity]:
    """The last cycle's energy has no state class, as Home Assistant would add it up wrongly."""
    minutes = {"device_class": "duration", "unit_of_measurement": "min", "state_class": "measurement"}
    kwh = {"device_class": "energy", "unit_of_measurement": "kWh"}
    total = {"state_class": "total_increasing", "icon": "mdi:counter"}
    length = "(value_json.last.seconds / 60) | round | int if value_json.last else none"
    energy = "value_json.last.energy if value_json.last else none"
    yield "sensor", "time_left", "Time left", _shows(topic, "value_json.minutes_left", **minutes)
    yield "sensor", "cycles", "Cycles", _shows(topic, "value_json.count", **total)
    yield "sensor", "last_length", "Last cycle", _shows(topic, length, **minutes)
    yield "sensor", "last_energy", "Last cycle's energy", _shows(topic, energy, **kwh)


def _of_alarm(topics: Topics) -> Iterator[Entity]:
    state = _shows(topics["alarm"], "value_json.state", icon="mdi:alarm-light-outline")
    details = ", ".join(f"{name}=value_json.{name}" for name in ("active", "text", "since", "shelved_until", "by"))
    yield "sensor", "alarm", "Alarm", state | _one_of(list(TRANSITIONS)) | _attributes(topics["alarm"], details)
    for step, name in STEPS.items():
        yield "button", f"alarm_{step}", name, _answers(topics, {"alarm": step, "by": BY})


def _shows(topic: str, expression: str, **more: object) -> Settings:
    """An expression that gives `none` makes its entity unknown."""
    return {"state_topic": topic, "value_template": "{{ " + expression + " }}", **more}


def _if_known(topics: Topics, expression: str, **more: object) -> Settings:
    """Shows an expression of the task's state."""
    return _shows(topics["state"], f"none if value == {_literal(UNKNOWN)} else {expression}", **more)


def _one_of(options: Sequence[str]) -> Settings:
    return {"device_class": "enum", "options": options}


def _attributes(topic: str, arguments: str) -> Settings:
    return {"json_attributes_topic": topic, "json_attributes_template": "{{ dict(" + arguments + ") | to_json }}"}


def _answers(topics: Topics, answer: object, **more: object) -> Settings:
    return {"command_topic": topics["answer"], "payload_press": json.dumps(answer), "qos": 1, **more}


def _literal(text: str) -> str:
    """Text as a string in a template."""
    return json.dumps(text, ensure_ascii=False)
