"""Readings and votes: what goes into a learner and what comes out."""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta, Struct

from .limits import NAME_LENGTH

UNUSUAL = 4.0  # standard deviations from which a round is worth exploring
MOST_UNUSUAL = 99.0  # standard deviations; more would tell too much about the reading
WARNING, ALARM = 3.0, 5.0  # a machine's distance from its baseline, in standard deviations

Reading = Mapping[str, float | str]
"""Feature values by name: finite numbers, or text for a category. A missing feature is left out."""

Event = tuple[str, float | str, float]
"""The name of a sensor, the value to which it changed, and when."""

News = Literal["event", "jump", None]
"""Why a round is worth opening now: a switch has changed, or a number has jumped."""

Share = Annotated[float, Meta(ge=0, le=1.000001)]  # NaN fails both bounds


Level = Literal["commissioning", "no-baseline", "unsure", "new-mode", "well", "warning", "alarm"]
"""`unsure` is said while a sensor is missing, or until the machine runs again as it did when it was last found off."""


class Condition(Struct, array_like=True, frozen=True):
    """An agent's view of a machine's health."""

    level: Level
    distance: Annotated[float, Meta(ge=0, le=MOST_UNUSUAL)] = 0.0  # from the baseline; a coarse average
    sensor: Annotated[str, Meta(max_length=2 * NAME_LENGTH)] = ""  # the one that is furthest off
    direction: Literal["high", "low", ""] = ""
    running: bool = True
    commissioned: Share = 1.0  # the share of the commissioning time that has passed


class CycleProgress(Struct, array_like=True, frozen=True):
    """How far an appliance is in its present cycle, or was at the end of its last."""

    minutes_left: Annotated[int, Meta(ge=0, le=10**6)] | None
    energy: Annotated[float, Meta(ge=0, le=1e30)] | None  # kWh
    rest: Annotated[int, Meta(ge=0, le=2**53)]  # seconds since it last worked


class Vote(Struct, array_like=True, frozen=True, omit_defaults=True):
    """An agent's opinion of one round. This is all that leaves the device."""

    probs: tuple[Share, ...]  # one for each class, in the task's order
    exploring: bool
    interval: tuple[Share, Share] | None = None  # under `uniform`: the accuracy of the chosen rule in this cell
    instance: dict[str, float] | None = None  # the reading itself, from an agent that opted into `instances`
    novelty: Share = 0.0  # how unlike every labelled reading this one is
    change: Share = 0.0  # how sharply the readings have just moved
    unusual: Annotated[float, Meta(ge=0, le=MOST_UNUSUAL)] = 0.0  # standard deviations from the agent's usual readings
    alarm: Share = 0.0  # in a task with `normal`: the probability that this round is a fault
    guess: bool = False  # no label and no rule speaks for the likeliest class
    binding: Annotated[str, Meta(max_length=NAME_LENGTH)] = ""  # a rule that always holds, and has named that class
    condition: Condition | None = None  # under `machine`
    progress: CycleProgress | None = None  # under `appliance`

    @property
    def choice(self) -> int:
        """The likeliest class; the first of them in a tie."""
        return self.probs.index(max(self.probs))

    @property
    def stands_out(self) -> bool:
        return self.unusual >= UNUSUAL or self.alarm > 0.5

    @property
    def is_guess(self) -> bool:
        """Also true of a vote that prefers no class."""
        return self.guess or max(self.probs) - min(self.probs) < 1e-9


Votes = Mapping[str, Vote]
"""The votes of one round by agent, sorted by name."""
