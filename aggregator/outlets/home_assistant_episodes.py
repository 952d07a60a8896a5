"""The entities of a task with episodes: when to trust it, a room's occupancy, and an appliance's cycles."""

import json
from collections.abc import Iterator
from typing import get_args

from aggregator.core.settings import TaskSettings
from protocol.public import UNKNOWN, Standing
from protocol.topics import Topics

Entity = tuple[str, str, dict[str, object]]
"""Its component, its id and its settings."""


def episode_entities(topics: Topics, task: TaskSettings) -> Iterator[Entity]:
    if not task.has_episodes:
        return
    trust: dict[str, object] = {
        "name": "Trust",
        "icon": "mdi:shield-check-outline",
        "device_class": "enum",
        "options": list(get_args(Standing)),
        "state_topic": topics["trust"],
        "value_template": "{{ value_json.state }}",
        "json_attributes_topic": topics["trust"],
    }
    yield "sensor", "trust", trust
    if task.learner == "room":
        empty = json.dumps(task.classes[0], ensure_ascii=False)
        occupancy: dict[str, object] = {
            "name": "Occupancy",
            "device_class": "occupancy",
            "state_topic": topics["state"],
            "value_template": f"{{{{ none if value == '{UNKNOWN}' else 'OFF' if value == {empty} else 'ON' }}}}",
        }
        yield "binary_sensor", "occupancy", occupancy
    if task.learner == "appliance":
        yield from _of_cycles(topics["cycle"])
    if task.remind_after:
        reminder: dict[str, object] = {
            "name": "Reminder",
            "icon": "mdi:bell-ring-outline",
            "state_topic": topics["reminder"],
            "event_types": ["reminder"],
            "value_template": "{{ dict(event_type='reminder', text=value_json.text) | to_json }}",
        }
        yield "event", "reminder", reminder


def _of_cycles(topic: str) -> Iterator[Entity]:
    """The last cycle's energy has no state class, as Home Assistant would add it up wrongly."""
    minutes = {"device_class": "duration", "unit_of_measurement": "min", "state_class": "measurement"}
    kwh = {"device_class": "energy", "unit_of_measurement": "kWh"}
    for id, name, value, more in [
        ("time_left", "Time left", "value_json.minutes_left", minutes),
        ("cycles", "Cycles", "value_json.count", {"state_class": "total_increasing", "icon": "mdi:counter"}),
        (
            "last_length",
            "Last cycle",
            "(value_json.last.seconds / 60) | round | int if value_json.last else none",
            minutes,
        ),
        ("last_energy", "Last cycle's energy", "value_json.last.energy if value_json.last else none", kwh),
    ]:
        yield "sensor", id, {"name": name, "state_topic": topic, "value_template": f"{{{{ {value} }}}}", **more}
