"""The default fuser: Hedge over the agents and over two experts made from their votes. docs/learner.md explains it.

    pool           = softmax(bias + sum_i w_i score_i)                 the logarithmic opinion pool
    temporal stack = softmax(a ln pool + b rho ln belief + c rho e^(-age / LABEL_FADE) last label)
    decision       = sum_e h_e p_e,   h_e ~ exp(-ETA regret_e)         Hedge (Freund and Schapire, 1997)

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
from .stacker import Prior, Stacker, hindsight
from .temporal_filter import LastLabel, TemporalFilter, change_hazard
from .usual_votes import POWER, UsualVotes

ETA = 0.95  # for each unit of Brier loss
FADE = 0.99  # of a regret, at each label
EXPERTS = {"pool": 0.85, "temporal stack": 0.4}  # each one's head start over all the agents together, in log odds
SETTLED = 5  # labels after which an agent that joins must earn its weight
NEWCOMER = 4.0  # the regret with which it starts

AGENT = Prior(1.13, 0.72)  # of w, for a lone agent
OVERLAP = 0.7  # the power of the number of agents by which that shrinks; 0 would suit independent ones, 1 copies
BIAS_VARIANCE = 0.06
TEMPORAL = {"pool": Prior(0.76, 0.12), "belief": Prior(0.2, 0.18), "label": Prior(0.92, 0.8)}  # of a, b and c
LABEL_FADE = 74.0  # rounds


@dataclass(slots=True)
class Outlook(Fused):
    """A decision, with what this fuser knows that bears on the choice of questions."""

    persistence: float = 0.0  # how far one round follows from the last, from 0 to 1


class _Memo(NamedTuple):
    """What this fuser keeps of a round. `said` is None for a vote that was a guess."""

    round: int
    hazards: float
    labels: list[int]  # of each class, so far
    agents: list[str]
    probs: list[float]
    experts: list[list[float]]
    temporal: list[list[float]]
    said: list[Sequence[float] | None]
    scores: list[list[float]]


class StackedHedge(Fuser):
    """Weighs the votes against each other, and the result against the rounds before.

    Losses are kept as regrets against the decision, so an absent agent is charged the decision's own loss.
    """

    version = 2

    def __init__(self, spec: TaskSpec) -> None:
        super().__init__(spec)
        power = POWER if spec.normal is None else 0.0  # with `normal`, alarms lift a rare fault instead
        self._usual = UsualVotes(spec.classes, power)
        self._filter = TemporalFilter(spec.classes)
        self._pool, self._temporal_stack = Stacker(spec.classes, BIAS_VARIANCE), Stacker(spec.classes, 0.0)
        for name, prior in TEMPORAL.items():
            self._temporal_stack.enrol(name, prior, prior.weight)
        self._regrets: dict[str, float] = {}
        self._expert_regrets = dict.fromkeys(EXPERTS, 0.0)
        self._labels: Counter[str] = Counter()
        self._judged = 0  # labels by which the agents have been judged
        self._last: LastLabel | None = None

    def fuse(self, votes: Votes) -> tuple[Fused, Memo]:
        agents, even = list(votes), [1 / len(self.spec.classes)] * len(self.spec.classes)
        meant: list[Sequence[float] | None] = [None if vote.is_guess else vote.probs for vote in votes.values()]
        said = [each or even for each in meant] if any(meant) else [vote.probs for vote in votes.values()]
        scores = [self._usual.scores(*pair, untaught=not self._labels) for pair in zip(agents, said, strict=True)]
        start = self._starting_weight(agents)
        weights = [self._pool.weights.get(agent, start) for agent in agents]
        pool, shares = self._pool.predict(weights, scores), normalised([weight + 1e-9 for weight in weights])
        temporal = self._temporal_scores(pool, change_hazard(votes, dict(zip(agents, shares, strict=True))))
        experts = [pool, self._temporal_stack.predict(list(self._temporal_stack.weights.values()), temporal)]

        stranger, handicap = 0.0 if start else NEWCOMER, math.log(len(agents))
        hedge = softmax(
            [-ETA * self._regrets.get(agent, stranger) - handicap for agent in agents]
            + [-ETA * self._expert_regrets[name] + odds for name, odds in EXPERTS.items()]
        )
        probs, indirect = blend(hedge, [*said, *experts]), sum(hedge[len(agents) :])
        say = {agent: own + indirect * share for agent, own, share in zip(agents, hedge, shares, strict=False)}
        fused = Outlook(np.array(probs), probs.index(max(probs)), say, self._filter.persistence)
        if any(each[fused.choice] < max(each) for each in said):
            fused.reason = self._overruled_by(fused.choice, blend(list(say.values()), said), temporal)
        labels = [self._labels[name] for name in self.spec.classes]
        memo = _Memo(self._filter.round, self._filter.hazards, labels, agents, probs, experts, temporal, meant, scores)
        return fused, list(memo)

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
        truth = [float(each == name) for each in self.spec.classes]
        for agent, probs in zip(then.agents, then.said, strict=True):
            self._usual.learn(agent, blend([known, 1 - known], [probs, truth]) if probs else truth)
        if not self._last or then.round >= self._last.round:
            shares = dict(zip(self.spec.classes, hindsight([share + 0.02 for share in then.probs], y), strict=True))
            self._last = LastLabel(then.round, then.hazards, shares)

    def forget(self, agent: str) -> None:
        self._pool.forget(agent)
        self._regrets.pop(agent, None)
        self._usual.labelled.pop(agent, None)

    def _temporal_scores(self, pool: list[float], hazard: float) -> list[list[float]]:
        """One row for each of TEMPORAL."""
        filter, last = self._filter, self._last
        if last:
            filter.tell(last)
        filter.follow(pool, hazard)
        fresh = filter.persistence * math.exp(min(0, last.round - filter.round) / LABEL_FADE) if last else 0.0
        return [
            [math.log(share + 1e-4) for share in pool],
            [filter.persistence * math.log(share + 0.01) for share in filter.belief],
            [fresh * last.shares.get(name, 0.0) if last else 0.0 for name in self.spec.classes],
        ]

    def _overruled_by(self, choice: int, votes: list[float], temporal: list[list[float]]) -> str | None:
        """What has outweighed the votes, if they favour another class."""
        rival, weights = votes.index(max(votes)), self._temporal_stack.weights.values()
        if votes[rival] == votes[choice]:
            return None
        pool, belief, label = (w * (row[choice] - row[rival]) for w, row in zip(weights, temporal, strict=True))
        causes = {
            "the votes lean to it more than they usually do": pool,
            "the rounds before outweigh the votes": belief,
            "the last label outweighs the votes": 2 * label,  # it has raised the belief too
        }
        return max(causes, key=causes.__getitem__) if max(causes.values()) > 0 else None

    def _starting_weight(self, agents: Sequence[str]) -> float:
        """Of an agent that no label has judged: none, once there are others to listen to."""
        if self._judged >= SETTLED and any(agent in self._regrets for agent in agents):
            return 0.0
        return AGENT.weight / math.pow(len(agents), OVERLAP)

    def _judge(self, then: _Memo, y: int, weight: float) -> None:
        start, shrink = self._starting_weight(then.agents), math.pow(len(then.agents), -OVERLAP)
        for agent in then.agents:
            if agent not in self._regrets:
                self._pool.enrol(agent, Prior(AGENT.weight * shrink, AGENT.variance * shrink), start)
                self._regrets[agent] = 0.0 if start else NEWCOMER
        self._judged += 1
        self._pool.learn(then.agents, then.scores, y, weight)
        self._temporal_stack.learn(list(TEMPORAL), then.temporal, y, weight)
        loss = brier(then.probs, y)
        for agent, said in zip(then.agents, then.said, strict=True):
            self._regrets[agent] = FADE * self._regrets[agent] + (weight * (brier(said, y) - loss) if said else 0.0)
        for name, probs in zip(EXPERTS, then.experts, strict=True):
            self._expert_regrets[name] = FADE * self._expert_regrets[name] + weight * (brier(probs, y) - loss)

    def seen(self) -> Plain:
        return {"usual": self._usual.dump(self._usual.first), "filter": self._filter.dump()}

    def learnt(self) -> Plain:
        return {
            "pool": self._pool.dump(),
            "temporal stack": self._temporal_stack.dump(),
            "usual": self._usual.dump(self._usual.labelled),
            "regrets": [dict(self._regrets), dict(self._expert_regrets)],
            "labels": dict(self._labels),
            "judged": self._judged,
            "last": self._last and list(self._last),
        }

    def load(self, seen: Plain, learnt: Plain) -> None:
        if seen:
            self._usual.first = self._usual.read(seen["usual"])
            self._filter.load(seen["filter"])
        if learnt:
            self._pool.load(learnt["pool"])
            self._temporal_stack.load(learnt["temporal stack"])
            self._usual.labelled = self._usual.read(learnt["usual"])
            self._regrets, self._expert_regrets = map(dict, learnt["regrets"])
            self._labels, self._judged = Counter(learnt["labels"]), learnt["judged"]
            self._last = learnt["last"] and LastLabel(*learnt["last"])

    def upgrade(self, version: int, seen: Plain, learnt: Plain) -> tuple[Plain, Plain]:
        """The agents keep their standing from version 1. The rest is learnt again from the labels in the log."""
        if not learnt:
            return None, None
        regrets = [learnt["regrets"][0], self._expert_regrets]
        return None, self.learnt() | {"pool": learnt["pool"], "regrets": regrets, "judged": learnt["labels"]}
