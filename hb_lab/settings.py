"""`--set KEY=VALUE`: a task's settings on the command line."""

import json
import re
import shlex
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from aggregator.config import parse_task
from aggregator.core.settings import TaskSettings
from aggregator.presets import PRESETS
from hb_runtime.config_file import in_file
from hb_runtime.errors import BadInput
from protocol import limits

set_option = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="Any task setting, such as preset=paper or max_miss_rate.bad=0.03. Repeatable.",
)


def task_table(classes: Sequence[str], assignments: Sequence[str], **defaults: Any) -> dict[str, Any]:
    """The task as it would stand in a config. An assignment beats a preset, which beats `defaults`."""
    given = with_assignments({}, assignments)
    if "preset" in given:
        defaults = {key: value for key, value in defaults.items() if key not in PRESETS.get(str(given["preset"]), ())}
    return dict(_merged({"classes": list(classes)} | defaults, given))


def need_order(classes: Sequence[str], assignments: Sequence[str]) -> None:
    """A preset gives the classes their roles by position, and a file has them in no order. Raises BadInput."""
    given = with_assignments({}, assignments)
    if given.get("preset", "paper") != "paper" and not given.keys() & {"classes", "normal"}:
        flag = shlex.quote(f"classes={json.dumps(list(classes), ensure_ascii=False)}")
        raise BadInput(f"--set: a preset takes the classes in order, the resting one first; sort and add --set {flag}")


def with_assignments(table: Any, assignments: Sequence[str]) -> Any:
    """A task's table with the assignments laid over it."""
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise BadInput(f'--set: "{assignment}" should read KEY=VALUE, such as preset=paper')
        value = _value(text)
        for name in reversed(key.split(".", 1 if key.startswith("max_miss_rate") else -1)):
            value = {name.strip("\"'"): value}
        table = _merged(table, value)
    return table


def task_name(file: Path) -> str:
    """For a task that nobody named."""
    return re.sub(r"[^\w-]+", "-", file.name.partition(".")[0]).strip("-_")[: limits.NAME_LENGTH] or "replay"


def task_settings(classes: Sequence[str], assignments: Sequence[str], **defaults: Any) -> TaskSettings:
    """Raises BadInput."""
    with in_file("--set"):
        return parse_task(task_table(classes, assignments, **defaults))


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return float(text) if text.startswith(".") and text[1:].isdecimal() else text


def _merged(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _merged(under.get(key), value) for key, value in over.items()}
    return over
