"""The part of a task's settings that the gateway sends to its agents.

These are wire forms, so a field from a later release is ignored. The config's own tables are strict.
"""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

EPISODIC = ("appliance", "room", "home")  # the learners that think in episodes
LEARNER_NAMES = ("adaptive", "baseline", "uniform", *EPISODIC)  # those that every agent has
USER_LEARNER = re.compile(r"[A-Za-z]\w*:[A-Za-z]\w*")  # module:Class, with no way to name another folder


class UniformSettings(Struct, frozen=True, omit_defaults=True):
    """The settings of the paper's learner. With `update = "chosen"` and no others, it is Figure 2 under Theorem 1."""

    horizon: Annotated[int, Meta(ge=1, le=10**15)] | None = None  # T; without it, the doubling trick
    alpha: Annotated[float, Meta(gt=0, le=1)] = 1.0
    m: Annotated[int, Meta(ge=1, le=10**6)] | None = None  # slices of each feature, in place of the theorem's
    control: Annotated[float, Meta(ge=0, le=1e15)] | None = None  # a constant in place of the theorem's D(t)
    control_scale: Annotated[float, Meta(ge=0, le=1e15)] = 1.0  # a factor on D(t)
    update: Literal["all", "chosen"] = "all"  # the rules that a label updates
    guess: Literal["best", "random"] = "best"  # the rule of an exploring vote; always random under "chosen"

    @property
    def explores_at_random(self) -> bool:
        return self.update == "chosen" or self.guess == "random"


class TaskSpec(Struct, frozen=True):
    """Describes a task to its learners and fusers."""

    classes: tuple[str, ...]  # under their first names, as in labels and in what models store
    learner: str = "uniform"
    uniform: UniformSettings = UniformSettings()
    seed: int = 0
    deadline: float = 1.0  # seconds
    instances: bool = False  # whether the gateway clusters by readings, and so would like to see them
    normal: str | None = None  # the class of the usual round; every other is a fault
    renamed: tuple[str, ...] = ()  # the classes under today's names, if any of those differs
    every: float = 0.0  # seconds between timed rounds
    lockstep: bool = False  # each round counts as `every`, whatever the time

    def precedence(self, y: int) -> tuple[bool, int]:
        """Orders classes for when rules that always hold disagree: a fault wins, and then the class listed last."""
        return self.classes[y] != self.normal, y

    @property
    def explores_at_random(self) -> bool:
        """Whether an exploring vote is a random guess, and so says nothing about the round."""
        return self.learner == "uniform" and self.uniform.explores_at_random
