"""`clusters = "errors"`: agents are close when they make the same mistakes, or agree far beyond chance.

It needs only votes. Both distances are 0 for copies and about 1 for strangers, and the smaller one counts.

Rounds are sampled just after labels arrive. While no labels come the clusters therefore stand, and a sensor that sticks
stays in its cluster to be outvoted, rather than drifting out of it with all its old weight.
"""

import numpy as np
from numpy.typing import NDArray

from hb_maths.model import Memo, Plain
from protocol.votes import Votes

from .history import History
from .likeness import Likeness
from .linkage import complete_linkage

DELTA = 0.25  # Cohen's kappa over 0.75, or three mistakes in four shared
COPY = 0.02  # the votes hardly differ even in their probabilities
FIRST = 32  # rounds that are all sampled, labels or none
AFTER_LABEL = frozenset((1, 2, 4, 8, 16, 32))  # rounds after a label that are sampled
REGROUP = 16  # samples between two clusterings, and two more for each agent, which spreads the quadratic cost
SHARED = 8  # rounds in which both voted, below which agreement says nothing
VARIETY = 1.0  # summed squared difference that chance would give, below which agreement says nothing
MISTAKES = 10  # rounds in which either was wrong, below which mistakes say nothing
FULL = 255  # a probability of 1, in a byte


class Errors(Likeness):
    """Measures how alike agents are by the mistakes and the votes that they share."""

    def __init__(self, classes: tuple[str, ...], delta: float | None) -> None:
        super().__init__()
        self._delta = delta or DELTA
        self._sampled = History(classes)  # each agent's probabilities
        self._labelled = History(("wrong", "voted"))  # the wrong class from 1, or 0; and 1 for a vote
        self._labels_noticed = self._since_label = 0
        self._due = SHARED

    def watch(self, votes: Votes) -> Memo:
        if len(votes) < 2:
            return None
        fresh = self._labels_noticed != self._labelled.count
        self._labels_noticed, self._since_label = self._labelled.count, 1 if fresh else self._since_label + 1
        if self._since_label in AFTER_LABEL or self._sampled.count < FIRST:
            self._sampled.add(list(votes), np.array([vote.probs for vote in votes.values()]) * FULL + 0.5)
            if self._sampled.count >= self._due:
                self._due += min(self._due, REGROUP + 2 * len(votes))
                self._regroup()
        return {agent: vote.choice for agent, vote in votes.items()}

    def learn(self, memo: Memo, y: int) -> None:
        if memo:
            self._labelled.add(list(memo), np.array([(0 if said == y else said + 1, 1) for said in memo.values()]))

    def forget(self, agent: str) -> None:
        super().forget(agent)
        self._sampled.forget(agent)
        self._labelled.forget(agent)

    def _regroup(self) -> None:
        agents = self._sampled.agents()
        probs = self._sampled.of(agents)[:, : self._sampled.count].astype(np.float32) / np.float32(FULL)
        labelled = self._labelled.of(agents)[:, : self._labelled.count]
        wrong, voted = labelled[:, :, 0], labelled[:, :, 1].astype(np.float32)
        disagreement = _disagreement(probs)
        self.copies = complete_linkage(agents, disagreement, min(COPY, self._delta))
        distances = np.minimum(disagreement, _different_mistakes(wrong, voted)) if wrong.any() else disagreement
        self.groups = complete_linkage(agents, distances, self._delta)

    def seen(self) -> Plain:
        return {
            "sampled": self._sampled.dump(),
            "labels": self._labels_noticed,
            "since_label": self._since_label,
            "due": self._due,
            "groups": self.groups,
            "copies": self.copies,
        }

    def learnt(self) -> Plain:
        return self._labelled.dump()

    def load(self, seen: Plain, learnt: Plain) -> None:
        if seen:
            self._sampled.load(seen["sampled"])
            self._labels_noticed, self._since_label, self._due = seen["labels"], seen["since_label"], seen["due"]
            self.groups, self.copies = seen["groups"], seen["copies"]
        if learnt:
            self._labelled.load(learnt)


def _disagreement(probs: NDArray[np.float32]) -> NDArray[np.float32]:
    """The squared difference of two agents' votes, over what chance would give: 1 - Cohen's kappa for certain votes."""
    voted = np.sign(probs.sum(axis=2))
    shared = voted @ voted.T
    squares = (probs * probs).sum(axis=2) @ voted.T
    flat = probs.reshape(len(probs), -1)
    sums = probs.transpose(2, 0, 1) @ voted.T  # by class: of one agent's votes, in the rounds shared with another
    observed = squares + squares.T - 2 * flat @ flat.T
    by_chance = squares + squares.T - 2 * (sums * sums.transpose(0, 2, 1)).sum(axis=0) / np.maximum(shared, 1)
    return np.where((shared >= SHARED) & (by_chance >= VARIETY), observed / np.maximum(by_chance, VARIETY), np.inf)


def _different_mistakes(wrong: NDArray[np.uint8], voted: NDArray[np.float32]) -> NDArray[np.float32]:
    """Of the labelled rounds in which either agent was wrong, the share in which they did not say the same."""
    erred = (wrong > 0).astype(np.float32)
    either = erred @ voted.T + voted @ erred.T - erred @ erred.T
    same = np.zeros_like(either)
    for said in range(1, int(wrong.max(initial=0)) + 1):
        mistakes = (wrong == said).astype(np.float32)
        same += mistakes @ mistakes.T
    return np.where(either >= MISTAKES, 1 - same / np.maximum(either, 1), np.inf)
