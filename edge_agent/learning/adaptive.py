"""The default learner: IUP's cells and rules, made to live on a few labels a day. docs/learner.md explains it.

This is our extension of the paper's method, and the paper's bounds do not hold for it.
"""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict

import numpy as np

from hb_maths.model import Memo, Plain
from hb_maths.shares import blend, brier, doubt, softmax
from protocol.spec import TaskSpec
from protocol.votes import Reading, Vote

from .base import Feature, GivenRule, Learner
from .columns import UNKNOWN, scale_of
from .exploration import ExplorationPolicy
from .feature_stats import LARGEST, VIEWS, FeatureStats
from .memory import Memory
from .rule_weights import ETA, Record
from .rules import RULES, Fitted
from .rules.fitted import Opinion

REFIT = 0.05  # the rules are fitted anew when the memory has grown by this share; until then labels are added to them
REFIT_IF_DENSE = 0.1  # on top of that when every round is labelled, so that a label stays cheap
HALF_CHANGE = 4.9  # the features' mean jump, in ordinary jumps, at which `change` is a half
UPSET = 0.5  # of `Record.upset`
GIVEN_TRUST = 4.0  # log odds for a user's rule against the agent's own, before any label
GIVEN_CELL = 25  # the nearest labels, by which a user's rule is judged

_MISSING = [math.nan] * len(VIEWS)


class Adaptive(Learner):
    """A memo is one flat list: the views of each feature, then what each of the agent's own rules said."""

    def __init__(
        self, spec: TaskSpec, features: Sequence[Feature], rules: Mapping[str, GivenRule] | None = None, name: str = ""
    ) -> None:
        super().__init__(spec, features, rules, name)
        self._tracks = {feature.name: FeatureStats() for feature in features}
        self._change = 0.0
        self._curiosity = ExplorationPolicy()
        views = [f"{name}/{view}" for name in self._tracks for view in VIEWS]
        self._width = len(views)
        self._memory = Memory(spec.classes, views + [f"regret of rule {name}." for name in self.rules])
        self._record = Record()
        self._weights = self._record.weights()
        self._fitted: Fitted | None = None
        self._no_idea = Opinion([[1 / len(spec.classes)] * len(spec.classes)] * len(RULES), 1.0, None)

    def predict(self, x: Reading, clock: float = 0.0) -> tuple[Vote, Memo]:
        row = self._see(x)
        opinion = self._fitted.predict(row, self._texts(x)) if self._fitted else self._no_idea
        probs = blend(self._weights, opinion.said)
        if self.rules:
            probs = self._with_given(x, probs, opinion)
        labels, upset = len(self._memory), self._record.upset > UPSET
        exploring = self._curiosity.explores(x, clock, doubt(probs), opinion.novelty, self._change, labels, upset)
        for shares in opinion.said:
            row += shares
        return Vote(tuple(probs), exploring, novelty=_coarse(opinion.novelty), change=_coarse(self._change)), row

    def asked(self, x: Reading, memo: Memo | None) -> None:
        self._curiosity.asked(x)

    def learn(self, x: Reading, memo: Memo | None, y: int) -> None:
        memory, classes = self._memory, len(self.spec.classes)
        if memo is None:
            row, said = [each for name in self._tracks for each in _without_past(x.get(name))], self._no_idea.said
        else:
            row, said = memo[: self._width], [memo[at : at + classes] for at in range(self._width, len(memo), classes)]
            self._record.score(said, y, memory.count + 1)
        own = brier(blend(self._weights, said), y)
        given = (rule(x) for rule in self.rules.values())
        texts = self._texts(x)
        memory.add(row + [0.0 if probs is None else brier(probs.tolist(), y) - own for probs in given], texts, y)
        density = memory.count / max(memory.count, self._curiosity.rounds)
        if self._record.proves_swap(len(memory), density):
            memory.forget_before(self._record.suspect_since)
            self._fitted = None
        self._weights = self._record.weights()
        if self._fitted and len(memory) <= (1 + REFIT + REFIT_IF_DENSE * density) * self._fitted.size:
            self._fitted.add(row, texts, y)
        else:
            memory.trim(density)
            self._fit()

    def _see(self, x: Reading) -> list[float]:
        row, jumps = [], []
        for name, track in self._tracks.items():
            value = x.get(name)
            if value is None or isinstance(value, str) or not abs(value) < LARGEST:
                row += _MISSING
            else:
                views, jump = track.see(value, self._change)
                row += views
                jumps.append(jump)
        squared = (sum(jumps) / len(jumps)) ** 2 if jumps else 0.0
        self._change = squared / (squared + HALF_CHANGE**2)
        return row

    def _texts(self, x: Reading) -> dict[str, str]:
        return {name: value for name in self._tracks if isinstance(value := x.get(name), str)}

    def _with_given(self, x: Reading, own: list[float], opinion: Opinion) -> list[float]:
        """Hedge between the agent's own vote and the user's rules, by their losses on the labels nearby."""
        near = np.empty(0, np.intp) if opinion.distances is None else opinion.distances.argsort()[:GIVEN_CELL]
        regrets = np.nansum(self._memory.rows[near, self._width :], axis=0).tolist()
        said, scores = [own], [0.0]
        for rule, regret in zip(self.rules.values(), regrets, strict=True):
            if (probs := rule(x)) is not None:
                said.append(probs.tolist())
                scores.append(GIVEN_TRUST - 2 * ETA * regret)
        return blend(softmax(scores), said)

    def _fit(self) -> None:
        recipe = {
            "scales": {
                name: scale_of(track, self._memory.rows[:, at * len(VIEWS)])
                for at, (name, track) in enumerate(self._tracks.items())
            },
            "seed": f"{self.spec.seed} {self.name} {self._memory.count}",
            "slopes": self._fitted.slopes() if self._fitted else {},
        }
        self._fitted = Fitted(self._memory, self.spec.classes, recipe)

    def seen(self) -> Plain:
        tracks = {name: asdict(track) for name, track in self._tracks.items()}
        return {"tracks": tracks, "change": self._change, "curiosity": asdict(self._curiosity)}

    def learnt(self) -> Plain:
        if not self._fitted:
            return None
        return {
            "memory": self._memory.dump(),
            "record": asdict(self._record),
            "recipe": self._fitted.recipe,
            "ahead": len(self._memory) - self._fitted.size,
        }

    def load(self, seen: Plain, learnt: Plain) -> None:
        if seen:
            for name in self._tracks.keys() & seen["tracks"].keys():
                self._tracks[name] = FeatureStats(**deepcopy(seen["tracks"][name]))
            self._change, self._curiosity = seen["change"], ExplorationPolicy(**seen["curiosity"])
        if learnt:
            self._memory.load(learnt["memory"], list(self._tracks))
            self._record = Record(**deepcopy(learnt["record"]))
            self._weights = self._record.weights()
            if len(self._memory):
                recipe, ahead = learnt["recipe"], min(learnt["ahead"], len(self._memory) - 1)
                scales = {name: recipe["scales"].get(name) or UNKNOWN for name in self._tracks}
                self._fitted = Fitted(self._memory, self.spec.classes, recipe | {"scales": scales}, ahead)


def _coarse(share: float) -> float:
    """To the nearest hundredth: the gateway needs no more, and finer figures would tell more about the reading."""
    return int(100 * share + 0.5) / 100


def _without_past(value: float | str | None) -> list[float]:
    if value is None or isinstance(value, str) or not abs(value) < LARGEST:
        return _MISSING
    return [value, value, *_MISSING[2:]]
