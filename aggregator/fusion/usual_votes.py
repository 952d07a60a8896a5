"""Each agent's usual vote, by which its vote is divided before the votes are multiplied.

Every agent knows which class is common, so a plain product would count that knowledge once for each, and one agent's
rare sighting would lose to the others' "nothing here". This is the prior in Bordley's multiplicative formula (1982):

    score = ln(p + VOTE_FLOOR) - POWER ln(usual + USUAL_FLOOR)

The usual vote is a mean over the latest labelled rounds, and starts from the first votes. Other rounds never move
it, so a fault that lasts does not become usual. Where a vote could not yet know its round's class, the label stands in.
"""

import math
from collections.abc import Sequence

from hb_maths.model import Plain

POWER = 0.7  # 1 would suit agents that are independent, given the class
VOTE_FLOOR = 0.012  # so that no agent has a veto
USUAL_FLOOR = 0.02
FIRST_ROUNDS, FIRST_WORTH = 200, 2  # rounds before any label that give the start, and its worth in labels
WINDOW = 10  # labels

Mean = tuple[int, list[float]]
"""A count of votes, and their mean."""


class UsualVotes:
    """Turns a vote into scores that say how much more than usual it favours each class."""

    def __init__(self, classes: Sequence[str], power: float = POWER) -> None:
        self._classes, self._power = classes, power
        self._none: Mean = 0, [1 / len(classes)] * len(classes)
        self.first: dict[str, Mean] = {}
        self.labelled: dict[str, Mean] = {}

    def scores(self, agent: str, probs: Sequence[float], *, untaught: bool) -> list[float]:
        """`untaught` says that the task has had no label yet."""
        first = self.first.get(agent, self._none)
        if untaught and first[0] < FIRST_ROUNDS:
            first = self.first[agent] = _with(first, probs, FIRST_ROUNDS)
        count, labelled = self.labelled.get(agent, self._none)
        early = FIRST_WORTH / (FIRST_WORTH + count)
        return [
            math.log((p + VOTE_FLOOR) / (early * a + (1 - early) * b + USUAL_FLOOR) ** self._power)
            for p, a, b in zip(probs, first[1], labelled, strict=True)
        ]

    def learn(self, agent: str, probs: Sequence[float]) -> None:
        self.labelled[agent] = _with(self.labelled.get(agent, self._none), probs, WINDOW)

    def dump(self, means: dict[str, Mean]) -> Plain:
        return {agent: [count, dict(zip(self._classes, mean, strict=True))] for agent, (count, mean) in means.items()}

    def read(self, state: Plain) -> dict[str, Mean]:
        return {
            agent: (count, [mean.get(name, 1 / len(mean)) for name in self._classes])
            for agent, (count, mean) in state.items()
        }


def _with(mean: Mean, probs: Sequence[float], window: int) -> Mean:
    count = min(mean[0] + 1, window)
    return count, [old + (new - old) / count for old, new in zip(mean[1], probs, strict=True)]
