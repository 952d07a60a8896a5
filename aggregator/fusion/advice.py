"""Learning with expert advice: what the published fusers share, the paper's active ensemble included.

They hear each agent's likeliest class, and nothing of its probabilities.
"""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from hb_maths.model import Memo, Plain, chance
from protocol.spec import TaskSpec
from protocol.votes import Votes

from .base import Fused, Fuser
from .settings import FusionSettings

Advice = dict[str, int | None]
"""Each voter's class, or None for one that the active ensemble did not hear. This is the memo."""


class AdviceFuser(Fuser):
    """Decides from the agents' choices and a weight for each, as the published fusers do."""

    draws = False  # whether the decision follows one agent, drawn by weight, rather than the heaviest class

    def __init__(self, spec: TaskSpec, settings: FusionSettings | None = None) -> None:
        super().__init__(spec)
        self.settings = settings or FusionSettings()
        self._active = spec.explores_at_random if self.settings.active is None else self.settings.active
        self._t = 0

    @abstractmethod
    def weigh(self, agents: Sequence[str]) -> list[float]:
        """The weights of the agents that are heard in a round. At least one is above 0."""

    def fuse(self, votes: Votes) -> tuple[Fused, Memo]:
        self._t += 1
        advice: Advice = {agent: None if self._active and v.exploring else v.choice for agent, v in votes.items()}
        heard = [agent for agent, choice in advice.items() if choice is not None]
        weights = dict(zip(heard, self.weigh(heard), strict=True)) if heard else dict.fromkeys(votes, 1.0)
        total = sum(weights.values())
        q = [0.0] * len(self.spec.classes)
        for agent, weight in weights.items():
            q[votes[agent].choice] += weight
        choice = self._draw(q, total) if self.draws or not heard else q.index(max(q))
        return Fused(np.array(q) / total, choice, {agent: w / total for agent, w in weights.items()}), advice

    def _draw(self, q: list[float], total: float) -> int:
        rest = chance(self.spec.seed, "fuser", self._t) * total
        for choice, weight in enumerate(q):
            rest -= weight
            if rest < 0:
                return choice
        return q.index(max(q))

    def seen(self) -> Plain:
        return {"rounds": self._t}

    def load(self, seen: Plain, learnt: Plain) -> None:
        self._t = seen["rounds"] if seen else 0


class MultiplicativeWeights(AdviceFuser):
    """An agent's weight is factor ** mistakes. Only the exponent is kept, so nothing underflows."""

    def __init__(self, spec: TaskSpec, settings: FusionSettings | None = None) -> None:
        super().__init__(spec, settings)
        self.mistakes: dict[str, int] = {}
        self.labels = 0

    @abstractmethod
    def factor(self) -> float:
        """What a mistake multiplies a weight by."""

    def weigh(self, agents: Sequence[str]) -> list[float]:
        newcomer = self._newcomer()
        mistakes = [self.mistakes.get(agent, newcomer) for agent in agents]
        fewest, factor = min(mistakes), self.factor()
        return [factor ** (count - fewest) for count in mistakes]

    def learn(self, memo: Advice, y: int) -> None:
        self.labels += 1
        newcomer = self._newcomer()
        for agent, choice in memo.items():
            self.mistakes[agent] = self.mistakes.get(agent, newcomer) + (choice is not None and choice != y)

    def _newcomer(self) -> int:
        """An agent that joins late starts level with the worst, or its clean record would outweigh all."""
        return max(self.mistakes.values(), default=0)

    def forget(self, agent: str) -> None:
        self.mistakes.pop(agent, None)

    def learnt(self) -> Plain:
        return {"labels": self.labels, "mistakes": dict(self.mistakes)}

    def load(self, seen: Plain, learnt: Plain) -> None:
        super().load(seen, learnt)
        if learnt:
            self.labels, self.mistakes = learnt["labels"], dict(learnt["mistakes"])
