"""Learning a task's state from Home Assistant's history and the stretches that were marked on it."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import msgspec
import tomlkit

from hb_runtime.errors import BadInput, Failure
from hb_runtime.readings.payloads import as_value

from .chart import KEPT, NO_HISTORY, recorder
from .config_files import AGENTS, GATEWAY, Configs
from .state import SCRATCH

LEAD = 86_400  # seconds before the first mark that are played too, so that the learner knows what led up to it
CLOSEST = 10  # seconds between the numbers that are played; a meter may report each second
_LIVE_ONLY = ("teaching", "plc", "start_from", "trigger_from", "rule")  # keys that reach outside the recording


class Mark(msgspec.Struct, forbid_unknown_fields=True):
    """Says that a class held between two times, in seconds since the epoch."""

    class_: str = msgspec.field(name="class")
    start: float = msgspec.field(name="from")
    end: float = msgspec.field(name="to")


class Learnt(NamedTuple):
    """Tells where the state that a history gave lies, and how many labels it has."""

    folder: Path
    labels: int


@contextmanager
def learnt(
    configs: Configs,
    task: str,
    marks: Sequence[Mark],
    progress: Callable[[float], None],
    labels: Sequence[tuple[float, str]] = (),
) -> Iterator[Learnt]:
    """What the task learns from the history, the marks, and `labels` of single moments. Raises Failure.

    The learning has a process of its own, so that the other tasks lose no round to it.
    """
    agent, now = next(iter(configs.agents_of(task)), ""), time.time()
    table = configs.agents.table["agent"][agent] if agent else {"sensor": {}}
    entities = {
        name: line["entity"] for name, line in table["sensor"].items() if "entity" in line and "field" not in line
    }
    if not entities:
        raise BadInput("only Home Assistant's entities have a history; pick one, or remove the marked stretches")
    first = min([*(mark.start for mark in marks), *(at for at, _ in labels)], default=0.0)
    start = max(now - KEPT, first - LEAD)
    with recorder(configs, entities.values()) as client:
        states = {name: _thinned(client.history(entity, start)) for name, entity in entities.items()}
    if not any(states.values()):
        raise BadInput(NO_HISTORY)
    settings = configs.gateway.tasks[task]
    check(marks, settings.classes, min(each[0][0] for each in states.values() if each), now)
    order = {"states": states, "stretches": stretches(marks, now), "labels": labels, "until": now}
    lines = {name: {"mqtt": "history"} if "entity" in line else line for name, line in table["sensor"].items()}
    tables = {  # the worker needs no token
        GATEWAY: {"task": {task: _recordable(configs.gateway.table["task"][task])}},
        AGENTS: {"agent": {agent: _recordable(table) | {"sensor": lines}}},
    }
    with TemporaryDirectory(prefix=SCRATCH, dir=configs.folder) as name:
        for file, content in tables.items():
            (Path(name) / file).write_text(tomlkit.dumps(content), "utf-8")
        (Path(name) / "order.json").write_text(json.dumps(order))
        yield Learnt(Path(name), _run_worker(Path(name), progress))


def stretches(marks: Iterable[Mark], now: float) -> list[tuple[float, float, str]]:
    return [(mark.start, min(mark.end, now), mark.class_) for mark in marks]


def check(marks: Sequence[Mark], classes: Sequence[str], start: float, end: float) -> None:
    for mark in marks:
        if mark.class_ not in classes:
            raise BadInput(f'a stretch is marked "{mark.class_}", which is not a class')
        if not mark.start < mark.end:
            raise BadInput(f'a stretch of "{mark.class_}" does not end after it starts; mend its times')
        if mark.end <= start or mark.start >= end:
            raise BadInput(f'a stretch of "{mark.class_}" lies outside the history; mend its times')
        mark.start = max(mark.start, start)


def _recordable(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key not in _LIVE_ONLY}


def _thinned(states: Iterable[tuple[float, str]]) -> list[tuple[float, str]]:
    """Of numbers that come close together, the last."""
    kept: list[tuple[float, str]] = []
    for at, state in states:
        if kept and at // CLOSEST == kept[-1][0] // CLOSEST and _is_number(state) and _is_number(kept[-1][1]):
            kept.pop()
        kept.append((at, state))
    return kept


def _is_number(state: str) -> bool:
    return state not in ("on", "off") and isinstance(as_value(state), float)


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
