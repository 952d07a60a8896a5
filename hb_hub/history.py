"""Home Assistant's last ten days: as a chart to mark stretches on, and as a new task's first lesson."""

import json
import math
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import tomlkit

from hb_runtime.errors import BadInput, Failure
from hb_runtime.home_assistant.client import Client
from hb_runtime.home_assistant.server import NO_TABLE, State, Unavailable, check_entity
from hb_runtime.readings.payloads import as_value

from .config_files import AGENTS, GATEWAY, Configs
from .state import files_of

SCRATCH = ".learning-"  # begins the name of the folder that a history is learnt in
DAYS = 10  # what Home Assistant's recorder keeps by default
STEP = 120  # seconds of the chart that share one lowest and one highest value
SHORTEST = 7200  # seconds of a chart
LEAD = 86_400  # seconds before the first mark that are played too, so that the learner knows what led up to it
WORDS_SHOWN = 4  # of an entity whose states are words


class Mark(msgspec.Struct, forbid_unknown_fields=True):
    """Says that a class held between two times, in seconds since the epoch."""

    class_: str = msgspec.field(name="class")
    start: float = msgspec.field(name="from")
    end: float = msgspec.field(name="to")


def chart(configs: Configs, entities: Sequence[str]) -> dict[str, Any]:
    """One series for each entity, in their order. Raises Failure."""
    recorded, end = _read(configs, entities), time.time()
    start = min(end - SHORTEST, *(states[0].time for states in recorded.values() if states)) // STEP * STEP
    series = [_series(recorded[entity], start, end) for entity in entities]
    return {"start": start, "end": end, "step": STEP, "series": series}


def teach(configs: Configs, task: str, marks: Sequence[Mark], progress: Callable[[float], None]) -> int:
    """Store what a task that has yet to run learns from the marks. Returns its labels. Raises Failure.

    The learning has a process of its own, so that the other tasks lose no round to it.
    """
    agent = next(iter(configs.agents_of(task)), "")
    lines = configs.agents.table["agent"][agent]["sensor"] if agent else {}
    entities = {name: line["entity"] for name, line in lines.items() if "entity" in line and "field" not in line}
    recorded, now = _read(configs, list(entities.values())), time.time()
    _check(marks, configs.gateway.tasks[task].classes, min(each[0].time for each in recorded.values() if each), now)
    start = min(mark.start for mark in marks) - LEAD
    order = {
        "states": {name: _since(recorded[id], start) for name, id in entities.items()},
        "stretches": [(mark.start, min(mark.end, now), mark.class_) for mark in marks],
        "until": now,
    }
    recorded_lines = {name: {"mqtt": "history"} if "entity" in line else line for name, line in lines.items()}
    tables = {agent: {"task": task, "sensor": recorded_lines}}  # so that the worker needs no token
    silent = configs.gateway.table["task"][task] | {"budget": "none", "spot_checks": 0}
    with TemporaryDirectory(prefix=SCRATCH, dir=configs.folder) as name:
        scratch = Path(name)
        (scratch / GATEWAY).write_text(tomlkit.dumps({"task": {task: silent}}), "utf-8")
        (scratch / AGENTS).write_text(tomlkit.dumps({"agent": tables}), "utf-8")
        (scratch / "order.json").write_text(json.dumps(order))
        labels = _run_worker(scratch, progress)
        for made, file in zip(files_of(configs, task, scratch / "state"), files_of(configs, task), strict=True):
            file.path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(made.path, file.path)
    return labels


def _read(configs: Configs, entities: Sequence[str]) -> dict[str, list[State]]:
    if (server := configs.agents.home_assistant_server) is None:
        raise BadInput(f"the history {NO_TABLE}")
    try:
        for entity in entities:
            check_entity(entity)
        with Client(server) as client:
            recorded = client.history(entities, DAYS)
    except ValueError as error:
        raise BadInput(str(error)) from error
    except Unavailable as error:
        raise Failure(f"the history cannot be read: {error}") from error
    if not any(recorded.values()):
        raise BadInput("Home Assistant has no history of these sensors; teach the task as it runs")
    return recorded


def _since(states: Sequence[State], start: float) -> list[tuple[float, str]]:
    """With the state that held at the start."""
    return list({max(each.time, start): each.state for each in states}.items())


def _check(marks: Sequence[Mark], classes: Sequence[str], start: float, end: float) -> None:
    for mark in marks:
        if mark.class_ not in classes:
            raise BadInput(f'a stretch is marked "{mark.class_}", which is not a class')
        if not mark.start < mark.end:
            raise BadInput(f'a stretch of "{mark.class_}" does not end after it starts; mend its times')
        if mark.end <= start or mark.start >= end:
            raise BadInput(f'a stretch of "{mark.class_}" lies outside the history; mend its times')


def _run_worker(folder: Path, progress: Callable[[float], None]) -> int:
    command = [sys.executable, "-P", "-m", f"{__package__}.history_worker", str(folder)]
    news: dict[str, Any] = {}
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as worker:
        for line in worker.stdout or ():
            news = json.loads(line)
            progress(news.get("done", 1.0))
    if "labels" not in news:
        raise Failure(f"learning from the history ended with exit {worker.returncode}; the hub's log may say why")
    return int(news["labels"])


def _series(states: Sequence[State], start: float, end: float) -> dict[str, Any]:
    values = [as_value(each.state) for each in states]
    words = sorted({value for value in values if isinstance(value, str)})
    numeric = sum(isinstance(value, float) for value in values) > sum(isinstance(value, str) for value in values)
    heights = {word: None if numeric else float(at) for at, word in enumerate(words)}
    levels = [heights[value] if isinstance(value, str) else value for value in values]
    steps: list[tuple[float, float] | None] = [None] * (int((end - start) // STEP) + 1)
    for level, (since, until) in zip(levels, pairwise([*(each.time for each in states), end]), strict=True):
        for at in range(int((since - start) // STEP), min(math.ceil((until - start) / STEP), len(steps))):
            if level is not None:
                low, high = steps[at] or (level, level)
                steps[at] = min(low, level), max(high, level)
    known = [level for level in levels if level is not None]
    lowest, highest = min(known, default=0.0), max(known, default=0.0)
    if not known:
        scale = "no history"
    elif words and not numeric:
        scale = ", ".join(words[:WORDS_SHOWN]) + (", …" if words[WORDS_SHOWN:] else "")
    else:
        scale = "off, on" if any(each.state in ("on", "off") for each in states) else f"{lowest:g} to {highest:g}"
    return {"steps": steps, "lowest": lowest, "highest": highest, "scale": scale}
