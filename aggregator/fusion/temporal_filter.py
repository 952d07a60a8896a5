"""What the rounds before say about this one: a class tends to last until the readings change.

This is the forward filter of a hidden Markov model (Rabiner, 1989) over K classes. With the round's hazard h,

    s = min(1, SWITCH (1 - e^-h))        belief <- ((1 - s) belief + s / K) (p + FLOOR)^EVIDENCE,  normalised

EVIDENCE is far under 1, because neighbouring rounds repeat each other's mistakes. A label that comes late replaces the
share exp(-SWITCH H) of the belief, where H is the sum of the hazards since its round.

Rounds need not follow from each other at all, as with parts on a belt. `persistence` says how far they do: the lag-one
autocorrelation of p, by von Neumann's ratio, times PERSISTENCE_GAIN and at most 1.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hb_maths.model import Plain
from hb_maths.shares import normalised
from protocol.votes import Votes

QUIET_HAZARD = 0.0015  # the chance that the class changes in a round in which no reading does
CHANGE_HAZARD = 0.33  # and on top of that, when all of them do
SWITCH = 3.0
EVIDENCE = 0.1
FLOOR = 0.03
PERSISTENCE_GAIN = 2.4
PERSISTENCE_RATE = 0.003  # weight of a new round in the autocorrelation


class LastLabel(NamedTuple):
    """The label of the latest round that has one."""

    round: int
    hazards: float  # their sum up to that round
    shares: dict[str, float]  # what to believe of that round, given that the label may be wrong


def change_hazard(votes: Votes, weights: Mapping[str, float]) -> float:
    """The hazard that the class has just changed, in nats. `weights` sum to 1."""
    change = sum(weights.get(agent, 0.0) * vote.change for agent, vote in votes.items())
    return -math.log1p(-QUIET_HAZARD - CHANGE_HAZARD * min(change, 1.0) ** 1.5)


class TemporalFilter:
    """Keeps a belief about the present class, from the rounds and the labels so far."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        self.round = 0
        self.hazards = 0.0  # their sum so far
        self.persistence = 1.0
        self.belief = self._previous = self._usual = [1 / len(classes)] * len(classes)
        self._steps = self._spread = 0.0  # mean squared distances from the round before, and from the usual
        self._told = -1  # the round of the last label that was taken in

    def tell(self, last: LastLabel) -> None:
        """Take in a label, unless that was done before."""
        if last.round != self._told and any(label := [last.shares.get(name, 0.0) for name in self._classes]):
            self._told = last.round
            if self.round:  # a crash may have lost rounds, but never labels
                self.round, self.hazards = max(self.round, last.round), max(self.hazards, last.hazards)
            holds = math.exp(SWITCH * min(0.0, last.hazards - self.hazards))
            self.belief = [old + holds * (new - old) for old, new in zip(self.belief, label, strict=True)]

    def follow(self, probs: list[float], hazard: float) -> None:
        """Take in a round."""
        self.round += 1
        self.hazards += hazard
        switch = min(1.0, -SWITCH * math.expm1(-hazard))
        stay, arrive, pairs = 1 - switch, switch / len(probs), zip(self.belief, probs, strict=True)
        self.belief = normalised([(stay * old + arrive) * (p + FLOOR) ** EVIDENCE for old, p in pairs])

        rate = max(PERSISTENCE_RATE, 1 / self.round)
        self._usual = [usual + rate * (p - usual) for usual, p in zip(self._usual, probs, strict=True)]
        self._steps += rate * (math.dist(probs, self._previous) ** 2 - self._steps)
        self._spread += rate * (math.dist(probs, self._usual) ** 2 - self._spread)
        self._previous = probs
        self.persistence = min(1.0, max(0.0, PERSISTENCE_GAIN * (1 - self._steps / (2 * self._spread + 1e-9))))

    def dump(self) -> Plain:
        by_class = zip(self._classes, self._previous, self._usual, self.belief, strict=True)
        numbers = [self.round, self.hazards, self._steps, self._spread, self._told]
        return {"numbers": numbers, "classes": {name: shares for name, *shares in by_class}}

    def load(self, state: Plain) -> None:
        self.round, self.hazards, self._steps, self._spread, self._told = state["numbers"]
        by_class = [state["classes"].get(name, [0.0] * 3) for name in self._classes]
        self._previous, self._usual, self.belief = map(list, zip(*by_class, strict=True))
