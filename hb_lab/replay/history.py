"""The plan for a history: its states reach the sensors at their own times, and the gateway's clock opens the rounds."""

import math
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from shlex import quote

from aggregator import config as gateway_config
from aggregator import run as gateway_run
from aggregator.core.labels.marks import marks
from aggregator.core.settings import TaskSettings
from edge_agent import config as agent_config
from edge_agent import run as agent_run
from edge_agent.inputs.recorded import Playback, RecordedInputs
from hb_lab.history import truth as truths
from hb_lab.history.states import History
from hb_lab.history.truth import Truth
from hb_lab.score import Score
from hb_runtime.config_file import suggest
from hb_runtime.errors import BadInput
from hb_runtime.mqtt.broker import Broker
from hb_runtime.readings.payloads import as_label
from hb_runtime.readings.tables.form import Form
from hb_runtime.virtual_time import World
from protocol.durations import spoken

from .client import Client
from .configs import EVERY, agents_in, gateway_for, plain_agents
from .entities import pair
from .plan import Choices, Plan, Step

ROUNDS = 1_000_000  # in one run, at most


@dataclass(frozen=True)
class HistoryPlan(Plan):
    """Plays a history, and looks at the published state at the end of each `every`."""

    history: History
    gateway: gateway_config.Config  # with only the task that is tried
    agents: Sequence[agent_config.Config]
    entities: Mapping[tuple[str, str], str]  # by agent and sensor

    def new_score(self) -> Score:
        return Score(self.settings.classes, self.devices, self.spacing)

    def steps(self, state_dir: Path, broker: Broker | None) -> Generator[Step]:
        if broker:
            raise BadInput(f"--broker needs a row for each round, and {self.history.source} is a history; drop it")
        start, every = self.history.start, self.spacing or EVERY
        known = self.truth.spans(start, start + self.rounds * every) if self.choices.teach_all else []
        to_mark = deque(marks(known, self.settings))
        with closing(World(start)) as world:
            client = Client(world, self.gateway.topics(self.task), self.devices)
            playback = self._start(world, state_dir)
            for row in range(1, self.rounds + 1):
                until, marked = start + row * every, 0
                client.forget_round()
                playback.run_until(until)
                while to_mark and to_mark[0][0] <= until:
                    marked += client.answer(to_mark.popleft()[1])
                state = client.state if client.state in self.settings.classes else None
                yield Step(until - every / 1000, state, client.questions, client, marked)

    def _start(self, world: World, state_dir: Path) -> Playback:
        playback = Playback(world, self.history.states, changes_only=self.history.changes_only)
        world.start(partial(gateway_run.assemble, replace(self.gateway, state_dir=state_dir), show_after=math.inf))
        for config in self.agents:
            entities = {
                id(sensor): self.entities[agent.name, name]
                for agent in config.agents.values()
                for name, sensor in agent.sensors.items()
                if (agent.name, name) in self.entities
            }
            inputs = partial(RecordedInputs, playback, entities)
            world.start(partial(agent_run.assemble, replace(config, state_dir=state_dir), inputs_for=inputs))
        return playback


def plan_history(history: History, choices: Choices) -> HistoryPlan:
    """Raises BadInput."""
    notices = list(history.notices)
    truth = _truth(history, choices, notices)
    gateway = gateway_for(history, truth, choices)
    ((task, settings),) = gateway.tasks.items()
    if not truth.spans(history.start, history.end):
        raise BadInput(f"{truth.source} has no class within the times of the history; check its dates and its zone")
    truth, given = _in_classes(truth, settings, choices, notices), dict(choices.entities)
    plain = None if choices.agents else plain_agents(history, truth, task, choices.devices, given)
    paths = choices.agents or [Path("--devices")]
    agents = [config for path in paths if (config := agents_in(path, gateway, plain)).agents]
    if not agents:
        raise BadInput(f'{paths[0]}: no agent has the task "{task}"; add one, or choose the task with --task')
    entities = pair(history, truth, agents, given, notices if choices.agents else [])
    agents = [config for each in agents if (config := _without(each, choices.without)).agents]
    every = float(settings.every or EVERY)
    if (rounds := int((history.end - history.start) / every) + 1) > ROUNDS:
        raise BadInput(
            f"{history.source}: its {spoken(history.end - history.start)} make over {ROUNDS:,} rounds; "
            "look for a wrong date, export fewer days, or have fewer rounds with --set every=10m"
        )
    return HistoryPlan(
        choices=choices,
        task=task,
        settings=settings,
        devices={agent.name: list(agent.sensors) for config in agents for agent in config.agents.values()},
        truth=truth,
        rounds=rounds,
        spacing=every,
        notices=notices,
        details={"entities": {f"{agent}.{sensor}": entity for (agent, sensor), entity in entities.items()}},
        history=history,
        gateway=gateway,
        agents=agents,
        entities=entities,
    )


def _without(config: agent_config.Config, name: str | None) -> agent_config.Config:
    return replace(config, agents={listed: agent for listed, agent in config.agents.items() if agent.name != name})


def _truth(history: History, choices: Choices, notices: list[str]) -> Truth:
    if choices.truth:
        truth = truths.from_file(choices.truth, Form(date_order=choices.form.date_order))
        notices += truth.notices
        return truth
    if (label := choices.label) is None:
        label = truths.likely_entity(history)
        notices.append(f'Took the entity "{label}" as the truth; --label names another.')
    return truths.from_entity(history, label)


def _in_classes(truth: Truth, settings: TaskSettings, choices: Choices, notices: list[str]) -> Truth:
    """The truth under the task's own names for its classes."""

    def known(flag: str, name: str) -> str:
        if found := settings.class_named(name):
            return found
        raise BadInput(f'{flag}: "{name}" is not a class; {suggest(name, settings.classes)}')

    labeller = settings.teaching.answers_from
    pairs = [*((name, name) for name in settings.classes), *(labeller.map.items() if labeller else ())]
    by_value = {as_label(said): name for said, name in pairs}
    mapped = {as_label(said): known("--map", name) if name else None for said, name in choices.class_names.items()}
    names: dict[str | None, str | None] = {}
    for said in truth.classes:
        if (value := as_label(said)) in mapped:
            names[said] = mapped[value]
        elif name := settings.class_named(said) or by_value.get(value):
            names[said] = name
        else:
            raise BadInput(
                f'{truth.source} has "{said}", which is not a class; add --map {quote(f"{said}=CLASS")} with '
                f"{' or '.join(settings.classes)}, or --map {quote(f'{said}=')} to leave those times out"
            )
    unused = [name for name in settings.classes if name not in names.values()]
    if choices.otherwise:
        names[None] = known("--otherwise", choices.otherwise)
    elif truth.entity is None and len(unused) == 1:
        names[None] = unused[0]
        notices.append(f'Took the time outside the spans as "{unused[0]}"; --otherwise names another class.')
    elif truth.entity is None:
        notices.append("The time outside the spans is not scored; --otherwise CLASS gives it a class.")
    return truth.renamed(names)
