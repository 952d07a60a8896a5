"""What a replay is to do: the stream, the task and agents that it meets, and how its teacher answers."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aggregator.asking.budget import Budget
from aggregator.config import parse_task
from aggregator.core.settings import TaskSettings
from edge_agent.config import parse_agent
from edge_agent.user_learner import find_learner
from hb_lab.settings import task_table
from hb_lab.stream import Stream, open_stream
from hb_maths.model import chance
from hb_runtime import plugins
from hb_runtime.config_file import SettingError, in_file, inside, suggest
from hb_runtime.errors import BadInput

from .devices import Device

log = logging.getLogger(__name__)

# Rows come in lockstep, and only the rounds that were asked about are answered.
_LOCKSTEP: dict[str, Any] = {
    "lockstep": True,
    "deadline": "60s",
    "keep": "1s",
    "teaching": {"keep_keyed": "1s", "expire": "1000d"},
}
_LIVE_ONLY = ("teaching", "output", "trigger_from", "agents")


@dataclass(frozen=True)
class Teacher:
    """How late, how wrong and how seldom a replay's questions are answered."""

    label_delay: int = 1  # rounds
    wrong_answers: float = 0.0
    unanswered: float = 0.0

    def says(self, truth: str | None, settings: TaskSettings, row: int) -> str | None:
        """The answer to the question of one row, or None for no answer."""
        if chance(settings.seed, "unanswered", row) < self.unanswered:
            return None
        if truth and chance(settings.seed, "wrong", row) < self.wrong_answers:
            others = [name for name in settings.classes if name != truth]
            return others[int(chance(settings.seed, "instead", row) * len(others))]
        return truth


@dataclass(frozen=True)
class ReplayPlan:
    """Describes one replay: its rows, its agents, its task and its teacher."""

    stream: Stream
    devices: Mapping[str, Device]
    task: dict[str, Any]  # as it would stand in a config
    teacher: Teacher

    @property
    def settings(self) -> TaskSettings:
        return parse_task(self.task)

    def agent(self, name: str, task: str, topic: str) -> dict[str, Any]:
        """As it would stand in a config, reading `{"key": ..., "values": [...]}` on `topic`."""
        device = self.devices[name]
        sensors: dict[str, dict[str, Any]] = {}
        for at, column in enumerate(device.columns):
            sensors[column] = {"mqtt": topic, "field": f"values.{at}", "keep": 10}
            if column in device.range:
                sensors[column]["range"] = device.range[column]
        share = self.task.get("clusters") == "instances"
        return {"task": task, "key": "key", "sensor": sensors, "rule": device.rule, "share_readings": share}


def make_plan(
    file: Path,
    *,
    label: str | None = None,
    devices: Mapping[str, Device] | None = None,
    assignments: Sequence[str] = (),
    budget: str | None = None,
    seed: int = 0,
    teacher: Teacher | None = None,
) -> ReplayPlan:
    """Raises BadInput."""
    stream = open_stream(file, label, {name: each.columns for name, each in devices.items()} if devices else None)
    task = task_table(stream.classes, assignments, budget="2%", seed=seed)
    if budget is not None:
        with in_file("--budget"):
            task["budget"] = str(Budget.parse(budget))
    with in_file("--set"):
        settings = parse_task(task)
        with inside("learner"):
            find_learner(settings.learner, Path())
    for name in stream.classes:
        if settings.class_named(name) is None:
            raise BadInput(f'--set: classes: {file} has the class "{name}"; add it')
    if settings.budget.per_second and not settings.every:
        task["budget"] = _as_share(settings.budget, stream.spacing)
    if ignored := [key for key in _LIVE_ONLY if key in task]:
        log.warning("%s has no effect in a replay", " and ".join(ignored))
    task = {key: value for key, value in task.items() if key not in _LIVE_ONLY} | _LOCKSTEP
    teacher = teacher or Teacher()
    if stream.unlabelled:  # then a round that was not asked about may be answered too
        task["teaching"] = task["teaching"] | {"keep_keyed": f"{60 + teacher.label_delay}s"}
    task["fuser"] = plugins.anchored(settings.fuser, Path())
    cast = {
        name: Device(list(columns), *((devices[name].rule, devices[name].range) if devices else ()))
        for name, columns in stream.devices.items()
    }
    plan = ReplayPlan(stream, dict(sorted(cast.items())), task, teacher)
    for name in cast:
        with in_file("--devices"), inside(name):
            parse_agent(name, plan.agent(name, "replay", "rows"), Path()).load_setup()
            for rule, table in cast[name].rule.items():
                for said in (table[key] for key in ("then", "else") if key in table):
                    if settings.class_named(said) is None:
                        raise SettingError(
                            f"rule.{rule}", f'"{said}" is not a class; {suggest(said, settings.classes)}'
                        )
    return plan


def _as_share(budget: Budget, spacing: float | None) -> str:
    if spacing is None:
        raise BadInput(f'--budget: "{budget}" needs the time between rows; add --set every=10s, or give a share: 2%')
    return f"{min(100, max(1e-9, 100 * budget.per_second * spacing)):.9f}".rstrip("0").rstrip(".") + "%"
