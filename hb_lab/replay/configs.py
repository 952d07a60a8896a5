"""The configs that a history is run through: the user's own, cut off from the world, or else plain ones."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise, repeat
from pathlib import Path
from statistics import median
from typing import Any

from aggregator import config as gateway_config
from edge_agent import config as agent_config
from edge_agent.user_learner import find_learner
from hb_lab.history.states import History
from hb_lab.history.truth import Truth
from hb_lab.settings import need_order, task_name, with_assignments
from hb_runtime import config_file
from hb_runtime.config_file import in_file
from hb_runtime.errors import BadInput
from hb_runtime.readings.payloads import as_label

from .devices import Device
from .plan import Choices

EVERY = 60.0  # seconds between rounds without a gateway.toml, unless the history is short and dense
USUAL_ROUNDS = 10_000  # that such a history gets, at most
OTHER = "other"  # the class between spans that all have one class

# Keys that reach outside. Without them, a run needs no password or certificate.
_LIVE_ONLY = ("broker", "login", "tls", "state_dir", "web_token_file", "web_token_env")


def gateway_for(history: History, truth: Truth, choices: Choices) -> gateway_config.Config:
    """With only the task that is tried."""
    path = choices.gateway or Path("--set")
    table = _read(path) if choices.gateway else _plain_gateway(history, truth, choices)
    table |= {"web": False, "home_assistant": False}
    if isinstance(tasks := table.get("task"), dict):
        table["task"] = {name: _offline(with_assignments(each, choices.overrides)) for name, each in tasks.items()}
    config = gateway_config.parse(table, path, [choices.task] if choices.task else ())
    if len(config.tasks) > 1:
        raise BadInput(f"{path} has several tasks; name one with --task: {', '.join(config.tasks)}")
    ((task, settings),) = config.tasks.items()
    if not settings.every or settings.lockstep:
        raise BadInput(f"{path}: task.{task} waits for triggers, which a history lacks; add --set every=1m")
    return config


def _read(path: Path) -> dict[str, Any]:
    return {key: value for key, value in config_file.read(path).items() if key not in _LIVE_ONLY}


def _offline(task: Any) -> Any:
    """A task that starts afresh and reaches no phone or device. Its teacher keeps only the words for its classes."""
    if not isinstance(task, dict):
        return task
    task = {key: value for key, value in task.items() if key not in ("start_from", "plc")}
    if isinstance(teaching := task.get("teaching"), dict):
        task["teaching"] = {key: value for key, value in teaching.items() if key != "phones"}
        if isinstance(teacher := teaching.get("answers_from"), dict):
            task["teaching"]["answers_from"] = {"mqtt": "history", "map": teacher.get("map", {})}
    return task


def _plain_gateway(history: History, truth: Truth, choices: Choices) -> dict[str, Any]:
    names = {as_label(said): name for said, name in choices.class_names.items()}
    classes = [names.get(as_label(name), name) for name in truth.classes]
    if choices.otherwise or (len(set(classes)) == 1 and truth.entity is None):
        classes.insert(0, choices.otherwise or OTHER)
    classes = list({name.casefold(): name for name in classes if name}.values())
    if len(classes) < 2 and not any(each.startswith("classes") for each in choices.assignments):
        raise BadInput(f"{truth.source} has fewer than the two classes that learning needs; name another with --label")
    if len(classes) > 2 or not choices.otherwise:
        need_order(classes, choices.assignments)
    gaps = [median(b[0] - a[0] for a, b in pairwise(states)) for states in history.states.values() if states[1:]]
    every = min(EVERY, max(min(gaps, default=EVERY), (history.end - history.start) / USUAL_ROUNDS, 0.01))
    named = [agent.get("task") for path in choices.agents for agent in _tables_in(config_file.read(path).get("agent"))]
    task = (
        choices.task or next((name for name in named if isinstance(name, str)), None) or task_name(Path(history.source))
    )
    return {"task": {task: {"classes": classes, "every": f"{every:.3f}s"}}}


def _tables_in(table: object) -> list[dict[str, Any]]:
    return [each for each in table.values() if isinstance(each, dict)] if isinstance(table, dict) else []


def plain_agents(
    history: History, truth: Truth, task: str, devices: Mapping[str, Device], given: dict[str, str]
) -> dict[str, Any]:
    """One agent with every entity, or else the devices. This adds their sensors' entities to `given`."""
    if not devices:
        entities = [entity for entity in history.states if entity != truth.entity]
        short = [entity.rpartition(".")[2] for entity in entities]
        names = [
            name if history.matches(name) == [entity] else entity for name, entity in zip(short, entities, strict=True)
        ]
        if not names:
            raise BadInput(f"{history.source} has no entity but the truth; export the sensors too")
        devices = {task: Device(names)}
    agents = {}
    for name, device in devices.items():
        given |= {f"{name}.{column}": given.get(column, column) for column in device.columns}
        agents[name] = device.table(task, repeat({"mqtt": "history"}))
    return {"agent": agents}


def agents_in(path: Path, gateway: gateway_config.Config, table: dict[str, Any] | None = None) -> agent_config.Config:
    """With only the agents of the gateway's task. `table` stands in for the file."""
    config = agent_config.parse(table or _read(path), path)
    agents = {
        listed: replace(agent, start_from=None)
        for listed, agent in config.agents.items()
        if agent.task in gateway.tasks
    }
    for agent in agents.values():
        with in_file(path):
            find_learner(gateway.tasks[agent.task].learner, path.parent)
        for name, sensor in agent.sensors.items():
            if sensor.options.features.keep:
                raise BadInput(
                    f"{path}: agent.{agent.name}.sensor.{name} measures parts by key, which a history lacks; "
                    "replay a table with a row for each part"
                )
    return replace(config, prefix=gateway.prefix, agents=agents)
