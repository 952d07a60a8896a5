"""Readings and votes: what goes into a learner and what comes out."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Struct

from .limits import NAME_LENGTH

UNUSUAL = 4.0  # standard deviations from which a round is worth exploring
MOST_UNUSUAL = 99.0  # standard deviations; more would tell too much about the reading

Reading = Mapping[str, float | str]
"""Feature values by name: finite numbers, or text for a category. A missing feature is left out."""

Event = tuple[str, float | str]
"""The name of a sensor, and the value to which it changed."""

Share = Annotated[float, Meta(ge=0, le=1.000001)]  # NaN fails both bounds


class Vote(Struct, array_like=True, frozen=True, omit_defaults=True):
    """An agent's opinion of one round. This is all that leaves the device."""

    probs: tuple[Share, ...]  # one for each class, in the task's order
    exploring: bool
    interval: tuple[Share, Share] | None = None  # under `uniform`: the accuracy of the chosen rule in this cell
    instance: dict[str, float] | None = None  # the reading itself, from an agent that opted into `instances`
    novelty: Share = 0.0  # under `adaptive`: how unlike every labelled reading this one is
    change: Share = 0.0  # under `adaptive`: how sharply the readings have just moved
    unusual: Annotated[float, Meta(ge=0, le=MOST_UNUSUAL)] = 0.0  # standard deviations from the agent's usual readings
    alarm: Share = 0.0  # in a task with `normal`: the probability that this round is a fault
    guess: bool = False  # no label and no rule speaks for the likeliest class
    binding: Annotated[str, Meta(max_length=NAME_LENGTH)] = ""  # a rule that always holds, and has named that class

    @property
    def choice(self) -> int:
        """The likeliest class; the first of them in a tie."""
        return self.probs.index(max(self.probs))

    @property
    def stands_out(self) -> bool:
        return self.unusual > UNUSUAL or self.alarm > 0.5

    @property
    def is_guess(self) -> bool:
        """Also true of a vote that prefers no class."""
        return self.guess or max(self.probs) - min(self.probs) < 1e-9


Votes = Mapping[str, Vote]
"""The votes of one round by agent, sorted by name."""
