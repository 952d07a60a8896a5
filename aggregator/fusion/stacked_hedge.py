"""The default fuser: Hedge over the agents and over two experts made from their votes. docs/learner.md explains it.

    pool     = softmax(bias + sum_i w_i score_i)                     the logarithmic opinion pool
    reminded = softmax(a ln pool + b rho e^(-age / label_fade) last label)
    decision = sum_e h_e p_e,   h_e ~ exp(-eta regret_e)             Hedge (Freund and Schapire, 1997)

rho is the persistence of the rounds. This is our extension of the paper's method, and its bounds do not hold for it.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hb_maths.model import Memo, Plain
from hb_maths.shares import blend, brier, normalised, softmax
from protocol.spec import TaskSpec
from protocol.votes import Votes

from .base import Fused, Fuser
from .persistence import Persistence
from .stacker import Prior, Stacker
from .usual_votes import UsualVotes


class Stacking(NamedTuple):
    """The parameters of the formulas above."""

    eta: float = 0.95  # for each unit of Brier loss
    fade: float = 0.99  # of a regret, at each label
    head_starts: tuple[float, float] = 0.85, 0.4  # of the two experts over all the agents together, in log odds
    settled: int = 5  # labels after which an agent that joins must earn its weight
    newcomer: float = 4.0  # the regret with which it starts
    agent: Prior = Prior(1.13, 0.72)  # of w, for a lone agent
    overlap: float = 0.7  # the power of the number of agents by which that shrinks; 1 would suit copies
    bias_variance: float = 0.06
    pool: Prior = Prior(0.76, 0.12)  # of a
    label: Prior = Prior(0.92, 0.8)  # of b
    label_fade: float = 74.0  # rounds
    checked: int = 100  # rounds after a label that move what is usual; so a fault that lasts does not become usual


@dataclass(slots=True)
class Outlook(Fused):
    """A decision, with what this fuser knows that bears on the choice of questions."""

    persistence: float = 0.0  # how far one round follows from the last, from 0 to 1


class _Memo(NamedTuple):
    """What this fuser keeps of a round. `said` is None for a vote that was a guess."""

    round: int
    labels: list[int]  # of each class, so far
    agents: list[str]
    probs: list[float]
    experts: list[list[float]]
    reminders: list[list[float]]  # the two terms of `reminded`
    said: list[Sequence[float] | None]
    scores: list[list[float]]


class _LastLabel(NamedTuple):
    round: int
    shares: dict[str, float]  # what to believe of that round, given that the label may be wrong


class StackedHedge(Fuser):
    """Weighs the votes against each other, and the result against the last label.

    Losses are kept as regrets against the decision, so an absent agent is charged the decision's own loss.
    """

    version = 3

    def __init__(self, spec: TaskSpec, stacking: Stacking | None = None, usual: UsualVotes | None = None) -> None:
        super().__init__(spec)
        self._by = by = stacking or Stacking()
        # With `normal`, alarms lift a rare fault instead.
        self._usual = usual or (UsualVotes(spec.classes) if spec.normal is None else UsualVotes(spec.classes, power=0))
        self._persistence = Persistence(spec.classes)
        self._pool, self._reminded = Stacker(spec.classes, by.bias_variance), Stacker(spec.classes, 0.0)
        for name, prior in ("pool", by.pool), ("label", by.label):
            self._reminded.enrol(name, prior, prior.weight)
        self._regrets: dict[str, float] = {}
        self._expert_regrets = [0.0, 0.0]
        self._labels: Counter[str] = Counter()
        self._judged = 0  # labels by which the agents have been judged
        self._last: _LastLabel | None = None

    def fuse(self, votes: Votes) -> tuple[Fused, Memo]:
        by, persistence, classes, last = self._by, self._persistence, self.spec.classes, self._last
        if last and persistence.round:  # a crash may have lost rounds, but never labels
            persistence.round = max(persistence.round, last.round)
        age = max(0, persistence.round + 1 - last.round) if last else 0
        agents, even = list(votes), [1 / len(classes)] * len(classes)
        meant: list[Sequence[float] | None] = [None if vote.is_guess else vote.probs for vote in votes.values()]
        said = [each or even for each in meant] if any(meant) else [vote.probs for vote in votes.values()]
        scores = [self._usual.scores(*pair, counts=age <= by.checked) for pair in zip(agents, said, strict=True)]
        start = self._starting_weight(agents)
        weights = [self._pool.weights.get(agent, start) for agent in agents]
        pool, shares = self._pool.predict(weights, scores), normalised([weight + 1e-9 for weight in weights])

        persistence.follow(pool, counts=age <= by.checked)
        fresh = persistence.rho * math.exp(-age / by.label_fade)
        label = [fresh * last.shares.get(name, 0.0) if last else 0.0 for name in classes]
        reminders = [[math.log(share + 1e-4) for share in pool], label]
        experts = [pool, self._reminded.predict(list(self._reminded.weights.values()), reminders)]

        stranger, handicap = 0.0 if start else by.newcomer, math.log(len(agents))
        hedge = softmax(
            [-by.eta * self._regrets.get(agent, stranger) - handicap for agent in agents]
            + [odds - by.eta * regret for odds, regret in zip(by.head_starts, self._expert_regrets, strict=True)]
        )
        own, indirect = blend(hedge, [*said, *experts]), sum(hedge[len(agents) :])
        probs = persistence.steadied(own)
        say = {agent: direct + indirect * share for agent, direct, share in zip(agents, hedge, shares, strict=False)}
        fused = Outlook(np.array(probs), probs.index(max(probs)), say, persistence.rho)
        if any(each[fused.choice] < max(each) for each in said):
            fused.reason = _overruled_by(fused.choice, blend(list(say.values()), said), own, pool)
        labels = [self._labels[name] for name in classes]
        return fused, list(_Memo(persistence.round, labels, agents, own, experts, reminders, meant, scores))

    def learn(self, memo: Memo, y: int) -> None:
        """A vote is judged as far as it could have known: by the share of its class's labels that it had seen.

        Before any label, a vote that is no guess rests on something else, such as a rule, and is judged in full.
        Labels of one class alone, or of faults alone, would only reward whoever always says that class.
        """
        then, name = _Memo(*memo), self.spec.classes[y]
        known = min(1.0, then.labels[y] / max(1, self._labels[name])) if any(then.labels) else 1.0
        self._labels[name] += 1
        contrasted = len(self._labels) > 1 and self.spec.normal in (None, *self._labels)
        if known and contrasted and any(then.said):
            self._judge(then, y, known)
        if not self._last or then.round >= self._last.round:
            shares = self._pool.hindsight([share + 0.02 for share in then.probs], y)
            self._last = _LastLabel(then.round, dict(zip(self.spec.classes, shares, strict=True)))

    def forget(self, agent: str) -> None:
        self._pool.forget(agent)
        self._regrets.pop(agent, None)

    def _starting_weight(self, agents: Sequence[str]) -> float:
        """Of an agent that no label has judged: none, once there are others to listen to."""
        if self._judged >= self._by.settled and any(agent in self._regrets for agent in agents):
            return 0.0
        return self._by.agent.weight / math.pow(len(agents), self._by.overlap)

    def _judge(self, then: _Memo, y: int, weight: float) -> None:
        by, start = self._by, self._starting_weight(then.agents)
        shrink = math.pow(len(then.agents), -by.overlap)
        for agent in then.agents:
            if agent not in self._regrets:
                self._pool.enrol(agent, Prior(by.agent.weight * shrink, by.agent.variance * shrink), start)
                self._regrets[agent] = 0.0 if start else by.newcomer
        self._judged += 1
        self._pool.learn(then.agents, then.scores, y, weight)
        self._reminded.learn(list(self._reminded.weights), then.reminders, y, weight)
        loss = brier(then.probs, y)
        for agent, said in zip(then.agents, then.said, strict=True):
            self._regrets[agent] = by.fade * self._regrets[agent] + (weight * (brier(said, y) - loss) if said else 0.0)
        for at, probs in enumerate(then.experts):
            self._expert_regrets[at] = by.fade * self._expert_regrets[at] + weight * (brier(probs, y) - loss)

    def seen(self) -> Plain:
        return {"usual": self._usual.dump(), "persistence": self._persistence.dump()}

    def learnt(self) -> Plain:
        return {
            "pool": self._pool.dump(),
            "reminded": self._reminded.dump(),
            "regrets": [dict(self._regrets), list(self._expert_regrets)],
            "labels": dict(self._labels),
            "judged": self._judged,
            "last": self._last and list(self._last),
        }

    def load(self, seen: Plain, learnt: Plain) -> None:
        if seen:
            self._usual.load(seen["usual"])
            self._persistence.load(seen["persistence"])
        if learnt:
            self._pool.load(learnt["pool"])
            self._reminded.load(learnt["reminded"])
            self._regrets, self._expert_regrets = dict(learnt["regrets"][0]), list(learnt["regrets"][1])
            self._labels, self._judged = Counter(learnt["labels"]), learnt["judged"]
            self._last = learnt["last"] and _LastLabel(*learnt["last"])

    def upgrade(self, version: int, seen: Plain, learnt: Plain) -> tuple[Plain, Plain]:
        """The agents keep their standing. The rest is learnt again from the labels in the log."""
        if version == 2 and seen:
            seen = self.seen() | {"usual": seen["usual"], "persistence": [seen["filter"]["numbers"][0], 0, 0, 0, {}]}
        if learnt:
            counts = (
                {"judged": learnt["labels"]} if version == 1 else {key: learnt[key] for key in ("judged", "labels")}
            )
            regrets = [learnt["regrets"][0], [0.0, 0.0]]
            learnt = self.learnt() | counts | {"pool": learnt["pool"], "regrets": regrets}
        return seen if version == 2 else None, learnt

    def upgrade_memo(self, version: int, memo: Memo) -> Memo | None:
        """Version 2 also had a sum of hazards, and a third term in `reminded`."""
        return [memo[0], *memo[2:6], memo[6][::2], *memo[7:]] if version == 2 else None


def _overruled_by(choice: int, votes: list[float], own: list[float], pool: list[float]) -> str | None:
    """What has outweighed the votes, if they favour another class."""
    rival = votes.index(max(votes))
    if votes[rival] == votes[choice]:
        return None
    if own[choice] < max(own):
        return "the rounds before outweigh the votes"
    if pool[choice] > pool[rival]:
        return "the votes lean to it more than they usually do"
    return "the last label outweighs the votes"
