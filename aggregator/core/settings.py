"""`[task.X]` and its sub-tables."""

import re
from datetime import datetime
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct
from msgspec.structs import astuple

from aggregator.asking.budget import Budget
from aggregator.fusion import FusionSettings
from protocol import limits
from protocol.durations import Duration
from protocol.spec import EPISODIC, TaskSpec, UniformSettings

HOUR, DAY = 3600, 86_400
UNTHINNED = 20_000  # the latest timed rounds, all of which can be labelled; two days at one in ten seconds
Fraction = Annotated[float, Meta(ge=0, le=1)]


class SettingsTable(Struct, frozen=True, forbid_unknown_fields=True):
    """The base of the config's tables, which refuse a key that they do not know."""


class QuietHours:
    """A daily stretch of local time, such as "22:00-07:00"."""

    def __init__(self, start: int, minutes: int) -> None:
        self._start, self._minutes = start, minutes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, QuietHours) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self._start, self._minutes))

    @classmethod
    def parse(cls, text: object) -> Self:
        if text == "none":  # in place of a preset's
            return cls(0, 0)
        clock = r"\s*([01]?\d|2[0-4])(?::([0-5]\d))?\s*"
        if match := re.fullmatch(f"{clock}[-\N{EN DASH}]{clock}", str(text)):
            start, end = (int(match[at]) * 60 + int(match[at + 1] or 0) for at in (1, 3))
            if minutes := (end - start) % 1440:
                return cls(start, minutes)
        raise ValueError(f'{text!r} is not a stretch of the day; write it like "22:00-07:00"')

    @property
    def waking_share(self) -> float:
        return 1 - self._minutes / 1440

    def cover(self, wall: float) -> bool:
        local = datetime.fromtimestamp(wall)
        return (local.hour * 60 + local.minute - self._start) % 1440 < self._minutes


class TriggerFrom(SettingsTable, frozen=True):
    """`trigger_from`: another device's messages, which open rounds."""

    mqtt: str
    key: str | None = None


class AnswersFrom(SettingsTable, frozen=True):
    """`answers_from`: another device's messages, or an entity of Home Assistant, which give labels."""

    mqtt: str | None = None
    field: str | None = None
    key: str | None = None
    map: dict[str, str] = {}
    max_age: Duration | None = None
    entity: str | None = None


class Teaching(SettingsTable, frozen=True):
    """`[task.X.teaching]`: how answers are taken, and for how long."""

    answers: Literal["asked", "now"] = "asked"
    answers_from: AnswersFrom | None = None
    quiet_hours: QuietHours | None = None
    expire: Duration = Duration(7 * DAY)
    keep_timed: Duration = Duration(2 * DAY)  # so that all of yesterday can be corrected
    keep_keyed: Duration = Duration(7 * DAY)
    phones: tuple[str, ...] = ()  # notify services of Home Assistant

    @property
    def needs_home_assistant(self) -> bool:
        return bool(self.phones or (self.answers_from and self.answers_from.entity))


class Output(SettingsTable, frozen=True):
    """`[task.X.output]`: how decisions are steadied for the `state` topic."""

    hold: Duration | None = None
    min_confidence: Fraction = 0.0


class UniformTable(UniformSettings, frozen=True, forbid_unknown_fields=True):
    """`[task.X.uniform]`: the settings of the paper's learner, with a misspelt key refused."""


class TaskSettings(SettingsTable, frozen=True):
    """`[task.X]`: all the settings of one task."""

    classes: tuple[str, ...]
    formerly: dict[str, str] = {}  # the first names of classes that were renamed
    every: Duration | None = None
    changes_every: Duration = Duration(20)  # between the rounds that busy sensors open
    deadline: Duration = Duration(1)
    budget: Budget = Budget.parse("20/day")
    learner: str = "adaptive"
    fuser: str = "stacked-hedge"
    clusters: Literal["errors", "instances", "off"] = "errors"
    spot_checks: Fraction = 0.15
    max_miss_rate: dict[str, Annotated[float, Meta(gt=0, lt=1)]] = {}
    normal: str | None = None
    requires: dict[str, tuple[str, ...]] = {}
    preset: Literal["appliance", "room", "home", "machine", "line", "paper"] | None = None
    seed: Annotated[int, Meta(ge=0, le=2**53)] = 0
    agents: tuple[str, ...] | None = None
    keep: Duration = Duration(30 * DAY)
    lockstep: bool = False  # rounds open only on triggers, and each counts as `every`
    trigger_from: TriggerFrom | None = None
    start_from: str | None = None  # a like task, whose learning a new one copies
    remind_after: Duration | None = None  # in the last class
    teaching: Teaching = Teaching()
    output: Output = Output()
    uniform: UniformTable = UniformTable()
    fusion: FusionSettings = FusionSettings()

    @property
    def spec(self) -> TaskSpec:
        return TaskSpec(
            classes=tuple(map(self.first_name, self.classes)),
            learner=self.learner,
            uniform=UniformSettings(*astuple(self.uniform)),
            seed=self.seed,
            deadline=float(self.deadline),
            instances=self.clusters == "instances",
            normal=self.normal and self.first_name(self.normal),
            renamed=self.classes if self.formerly else (),
            every=float(self.every or 0),
            lockstep=self.lockstep,
        )

    @property
    def has_alarm(self) -> bool:
        return self.preset == "machine"

    @property
    def has_episodes(self) -> bool:
        """Whether it publishes its episodes, and keeps a record of them."""
        return self.every is not None and not (self.lockstep or self.has_alarm)

    @property
    def learns_stretches(self) -> bool:
        return self.has_episodes and self.learner in EPISODIC

    @property
    def keep_unthinned(self) -> float:
        """Seconds for which every timed round can be labelled, and not only one in a minute."""
        return min(max(HOUR, UNTHINNED * (self.every or 0)), self.teaching.keep_timed)

    def first_name(self, name: str) -> str:
        """The name by which models and agents know a class, so that a new name costs them nothing."""
        return self.formerly.get(name, name)

    def class_named(self, text: str) -> str | None:
        """Letter case and stray spaces do not matter."""
        return next((name for name in self.classes if name.casefold() == text.strip().casefold()), None)


def check_classes(classes: tuple[str, ...]) -> None:
    if not 2 <= len(classes) <= limits.CLASSES:
        raise ValueError(f'needs 2 to {limits.CLASSES} names, such as ["empty", "occupied"]')
    seen = set()
    for name in classes:
        if not 0 < len(name) <= limits.NAME_LENGTH or not name.isprintable() or name != name.strip():
            raise ValueError(f"{name!r} cannot be a class; use 1 to {limits.NAME_LENGTH} characters, no outer spaces")
        if name.casefold() in seen:
            raise ValueError(f'has "{name}" twice; remove one')
        seen.add(name.casefold())
