"""Learning a task's state from Home Assistant's history and the stretches that were marked on it."""

import json
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import msgspec

from edge_agent.config import AgentConfig
from edge_agent.inputs.entity import EntityOptions
from hb_runtime.errors import BadInput, Failure
from hb_runtime.readings.payloads import as_value

from .chart import KEPT, NO_HISTORY, recorder
from .config_files import Configs
from .state import SCRATCH

LEAD = 86_400  # seconds before the first mark that are played too, so that the learner knows what led up to it
CLOSEST = 10  # seconds between the numbers that are played; a meter may report each second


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
    agent, now = next(iter(configs.agents_of(task).values()), None), time.time()
    if not (agent and (entities := recorded_entities(agent))):
        raise BadInput("only Home Assistant's entities have a history; pick one, or remove the marked stretches")
    first = min([*(mark.start for mark in marks), *(at for at, _ in labels)], default=0.0)
    start = max(now - KEPT, first - LEAD)
    with recorder(configs, entities.values()) as client:
        states = {name: _thinned(client.history(entity, start)) for name, entity in entities.items()}
    if not any(states.values()):
        raise BadInput(NO_HISTORY)
    settings = configs.gateway.tasks[task]
    check(marks, settings.classes, min(each[0][0] for each in states.values() if each), now)
    agent = replace(agent, rules={}, start_from=None)  # they reach outside the recording
    order: dict[str, object] = {"config": configs.gateway.path, "settings": settings, "agent": agent}
    order |= {"states": states, "stretches": stretches(marks, now), "labels": labels, "until": now}
    with TemporaryDirectory(prefix=SCRATCH, dir=configs.folder) as name:
        (Path(name) / "order").write_bytes(pickle.dumps(order))
        yield Learnt(Path(name), _run_worker(Path(name), progress))


def recorded_entities(agent: AgentConfig) -> dict[str, str]:
    """By sensor, the entities whose states it reads. The history has no attributes."""
    return {
        name: options.entity
        for name, sensor in agent.sensors.items()
        if isinstance(options := sensor.options, EntityOptions) and not (options.field or options.query)
    }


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
