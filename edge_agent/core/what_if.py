"""Asking a learner about a round that is put together from two real ones, without disturbing it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from edge_agent.learning import Learner
from edge_agent.learning.machine import Monitor, finding_in
from hb_maths.model import Memo
from protocol.spec import TaskSpec
from protocol.votes import Reading, Vote

from .background_rules import Opinions
from .voter import Setup, Voter

UNUSUAL = 2.0  # deviations, under which no alarm is raised


class Example(NamedTuple):
    """A stored round."""

    reading: Reading
    memo: Memo | None
    opinions: Opinions


@runtime_checkable
class Reconsiders(Protocol):
    """A learner whose vote also rests on the rounds before, by way of its memo. These methods change nothing."""

    def reconsider(self, x: Reading, memo: Memo | None) -> Sequence[float]: ...
    def owners(self, memo: Memo) -> Sequence[str | None]: ...
    def deviate(self, x: Reading) -> float: ...


class WhatIf:
    """Says how a learner would vote if some sensors had read as in another round.

    A rule that runs in the background is not called again. Its stored opinions are exchanged like a sensor's values.
    """

    def __init__(self, setup: Setup, spec: TaskSpec, voter: Voter, learner: Learner) -> None:
        self._voter, self._normal, self.classes = voter, spec.normal, spec.classes
        self._sensor_of = {each.name: setup.sensor_of.get(each.name, each.name) for each in setup.features}
        self._rules = {name: f"rule {name}" for name in setup.threads}
        self.sensors: Sequence[str] = [*dict.fromkeys(self._sensor_of.values()), *self._rules.values()]
        self._learner, self.has_baseline = learner, isinstance(learner, Monitor)
        if not isinstance(learner, Reconsiders):  # predicting changes what it has seen, so a copy is asked
            self._learner = voter.new_learner()
            self._learner.load(learner.seen(), learner.learnt())
        self._reconsiders = learner if isinstance(learner, Reconsiders) else None

    def probs(self, round: Example, other: Example, taken: Collection[str]) -> Sequence[float]:
        reading = {name: value for name, value in other.reading.items() if self._sensor_of[name] not in taken}
        reading.update(self._part(round, taken))
        opinions = {name: (round if rule in taken else other).opinions.get(name) for name, rule in self._rules.items()}
        self._voter.background.recall(reading, opinions)
        if self._reconsiders:
            memo = self._mixed_memo(self._reconsiders, round.memo, other.memo, taken)
            vote = Vote(tuple(self._reconsiders.reconsider(reading, memo)), False)
        else:
            vote = self._learner.predict(reading)[0]
        vote = self._voter.bound(vote, reading)
        return [1 / len(vote.probs)] * len(vote.probs) if vote.guess else vote.probs

    def fault_score(self, round: Example, class_: str | None) -> Callable[[Collection[str]], float] | None:
        """How unusual some of the sensors are, if this class is a fault and the round is unusual enough to be one."""
        learner = self._reconsiders
        if not learner or self._normal in (None, class_) or learner.deviate(round.reading) < UNUSUAL:
            return None
        return lambda taken: max(0.0, learner.deviate(self._part(round, taken))) ** 2

    def off_baseline(self, round: Example | None) -> dict[str, float]:
        """Each sensor's share of a machine's squared distances in this round, the largest first."""
        finding, squares = finding_in(round and round.memo), defaultdict[str, float](float)
        for name, distance in finding.distances.items() if finding else ():
            if abs(distance) >= UNUSUAL:
                squares[self._sensor_of.get(name, name)] += distance**2
        return {
            name: squares[name] / sum(squares.values()) for name in sorted(squares, key=lambda name: -squares[name])
        }

    def _part(self, round: Example, sensors: Collection[str]) -> Reading:
        return {name: value for name, value in round.reading.items() if self._sensor_of[name] in sensors}

    def _mixed_memo(self, learner: Reconsiders, own: Memo | None, other: Memo | None, taken: Collection[str]) -> Memo:
        if own is None or other is None:
            return None
        owners = [first or second for first, second in zip(learner.owners(own), learner.owners(other), strict=True)]
        return [
            mine if self._sensor_of.get(owner or "") in taken else theirs
            for owner, mine, theirs in zip(owners, own, other, strict=True)
        ]
