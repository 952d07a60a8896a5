"""Each agent's usual vote, by which its vote is divided before the votes are multiplied.

Every agent knows which class is common, so a plain product would count that knowledge once for each, and one agent's
rare sighting would lose to the others' "nothing here". This is the prior in Bordley's multiplicative formula (1982):

    score = ln(p + vote_floor) - power ln(usual + usual_floor)        usual <- usual + rate (p - usual)

A power of 1 would suit agents that are independent, given the class. The floors deny any agent a veto.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from hb_maths.model import Plain


@dataclass
class UsualVotes:
    """Turns a vote into scores that say how much more than usual it favours each class."""

    classes: Sequence[str]
    power: float = 0.55
    rate: float = 0.005
    vote_floor: float = 0.012
    usual_floor: float = 0.02
    _means: dict[str, tuple[int, list[float]]] = field(default_factory=dict)  # with the count of votes in each

    def scores(self, agent: str, probs: Sequence[float], *, counts: bool) -> list[float]:
        """The vote goes into the usual one if it `counts`."""
        count, usual = self._means.get(agent) or (0, [1 / len(probs)] * len(probs))
        if counts:
            rate = max(self.rate, 1 / (count + 1))
            usual = [old + rate * (new - old) for old, new in zip(usual, probs, strict=True)]
            self._means[agent] = count + 1, usual
        pairs = zip(probs, usual, strict=True)
        return [math.log((p + self.vote_floor) / (mean + self.usual_floor) ** self.power) for p, mean in pairs]

    def dump(self) -> Plain:
        means = self._means.items()
        return {agent: [count, dict(zip(self.classes, mean, strict=True))] for agent, (count, mean) in means}

    def load(self, state: Plain) -> None:
        for agent, (count, mean) in state.items():
            self._means[agent] = count, [mean.get(name, 1 / len(mean)) for name in self.classes]
