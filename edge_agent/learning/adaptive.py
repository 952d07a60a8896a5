"""The default learner: IUP's cells and rules, made to live on a few labels a day. docs/learner.md explains it.

This is our extension of the paper's method, and the paper's bounds do not hold for it.
"""

import math
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from hb_maths.model import Memo, Plain, Probs
from hb_maths.shares import blend, brier, normalised, softmax
from protocol.spec import TaskSpec
from protocol.votes import Event, Reading, Vote

from .base import Feature, GivenRule, Learner
from .control_chart import ControlChart, numbers_in, published
from .exploration import ExplorationPolicy
from .fault_detector import FaultDetector
from .memory import Memory
from .rule_weights import RuleWeights
from .rules import RULES, Fitted
from .rules.fitted import Opinion
from .swap_detector import SwapDetector
from .views import UNUSED, Views


class Adaptive(Learner):
    """Learns classes from a memory of labelled rounds. A memo is the round's views, then the sensor that fired last."""

    version = 2

    def __init__(
        self,
        spec: TaskSpec,
        features: Sequence[Feature],
        rules: Mapping[str, GivenRule] | None = None,
        name: str = "",
        *,
        refit: float = 0.05,  # the growth of the memory at which the rules are fitted anew; until then, added to
        sure: int = 4,  # the power of a vote's probability of a fault that is its alarm: 0.84 is enough to raise one
    ) -> None:
        super().__init__(spec, features, rules, name)
        self._refit, self._sure = refit, sure
        self._names = [feature.name for feature in features]
        self._views, self._chart = Views(self._names), ControlChart(self._names)
        self._normal = None if spec.normal is None else spec.classes.index(spec.normal)
        self._faults = FaultDetector(self._chart)
        self._exploration, self._swaps = ExplorationPolicy(), SwapDetector(spec.classes)
        self._memory = Memory(spec.classes, self._views.names + [f"regret of rule {name}." for name in self.rules])
        self._hedge = RuleWeights()
        self._fitted: Fitted | None = None
        self._no_idea = Opinion([[1 / len(spec.classes)] * len(spec.classes)] * len(RULES), 1.0, None)

    def notice(self, events: Sequence[Event]) -> None:
        self._views.events.notice(event[:2] for event in events)

    def predict(self, x: Reading, clock: float = 0.0) -> tuple[Vote, Memo]:
        values = numbers_in(x, self._names)
        memo, change = self._views.see(x, values)
        opinion = self._opinion(*self._views.parts(x, memo))
        probs, guess = self._taught_only(blend(self._hedge.weights, opinion.said)), not self._fitted
        if self._normal is None:
            unusual, alarm = self._chart.watch(values), 0.0
        else:
            unusual, alarm = self._faults.watch(values, *self._labelled_values())
            if self._normal not in self._memory.taught and self._chart.is_ready:
                probs, guess = self._normal_unless(alarm, probs), False
        if self.rules and (ruled := self._with_given(x, probs, opinion)):
            probs, guess = ruled, False
        if self._normal is not None and not guess:
            alarm = max(alarm, (1 - probs[self._normal]) ** self._sure)
        novelty, change, alarm = round(100 * opinion.novelty) / 100, round(100 * change) / 100, round(100 * alarm) / 100
        vote = Vote(tuple(probs), False, None, None, novelty, change, published(unusual), alarm, guess)
        if self._exploration.explores(x, clock, vote, len(self._memory), self._swaps.is_suspicious):
            vote = replace(vote, exploring=True)
        return vote, memo

    def asked(self, x: Reading, memo: Memo | None) -> None:
        self._exploration.asked(x)

    def learn(self, x: Reading, memo: Memo | None, y: int) -> None:
        """The rules are judged as they stand now, and not by their vote then, so a late label teaches the same."""
        memory = self._memory
        row, texts = self._views.parts(x, memo or self._views.without_past(numbers_in(x, self._names)))
        said, known = self._opinion(row, texts).said, y in memory.taught
        own = blend(self._hedge.weights, said)
        given = (rule(x) for rule in self.rules.values())
        regrets = [0.0 if probs is None else brier(probs.tolist(), y) - brier(own, y) for probs in given]
        memory.add(row + regrets, texts, y)
        density = memory.count / max(memory.count, self._exploration.rounds)
        swapped = self._swaps.swapped(own, y, memory.count, density) if known else []
        for each, since in swapped:
            memory.forget(each, before=since)
        if known:  # nobody could have named a class before its first label
            self._hedge.learn(said, y)
        grown = not self._fitted or len(memory) > (1 + self._refit * (1 + 2 * density)) * self._fitted.size
        if self._fitted and known and not (grown or swapped):
            self._fitted.add(row, texts, y)
        else:
            memory.trim(density)
            self._fit()

    def reconsider(self, x: Reading, memo: Memo | None) -> list[float]:
        """What its labels and rules now say of a stored round. This and the next two serve explanations."""
        opinion = self._opinion(*self._views.parts(x, memo or self._views.without_past(numbers_in(x, self._names))))
        probs = self._taught_only(blend(self._hedge.weights, opinion.said))
        return self._with_given(x, probs, opinion) or probs

    def owners(self, memo: Memo) -> list[str | None]:
        return self._views.owners(memo)

    def deviate(self, x: Reading) -> float:
        """How unusual these features are."""
        return self._chart.deviate(self._chart.standardised(np.array(numbers_in(x, self._names))))

    def _opinion(self, row: list[float], texts: Mapping[str, str]) -> Opinion:
        return self._fitted.predict(row, texts) if self._fitted else self._no_idea

    def _taught_only(self, probs: list[float]) -> list[float]:
        """A class without a label keeps some probability, but is never the likeliest."""
        taught = self._memory.taught
        if not 0 < len(taught) < len(probs):
            return probs
        most = max(probs[y] for y in taught) / 2
        return normalised([share if y in taught else min(share, most) for y, share in enumerate(probs)])

    def _normal_unless(self, alarm: float, probs: list[float]) -> list[float]:
        """The vote while no label has shown the normal class: the control chart stands in for those labels."""
        faults = normalised([0.0 if y == self._normal else share + 1e-9 for y, share in enumerate(probs)])
        fault = min(max(alarm, 0.02), 0.98 if self._fitted else 0.49)
        return [1 - fault if y == self._normal else fault * share for y, share in enumerate(faults)]

    def _with_given(
        self, x: Reading, own: list[float], opinion: Opinion, trust: float = 4.0, cell: int = 25, eta: float = 0.94
    ) -> list[float] | None:
        """Hedge between the agent's own vote and the user's rules, by their losses on the `cell` nearest labels.

        `trust` is the log odds for a user's rule before any label.
        """
        near = np.empty(0, np.intp) if opinion.distances is None else opinion.distances.argsort()[:cell]
        regrets = np.nansum(self._memory.rows[near, len(self._views.names) :], axis=0).tolist()
        said, scores = [own], [0.0]
        for rule, regret in zip(self.rules.values(), regrets, strict=True):
            if (probs := rule(x)) is not None:
                said.append(probs.tolist())
                scores.append(trust - eta * regret)
        return blend(softmax(scores), said) if len(said) > 1 else None

    def _labelled_values(self) -> tuple[Probs, NDArray[np.bool_]]:
        return self._views.values_in(self._memory.rows), self._memory.labels == self._normal

    def _fit(self) -> None:
        scales, texts = self._views.scales(self._memory.rows, self._memory.labels)
        seed, slopes = (
            f"{self.spec.seed} {self.name} {self._memory.count}",
            self._fitted.slopes() if self._fitted else {},
        )
        recipe = {"scales": scales, "texts": texts, "seed": seed, "slopes": slopes}
        self._fitted = Fitted(self._memory, self.spec.classes, recipe)
        if self._normal is not None:
            self._faults.fit(*self._labelled_values())

    def seen(self) -> Plain:
        return self._views.dump() | {
            "baseline": self._chart.dump(),
            "alarms": self._faults.run,
            "exploration": msgspec.to_builtins(self._exploration),
        }

    def learnt(self) -> Plain:
        if not self._fitted:
            return None
        return {
            "memory": self._memory.dump(),
            "losses": self._hedge.losses,
            "swaps": self._swaps.dump(),
            "limit": self._faults.below,
            "recipe": self._fitted.recipe,
            "ahead": len(self._memory) - self._fitted.size,
        }

    def load(self, seen: Plain, learnt: Plain) -> None:
        if seen:
            self._views.load(seen)
            self._exploration = msgspec.convert(seen["exploration"], ExplorationPolicy)
            if "baseline" in seen:
                self._chart.load(seen["baseline"])
                self._faults.run = seen["alarms"]
        if learnt:
            self._memory.load(learnt["memory"], self._views.text_names)
            self._hedge.load(learnt["losses"])
            if len(self._memory) and "recipe" not in learnt:
                self._fit()
            elif len(self._memory):
                self._swaps.load(learnt["swaps"])
                self._faults.below = learnt["limit"]
                recipe, ahead = learnt["recipe"], min(learnt["ahead"], len(self._memory) - 1)
                scales = {name: recipe["scales"].get(name, UNUSED) for name in self._views.names}
                self._fitted = Fitted(self._memory, self.spec.classes, recipe | {"scales": scales}, ahead)

    def upgrade(self, version: int, seen: Plain, learnt: Plain) -> tuple[Plain, Plain]:
        """Version 1 had a fourth view of each feature, and no events and no control chart."""
        if seen:
            kept = {
                name: track | {"means": track["means"][:3], "variances": track["variances"][:3]}
                for name, track in seen["tracks"].items()
            }
            seen = {"stats": kept, "exploration": seen["curiosity"]}
        return seen, learnt and {"memory": learnt["memory"], "losses": learnt["record"]["losses"]}

    def upgrade_memo(self, version: int, memo: Memo) -> Memo | None:
        views = [memo[at] for at in range(4 * len(self._names)) if at % 4 < 3]
        return [*views, *[math.nan] * (len(self._names) + 2), None]
