"""The fuser for episodes: the votes are pooled, and then weighed against how states follow each other and last.

The pool is the product of the n votes to the power n^-overlap, as agents share some of their evidence (Genest and
Zidek, 1986). It feeds the forward filter of a semi-Markov model (Yu, 2010). The order of states A, and the hazard h at
the present state's age, are counted from the episodes so far. With c the votes' `change`, in a round of m minutes,

    s = 1 - (1 - c) e^(-h m)        belief <- ((1 - s) belief + s belief (I + A) / 2) pool^max(c, evidence m)

So a sensor's event counts at once, and a slow drift must last.
"""

import math
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec import Struct

from hb_maths.model import Memo, Plain
from hb_maths.shares import blend, normalised, softmax
from protocol.spec import TaskSpec
from protocol.votes import Votes

from .base import Fused, Fuser


def pooled(votes: Sequence[Sequence[float]], overlap: float = 0.3) -> list[float]:
    power = len(votes) ** -overlap
    return softmax([power * sum(math.log(p + 0.003) for p in each) for each in zip(*votes, strict=True)])


class _Past(Struct):
    """The episodes so far, by the names of their classes."""

    state: str | None = None
    age: float = 0.0  # minutes
    belief: dict[str, float] = {}
    episodes: list[tuple[str, float, str]] = []  # the class, its minutes, and the class that followed


class Episodes(Fuser):
    """`enter` is the belief that a new state needs, and `act` that for the last class, on which automations act."""

    tells_guesses = True

    def __init__(
        self,
        spec: TaskSpec,
        *,
        evidence: float = 0.12,
        enter: float = 0.6,
        act: float = 0.85,
        memory: int = 100,
    ) -> None:
        super().__init__(spec)
        self._evidence, self._enter, self._act, self._memory = evidence, enter, act, memory
        self._past, self._minutes = _Past(), (spec.every or 60) / 60
        self._order = self._count_order()

    def fuse(self, votes: Votes) -> tuple[Fused, Memo]:
        classes, past = self.spec.classes, self._past
        heard = {agent: vote for agent, vote in votes.items() if not vote.is_guess}
        if not heard:
            return Fused(np.full(len(classes), 1 / len(classes)), 0, guess=True), []
        pool = pooled([vote.probs for vote in heard.values()])
        change = max(vote.change for vote in heard.values())
        belief = [past.belief.get(name, 0.0) for name in classes]
        if past.state in classes:
            switch = 1 - (1 - change) * math.exp(-self._hazard() * self._minutes)
            weight = min(1.0, max(change, self._evidence * self._minutes))
            moved = zip(belief, blend(belief, self._order), pool, strict=True)
            belief = normalised([((1 - switch) * old + switch * new) * p**weight + 1e-12 for old, new, p in moved])
        else:
            belief = pool
        past.belief, past.age = dict(zip(classes, belief, strict=True)), past.age + self._minutes
        self._follow(belief)
        choice = classes.index(past.state or "")
        weights = normalised([vote.probs[choice] + 1e-9 for vote in heard.values()])
        return Fused(np.array(belief), choice, dict(zip(heard, weights, strict=True))), []

    def learn(self, memo: Memo, y: int) -> None:
        """The agents learn the labels. Order and duration need none."""

    def seen(self) -> Plain:
        return msgspec.to_builtins(self._past)

    def load(self, seen: Plain, learnt: Plain) -> None:
        self._past = msgspec.convert(seen or {}, _Past)
        self._order = self._count_order()

    def _follow(self, belief: list[float]) -> None:
        classes, past, best = self.spec.classes, self._past, belief.index(max(belief))
        if past.state not in classes:
            past.state, past.age = classes[best], 0.0
            return
        needed = self._act if best == len(classes) - 1 else self._enter
        if classes[best] != past.state and belief[best] > needed * (belief[best] + past.belief[past.state or ""]):
            past.episodes = [*past.episodes[1 - self._memory :], (past.state or "", past.age, classes[best])]
            past.state, past.age, self._order = classes[best], 0.0, self._count_order()

    def _hazard(self, prior: float = 240.0) -> float:
        """Ends for each minute, among this class's episodes at about this age. One more ended after `prior` minutes."""
        low, high = self._past.age / 2, 2 * self._past.age + 10
        lengths = [length for name, length, _ in self._past.episodes if name == self._past.state and length > low]
        return (1 + sum(length < high for length in lengths)) / (prior + sum(min(each, high) - low for each in lengths))

    def _count_order(self) -> list[list[float]]:
        """(I + A) / 2, where A has one made-up episode of each kind."""
        classes, pairs = self.spec.classes, [(old, new) for old, _, new in self._past.episodes]
        rows = [normalised([0 if new == old else 1 + pairs.count((old, new)) for new in classes]) for old in classes]
        return [[(share + (i == j)) / 2 for j, share in enumerate(row)] for i, row in enumerate(rows)]
