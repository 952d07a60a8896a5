"""What a run over a history is to do: the task, the agents, the entity behind each sensor, and the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from shlex import quote

from aggregator import config as gateway_config
from aggregator.core.settings import TaskSettings
from edge_agent import config as agent_config
from hb_runtime.config_file import suggest
from hb_runtime.errors import BadInput
from hb_runtime.readings.payloads import as_label
from protocol.durations import spoken

from .configs import EVERY, Choices, agents_in, gateway_for, plain_agents
from .entities import pair
from .states import History
from .truth import Truth

ROUNDS = 1_000_000  # in one run, at most


@dataclass(frozen=True)
class HistoryPlan:
    """Describes one run over a history. Its configs have only the task that is tried, and that task's agents."""

    history: History
    truth: Truth  # in the task's classes
    gateway: gateway_config.Config
    agents: Sequence[agent_config.Config]
    entities: Mapping[tuple[str, str], str]  # by agent and sensor
    notices: Sequence[str]

    @property
    def task(self) -> str:
        return next(iter(self.gateway.tasks))

    @property
    def settings(self) -> TaskSettings:
        return self.gateway.tasks[self.task]

    @property
    def every(self) -> float:
        return self.settings.every or EVERY

    @property
    def rounds(self) -> int:
        return int((self.history.end - self.history.start) / self.every) + 1

    @property
    def devices(self) -> dict[str, list[str]]:
        """Each agent's sensors."""
        return {agent.name: list(agent.sensors) for config in self.agents for agent in config.agents.values()}


def make_plan(history: History, truth: Truth, choices: Choices) -> HistoryPlan:
    """Raises BadInput."""
    notices: list[str] = []
    gateway = gateway_for(history, truth, choices)
    ((task, settings),) = gateway.tasks.items()
    if not truth.between(history.start, history.end) - {None}:
        raise BadInput(f"{truth.source} has no class within the times of the history; check its dates and its zone")
    truth = _in_classes(truth, settings, choices, notices)
    given = dict(choices.entities)
    tables = choices.agents or [plain_agents(history, truth, task, choices.devices, given)]
    agents = [config for table in tables if (config := agents_in(table, gateway)).agents]
    if not agents:
        raise BadInput(f'{tables[0].path}: no agent has the task "{task}"; add one, or choose the task with --task')
    entities = pair(history, truth, agents, given, notices if choices.agents else [], guess=choices.guess)
    plan = HistoryPlan(history, truth, gateway, agents, entities, notices)
    if plan.rounds > ROUNDS:
        raise BadInput(
            f"{history.source}: its {spoken(history.end - history.start)} make over {ROUNDS:,} rounds; "
            "look for a wrong date, export fewer days, or have fewer rounds with --set every=10m"
        )
    return plan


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
    elif truth.entity is None and choices.guess and len(unused) == 1:
        names[None] = unused[0]
        notices.append(f'Took the time outside the spans as "{unused[0]}"; --otherwise names another class.')
    elif truth.entity is None:
        notices.append("The time outside the spans is not scored; --otherwise CLASS gives it a class.")
    return truth.renamed(names)
