"""What a replay is to do. A table and a history each have their kind of plan, and all that follows is shared."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from aggregator.asking.budget import Budget
from aggregator.core.settings import TaskSettings
from hb_lab.history.truth import Truth
from hb_lab.score import Score
from hb_lab.teacher import Asked, Manner
from hb_runtime.config_file import in_file
from hb_runtime.mqtt.broker import Broker
from hb_runtime.readings.tables.form import AS_FOUND, Form

from .client import Client
from .devices import Device


@dataclass(frozen=True)
class Choices:
    """Holds what the user has said about a replay, under the names of the flags."""

    file: Path
    label: str | None = None
    devices: Mapping[str, Device] = field(default_factory=dict)
    assignments: Sequence[str] = ()  # KEY=VALUE, laid over the task's settings
    budget: str | None = None
    seed: int = 0
    manner: Manner = field(default_factory=Manner)
    task: str | None = None
    teach_all: bool = False  # every label is given, asked for or not
    without: str | None = None  # an agent that is left out
    form: Form = AS_FOUND
    # Only for a history:
    truth: Path | None = None
    otherwise: str | None = None
    gateway: Path | None = None
    agents: Sequence[Path] = ()
    entities: Mapping[str, str] = field(default_factory=dict)  # by SENSOR or AGENT.SENSOR
    class_names: Mapping[str, str] = field(default_factory=dict)  # by the truth's own word; empty for no class

    @property
    def need_times(self) -> bool:
        return any((self.truth, self.otherwise, self.gateway, self.agents, self.entities, self.class_names))

    @property
    def overrides(self) -> list[str]:
        """All that is laid over the task's settings. Raises BadInput."""
        with in_file("--budget"):
            budget = [] if self.budget is None else [f'budget="{Budget.parse(self.budget)}"']
        return [*[f"seed={self.seed}"] * bool(self.seed), *self.assignments, *budget]


class Step(NamedTuple):
    """Tells that a round has been played."""

    time: float  # as the plan's truth counts it
    decision: str | None
    questions: list[Asked]
    client: Client
    marks: int = 0  # spans that were marked since the last step


@dataclass(frozen=True)
class Plan(ABC):
    """Describes one replay: its task, its agents, and the readings and the truth that they meet."""

    choices: Choices
    task: str
    settings: TaskSettings
    devices: Mapping[str, Sequence[str]]  # each agent's sensors
    truth: Truth  # in the task's classes
    rounds: int
    spacing: float | None  # seconds between rounds
    notices: Sequence[str]  # of what was assumed or set aside
    details: Mapping[str, object]  # for the JSON

    @abstractmethod
    def steps(self, state_dir: Path, broker: Broker | None) -> Generator[Step]:
        """Start the programs, and play the readings to them, a round at a time."""

    @abstractmethod
    def new_score(self) -> Score: ...
