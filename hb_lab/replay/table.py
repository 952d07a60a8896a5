"""The plan for a table: each row is a round, which a trigger opens."""

import math
import os
import shutil
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aggregator import config as gateway_config
from aggregator import run as gateway_run
from aggregator.asking.budget import Budget
from edge_agent import config as agent_config
from edge_agent.run import open_agent
from edge_agent.source import Sample
from edge_agent.user_learner import find_learner
from hb_lab.history.truth import Truth
from hb_lab.live import LiveSite
from hb_lab.score import Score
from hb_lab.settings import need_order, task_name, task_table
from hb_lab.stream import Stream, open_stream
from hb_lab.teacher import Asked
from hb_runtime import plugins
from hb_runtime.config_file import SettingError, in_file, inside, suggest
from hb_runtime.errors import BadInput, Failure
from hb_runtime.mqtt.broker import Broker
from hb_runtime.virtual_time import World
from protocol import public
from protocol.public import Decision
from protocol.topics import DEFAULT_PREFIX, Topics
from protocol.votes import Reading

from .client import Client
from .devices import Device
from .plan import Choices, Plan, Step

ROW_TIME = 0.1  # virtual seconds; only the pace of saving and tidying depends on it
PASSED_ON = 1000  # questions that may wait for a row with a label
PROCESSES = 4  # of agents on a broker, at most

# The deadline is longer than a live site's patience, so that no round closes without an agent.
_LOCKSTEP = {"lockstep": True, "deadline": "60s", "keep": "1s"}
_LIVE_ONLY = ("teaching", "output", "trigger_from", "agents")

_Stage = tuple[World | LiveSite, Topics, Client, Callable[[str, Reading], None]]  # the last shows a row to the agents


@dataclass(frozen=True)
class TablePlan(Plan):
    """Plays a table. Its time is the number of the row, and its truth is noted as the rows go by."""

    stream: Iterable[tuple[Reading, str | None]]
    table: dict[str, Any]  # the task, as it would stand in a config
    cast: Mapping[str, Device]

    def new_score(self) -> Score:
        return Score(self.settings.classes, self.devices)

    def steps(self, state_dir: Path, broker: Broker | None) -> Generator[Step]:
        """A question about a row with no label passes to the next free row that has one: live, it would be answered."""
        passed_on: deque[str] = deque(maxlen=PASSED_ON)
        self.truth.clear()
        with self._on_broker(broker) if broker else self._in_memory(state_dir) as (site, topics, client, show):
            for row, (values, label) in enumerate(self.stream):
                self.truth.note(row, label and self.settings.class_named(label))
                client.forget_round()
                show(key := f"row-{row}", values)
                decision = self._decide(site, topics, client, key)
                whys = [asked.why for asked in client.questions]
                if label is None:
                    passed_on += whys
                elif passed_on and not whys:
                    whys = [passed_on.popleft()]
                yield Step(row, decision.class_, [Asked(decision.round, why, row, row) for why in whys], client)

    def agent(self, name: str, task: str, topic: str) -> dict[str, Any]:
        """As it would stand in a config, reading `{"key": ..., "values": [...]}` on `topic`."""
        device = self.cast[name]
        lines = ({"mqtt": topic, "field": f"values.{at}", "keep": 10} for at in range(len(device.columns)))
        return device.table(task, lines) | {"key": "key", "share_readings": self.settings.clusters == "instances"}

    def _decide(self, site: World | LiveSite, topics: Topics, client: Client, key: str) -> Decision:
        site.publish(topics["trigger"], public.encode({"key": key}))
        site.wait(lambda: client.decision and client.decision.key == key)
        decision = client.decision
        assert decision
        site.wait(lambda: client.votes.keys() >= decision.votes.keys() and (client.questions or not decision.asked))
        if len(decision.votes) + len(decision.abstained) < len(self.cast):
            raise Failure(f"an agent dropped out in {key}, so the result would be wrong; is the broker overloaded?")
        return decision

    @contextmanager
    def _in_memory(self, state_dir: Path) -> Iterator[_Stage]:
        nowhere, topics, row = Broker("", 0), Topics(DEFAULT_PREFIX, self.task), dict[str, float | str]()
        agents = {name: agent_config.parse_agent(name, self.agent(name, self.task, "-"), Path()) for name in self.cast}
        config = agent_config.Config(nowhere, topics.prefix, state_dir, agents)
        gateway = gateway_config.Config(nowhere, topics.prefix, Path(), state_dir, {self.task: self.settings})

        def show(_key: str, values: Reading) -> None:
            world.run(ROW_TIME)
            row.clear()
            row.update(values)

        with closing(World()) as world:
            client = Client(world, topics, self.cast)
            world.start(lambda env: gateway_run.assemble(gateway, env, show_after=math.inf))
            sources = {name: _Columns(columns, row) for name, columns in self.devices.items()}
            world.start(lambda env: [open_agent(config, agents[n].load_setup(), sources[n], env) for n in agents])
            world.run(1)
            yield world, topics, client, show

    @contextmanager
    def _on_broker(self, broker: Broker) -> Iterator[_Stage]:
        topics, names = Topics(DEFAULT_PREFIX, f"replay-{os.urandom(4).hex()}"), list(self.cast)  # no live task's name
        inputs = {name: f"hb-lab/{topics.task}/{name}" for name in names}

        def show(key: str, values: Reading) -> None:
            for name, columns in self.devices.items():
                site.publish(inputs[name], public.encode({"key": key, "values": [*map(values.get, columns)]}))

        heard = [*(topics[leaf] for leaf in ("decision", "state", "question", "receipt")), topics.from_agent("+")]
        with closing(LiveSite(broker, heard)) as site:
            client = Client(site, topics, names)
            if module := self.settings.learner.rpartition(":")[0]:  # agents take it only from beside their config
                shutil.copy(f"{module}.py", site.folder)
            try:
                site.gateway({topics.task: self.table})
                for at in range(min(PROCESSES, len(names))):
                    tables = {name: self.agent(name, topics.task, inputs[name]) for name in names[at::PROCESSES]}
                    site.agents(f"agents-{at + 1}", tables)
                site.wait(lambda: client.state and len(client.joined) == len(names))
                yield site, topics, client, show
            finally:
                site.stop()
                retained = [topics[leaf] for leaf in ("decision", "state", "questions", "asking", "health", "gateway")]
                for topic in (*retained, *map(topics.availability, [None, *names[:PROCESSES]])):
                    site.publish(topic, b"", qos=1, retain=True)


class _Columns:
    """One agent's view of the current row."""

    def __init__(self, columns: Sequence[str], row: Reading) -> None:
        self._columns, self._row = columns, row

    def sample(self, key: str | None, now: float) -> Sample:
        reading = {column: self._row[column] for column in self._columns if column in self._row}
        return Sample(reading, "" if reading else "its cells are empty")


def plan_table(choices: Choices) -> TablePlan:
    """Raises BadInput."""
    given = choices.devices
    seen = {name: each.columns for name, each in given.items()}
    stream = open_stream(choices.file, choices.label, seen or None, choices.form)
    notices = [f'Set aside the column "{column}" ({why}).' for column, why in stream.set_aside.items()]
    if choices.label is None and stream.label.casefold() != "label":
        notices.insert(0, f'Took the column "{stream.label}" as the label; --label names another.')
    table = _task(stream, choices, notices)
    cast = {
        name: Device(list(columns), *((given[name].rule, given[name].range) if given else ()))
        for name, columns in sorted(stream.devices.items())
        if name != choices.without
    }
    plan = TablePlan(
        choices=choices,
        task=choices.task or task_name(choices.file),
        settings=gateway_config.parse_task(table),
        devices={name: device.columns for name, device in cast.items()},
        truth=Truth([], f'the column "{stream.label}"'),
        rounds=stream.rows,
        spacing=stream.spacing,
        notices=[*notices, *stream.notices],
        details={"set_aside": stream.set_aside},
        stream=stream,
        table=table,
        cast=cast,
    )
    for name in cast:
        with in_file("--devices"), inside(name):
            _check_agent(plan, name)
    return plan


def _task(stream: Stream, choices: Choices, notices: list[str]) -> dict[str, Any]:
    need_order(stream.classes, choices.assignments)
    task = task_table(stream.classes, ["budget=all"] * choices.teach_all + choices.overrides, budget="2%")
    with in_file("--set"):
        settings = gateway_config.parse_task(task)
        with inside("learner"):
            find_learner(settings.learner, Path())
    for name in stream.classes:
        if settings.class_named(name) is None:
            raise BadInput(f'--set: classes: {choices.file} has the class "{name}"; add it')
    if settings.budget.per_second and not settings.every:
        task["budget"] = _as_share(settings.budget, stream.spacing)
    if ignored := [key for key in _LIVE_ONLY if key in task]:
        notices.append(f"{' and '.join(ignored)} has no effect on a table.")
    kept = 60 + choices.manner.label_delay if stream.unlabelled else 1  # then a round is answered unasked too
    return {key: value for key, value in task.items() if key not in _LIVE_ONLY} | {
        **_LOCKSTEP,
        "teaching": {"keep_keyed": f"{kept}s", "expire": "1000d"},
        "fuser": plugins.anchored(settings.fuser, Path()),
    }


def _check_agent(plan: TablePlan, name: str) -> None:
    agent_config.parse_agent(name, plan.agent(name, "replay", "rows"), Path()).load_setup()
    for rule, table in plan.cast[name].rule.items():
        for said in (table[key] for key in ("then", "else") if key in table):
            if plan.settings.class_named(said) is None:
                raise SettingError(f"rule.{rule}", f'"{said}" is not a class; {suggest(said, plan.settings.classes)}')


def _as_share(budget: Budget, spacing: float | None) -> str:
    if spacing is None:
        raise BadInput(f'--budget: "{budget}" needs the time between rows; add --set every=10s, or give a share: 2%')
    return f"{min(100, max(1e-9, 100 * budget.per_second * spacing)):.9f}".rstrip("0").rstrip(".") + "%"
