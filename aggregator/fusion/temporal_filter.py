"""What the rounds before say about this one: a class tends to last until the readings change."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hb_maths.model import Plain
from hb_maths.shares import normalised
from protocol.votes import Votes

QUIET_HAZARD = 0.0015  # the chance that the class changes in a round in which no reading does
CHANGE_HAZARD = 0.33  # and on top of that, when all of them do
HEARD_ANYWAY = 0.05  # of an even share; an agent that cannot name the class may still notice that it has changed
BELIEF_FLOOR = 0.0075  # added to a belief before its logarithm
EVIDENCE_FLOOR = 0.03  # added to a round's probabilities, so that no one round settles a belief
LABEL_LOSS = 0.42  # of the hazard since its round counts against a late label
LABEL_FADE = 74.0  # rounds
PERSISTENCE_GAIN = 2.4  # times the correlation of one round with the next is how far the past counts, up to 1
PERSISTENCE_RATE = 0.003  # weight of a new round in that correlation


class Filter(NamedTuple):
    hazard: float  # times the round's
    evidence: float  # the power of each round's probabilities; under 1, since rounds repeat each other's mistakes


FILTERS = (Filter(3.5, 0.055), Filter(1.2, 0.29))  # one led by the labels, and one by the votes


@dataclass(slots=True)
class LastLabel:
    number: int
    round: int
    hazards: float
    shares: dict[str, float]  # what to believe of its round, given that it may be wrong


def stir(votes: Votes, weights: Mapping[str, float]) -> tuple[float, float]:
    """The hazard that the class has just changed, in nats, and the novelty of the round. `weights` sum to 1."""
    change = novelty = 0.0
    floor = HEARD_ANYWAY * 2 / len(votes)
    for agent, vote in votes.items():
        weight = (weights.get(agent, 0.0) + floor) / (1 + 2 * HEARD_ANYWAY)
        change += weight * vote.change
        novelty += weight * vote.novelty
    return -math.log1p(-QUIET_HAZARD - CHANGE_HAZARD * min(change, 1.0) ** 1.5), novelty


class Course:
    """Hidden Markov filters over the classes, and a measure of whether rounds follow from each other at all."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        self.round = 0
        self.hazards = 0.0  # the sum of the hazards so far
        self.persistence = 1.0
        even = [1 / len(classes)] * len(classes)
        self.beliefs = [even] * len(FILTERS)
        self._previous = self._usual = even
        self._steps = self._spread = 0.0  # mean squared distances from the round before, and from the usual
        self._absorbed = 0

    def follow(self, probs: list[float], hazard: float, last: LastLabel | None) -> list[list[float]]:
        """Take in a round. Returns scores for each class: from each filter, and from the last label."""
        label = [last.shares.get(name, 0.0) for name in self._classes] if last else [0.0] * len(probs)
        if last and last.number != self._absorbed and any(label):
            self._absorb(last, label)
        self.round += 1
        self.hazards += hazard
        self._measure(probs)
        trust, scores = self.persistence, []
        for at, (factor, power) in enumerate(FILTERS):
            switch = min(1.0, -factor * math.expm1(-hazard))
            stay, arrive = 1 - switch, switch / len(probs)
            pairs = zip(self.beliefs[at], probs, strict=True)
            self.beliefs[at] = normalised([(stay * old + arrive) * (p + EVIDENCE_FLOOR) ** power for old, p in pairs])
            scores.append([trust * math.log(belief + BELIEF_FLOOR) for belief in self.beliefs[at]])
        trust *= math.exp(min(0, last.round - self.round) / LABEL_FADE) if last else 0.0
        return [*scores, [trust * share for share in label]]

    def _absorb(self, last: LastLabel, label: list[float]) -> None:
        self._absorbed = last.number
        if self.round:  # a crash may have lost rounds, but never labels
            self.round, self.hazards = max(self.round, last.round), max(self.hazards, last.hazards)
        for at, (factor, _) in enumerate(FILTERS):
            holds = math.exp(LABEL_LOSS * factor * min(0.0, last.hazards - self.hazards))
            self.beliefs[at] = [old + holds * (new - old) for old, new in zip(self.beliefs[at], label, strict=True)]

    def _measure(self, probs: list[float]) -> None:
        rate = max(PERSISTENCE_RATE, 1 / self.round)
        self._usual = [usual + rate * (p - usual) for usual, p in zip(self._usual, probs, strict=True)]
        self._steps += rate * (math.dist(probs, self._previous) ** 2 - self._steps)
        self._spread += rate * (math.dist(probs, self._usual) ** 2 - self._spread)
        self._previous = probs
        self.persistence = min(1.0, max(0.0, PERSISTENCE_GAIN * (1 - self._steps / (2 * self._spread + 1e-9))))

    def dump(self) -> Plain:
        by_class = zip(self._classes, self._previous, self._usual, *self.beliefs, strict=True)
        numbers = [self.round, self.hazards, self._steps, self._spread, self._absorbed]
        return {"numbers": numbers, "classes": {name: shares for name, *shares in by_class}}

    def load(self, state: Plain) -> None:
        self.round, self.hazards, self._steps, self._spread, self._absorbed = state["numbers"]
        by_class = [state["classes"].get(name, [0.0] * (2 + len(FILTERS))) for name in self._classes]
        self._previous, self._usual, *self.beliefs = map(list, zip(*by_class, strict=True))
