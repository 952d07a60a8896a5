"""Presets: the settings for each kind of task. A key in the task's own table overrides the preset's."""

import json
from typing import Any

Table = dict[str, Any]

_AT_HOME: Table = {
    "fuser": "episodes",
    "clusters": "off",
    "every": "1m",
    "budget": "3/day",
    "spot_checks": 0,
    "teaching": {"quiet_hours": "22:00-07:00"},
}

PRESETS: dict[str, Table] = {
    "appliance": {"learner": "appliance"} | _AT_HOME,
    "room": {"learner": "room"} | _AT_HOME,
    "home": {"learner": "home"} | _AT_HOME,
    "machine": {"learner": "baseline", "every": "1m", "budget": "10/day", "spot_checks": 0, "clusters": "off"},
    "line": {},
    "paper": {
        "learner": "uniform",
        "fuser": "hedge",
        "budget": "exploring",
        "spot_checks": 0,
        "clusters": "off",
        "uniform": {"update": "chosen"},
    },
}

FIRST_IS_NORMAL = ("machine", "line")


def settings_of(preset: str, classes: tuple[str, ...]) -> Table:
    """Classes get their roles by position, so that they can have any names."""
    return PRESETS[preset] | ({"normal": classes[0]} if preset in FIRST_IS_NORMAL else {})


def overridden(preset: Table, own: Table) -> Table:
    """The task's own table, with the preset's keys filled in, also within a sub-table."""
    inner = {key: value | own.get(key, {}) for key, value in preset.items() if isinstance(value, dict)}
    return preset | own | inner


def describe(preset: str, classes: tuple[str, ...]) -> str:
    """As the lines of a config would say it, on one line."""
    dotted = {
        f"{key}.{name}" if name else key: each
        for key, value in settings_of(preset, classes).items()
        for name, each in (value.items() if isinstance(value, dict) else [("", value)])
    }
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in dotted.items())
    return f"{preset} gives {', '.join(lines)}"
