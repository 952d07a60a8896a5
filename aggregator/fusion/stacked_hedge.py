"""The default fuser: Hedge over the agents and over three experts made from their votes. docs/learner.md explains it.

This is our extension of the paper's method, and the paper's bounds do not hold for it.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from hb_maths.model import Memo, Plain
from hb_maths.shares import blend, brier, normalised, softmax
from protocol.spec import TaskSpec
from protocol.votes import Votes

from .base import Fused, Fuser
from .stacker import Prior, Stacker, hindsight
from .temporal_filter import Course, LastLabel, stir

ETA = 0.95  # Hedge's rate, for each unit of Brier loss
FADE = 0.99  # of a regret, at each label
EXPERTS = {"pool": -0.45, "story": 0.0, "filter": 2.6}  # each one's handicap, in log odds
AGENTS_HANDICAP = 0.4  # in log odds, for all the agents together
SETTLED = 5  # labels after which an agent that joins must earn its weight
NEWCOMER = 4.0  # the regret with which it starts
BLIND = (0.0, 1.0)  # the interval of a `uniform` vote from a cell with next to no labels: a guess, not to be judged

VOTE_FLOOR = 0.012  # added to a probability before its logarithm, so that no agent has a veto
HABIT = 0.55  # the power of an agent's usual vote by which its vote is divided: every agent knows the common class
HABIT_FLOOR = 0.02  # added to the usual vote
HABIT_RATE = 0.005  # weight of a new vote in the usual one
AGENT = Prior(1.13, 0.72)  # of a lone agent in the pool
OVERLAP = 0.7  # the power of the number of agents by which that shrinks; 0 would suit independent ones, 1 copies
BIAS_VARIANCE = 0.06
STORY = {"pool": Prior(0.76, 0.12), "slow": Prior(0.1, 0.18), "quick": Prior(0.25, 0.18), "label": Prior(0.92, 0.8)}

TEACHERS = {0.015: 0.0, 0.05: -1.2, 0.15: -1.2}  # shares of wrong answers, each with its log odds beforehand
TEACHER_FADE = 0.995  # of the evidence for each, at each label
OPEN_MIND = 0.014  # added to a round's probabilities before its label is weighed against them


@dataclass(slots=True)
class Outlook(Fused):
    """What this fuser knows beside the decision, for the choice of questions."""

    persistence: float = 0.0  # how far one round follows from the last, from 0 to 1
    wrong_answers: float = 0.0  # their estimated share


class StackedHedge(Fuser):
    """The pool weighs the votes. The story weighs the pool against what the rounds before say.

    Losses are kept as regrets against the decision, so an absent agent is charged the decision's own loss.
    A memo is `[round, hazards, agents, rows]`, the rows in the order in which `learn` takes them apart.
    """

    def __init__(self, spec: TaskSpec) -> None:
        super().__init__(spec)
        self._even = (1 / len(spec.classes),) * len(spec.classes)
        self._habits: dict[str, tuple[int, list[float]]] = {}  # each agent's count of votes, and its usual vote
        self._course = Course(spec.classes)
        self._pool, self._story = Stacker(spec.classes, BIAS_VARIANCE), Stacker(spec.classes, 0.0)
        for name, prior in STORY.items():
            self._story.enrol(name, prior, prior.weight)
        self._regrets: dict[str, float] = {}
        self._expert_regrets = dict.fromkeys(EXPERTS, 0.0)
        self._teachers = [0.0] * len(TEACHERS)
        self._wrong = min(TEACHERS)
        self._labels = 0  # of rounds in which the votes said something
        self._last: LastLabel | None = None

    def fuse(self, votes: Votes) -> tuple[Fused, Memo]:
        agents, said = list(votes), [vote.probs for vote in votes.values()]
        inputs = [self._surprise(agent, probs) for agent, probs in zip(agents, said, strict=True)]
        start = self._starting_weight(agents)
        weights = [self._pool.weights.get(agent, start) for agent in agents]
        pool = self._pool.predict(weights, inputs)
        pooled = normalised([weight + 1e-9 for weight in weights])

        course = self._course
        hazard, _ = stir(votes, dict(zip(agents, pooled, strict=True)))
        threads = [[math.log(share + 1e-4) for share in pool], *course.follow(pool, hazard, self._last)]
        experts = [pool, self._story.predict(list(self._story.weights.values()), threads), course.beliefs[0]]

        stranger, handicap = 0.0 if start else NEWCOMER, AGENTS_HANDICAP + math.log(len(agents))
        hedge = softmax(
            [-ETA * self._regrets.get(agent, stranger) - handicap for agent in agents]
            + [-ETA * self._expert_regrets[name] - odds for name, odds in EXPERTS.items()]
        )
        probs = blend(hedge, [*said, *experts])
        indirect = sum(hedge[len(agents) :])
        say = {agent: own + indirect * share for agent, own, share in zip(agents, hedge, pooled, strict=False)}
        fused = Outlook(np.array(probs), probs.index(max(probs)), say, course.persistence, self._wrong)
        meant = [self._even if vote.interval == BLIND else vote.probs for vote in votes.values()]
        return fused, [course.round, course.hazards, agents, [probs, *experts, *threads, *meant, *inputs]]

    def learn(self, memo: Memo, y: int) -> None:
        round, hazards, agents, (probs, *rows) = memo
        experts, threads = rows[: len(EXPERTS)], rows[len(EXPERTS) : -2 * len(agents)]
        said, inputs = rows[-2 * len(agents) : -len(agents)], rows[-len(agents) :]
        if any(max(shares) - min(shares) > 1e-9 for shares in said):  # before their first label, agents say nothing
            self._weigh_teachers(probs[y])
            self._enrol(agents)
            self._labels += 1
            self._pool.learn(agents, inputs, y, self._wrong)
            self._story.learn(list(STORY), threads, y, self._wrong)
            loss = brier(probs, y)
            for regrets, names, opinions in ((self._regrets, agents, said), (self._expert_regrets, EXPERTS, experts)):
                for name, shares in zip(names, opinions, strict=True):
                    regrets[name] = FADE * regrets[name] + brier(shares, y) - loss
        if not self._last or round >= self._last.round:
            shares = hindsight([share + OPEN_MIND for share in probs], y, self._wrong)
            number = self._last.number + 1 if self._last else 1
            self._last = LastLabel(number, round, hazards, dict(zip(self.spec.classes, shares, strict=True)))

    def forget(self, agent: str) -> None:
        self._pool.forget(agent)
        self._regrets.pop(agent, None)

    def _surprise(self, agent: str, probs: Sequence[float]) -> list[float]:
        """A vote's logarithm, against that of the agent's usual vote."""
        count, usual = self._habits.get(agent) or (0, probs)
        rate = max(HABIT_RATE, 1 / (count + 1))
        usual = [old + rate * (new - old) for old, new in zip(usual, probs, strict=True)]
        self._habits[agent] = count + 1, usual
        return [math.log((p + VOTE_FLOOR) / (u + HABIT_FLOOR) ** HABIT) for p, u in zip(probs, usual, strict=True)]

    def _starting_weight(self, agents: Sequence[str]) -> float:
        """Of an agent that no label has judged: none, once there are others to listen to."""
        if self._labels >= SETTLED and any(agent in self._regrets for agent in agents):
            return 0.0
        return AGENT.weight / math.pow(len(agents), OVERLAP)

    def _enrol(self, agents: Sequence[str]) -> None:
        start, shrink = self._starting_weight(agents), math.pow(len(agents), -OVERLAP)
        for agent in agents:
            if agent not in self._regrets:
                self._pool.enrol(agent, Prior(AGENT.weight * shrink, AGENT.variance * shrink), start)
                self._regrets[agent] = 0.0 if start else NEWCOMER

    def _weigh_teachers(self, given: float) -> None:
        """Estimate the share of wrong answers from `given`, the probability that the decision gave the label."""
        other = (1 - given) / (len(self.spec.classes) - 1)
        self._teachers = [
            TEACHER_FADE * evidence + math.log(given + wrong * (other - given))
            for evidence, wrong in zip(self._teachers, TEACHERS, strict=True)
        ]
        odds = softmax([sum(pair) for pair in zip(self._teachers, TEACHERS.values(), strict=True)])
        self._wrong = sum(share * wrong for share, wrong in zip(odds, TEACHERS, strict=True))

    def seen(self) -> Plain:
        habits = {
            agent: [count, dict(zip(self.spec.classes, usual, strict=True))]
            for agent, (count, usual) in self._habits.items()
        }
        return {"habits": habits, "course": self._course.dump()}

    def learnt(self) -> Plain:
        return {
            "pool": self._pool.dump(),
            "story": self._story.dump(),
            "regrets": [dict(self._regrets), dict(self._expert_regrets)],
            "teachers": [self._teachers, self._wrong],
            "labels": self._labels,
            "last": self._last and asdict(self._last),
        }

    def load(self, seen: Plain, learnt: Plain) -> None:
        if seen:
            for agent, (count, usual) in seen["habits"].items():
                self._habits[agent] = count, [usual.get(name, 1 / len(usual)) for name in self.spec.classes]
            self._course.load(seen["course"])
        if learnt:
            self._pool.load(learnt["pool"])
            self._story.load(learnt["story"])
            self._regrets, self._expert_regrets = map(dict, learnt["regrets"])
            self._teachers, self._wrong = learnt["teachers"]
            self._labels, self._last = learnt["labels"], learnt["last"] and LastLabel(**learnt["last"])
