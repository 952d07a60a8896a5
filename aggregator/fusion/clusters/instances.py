"""`clusters = "instances"`, the paper's form: agents are close when their readings in this round are.

Agents are compared with those whose features have the same names. Those that have no such peer are compared with each
other, if they have as many features, in the order of the names. The distance is the root mean square of the
differences, each as a share of that quantity's usual spread, which stands for the paper's [0, 1].
"""

import json
from math import comb, sqrt

import numpy as np

from hb_maths.model import Memo, Plain
from protocol.votes import Votes

from .likeness import Likeness
from .linkage import complete_linkage

DELTA = 0.1  # of the spread
COPY = 1e-9  # of the spread: the same reading
SPREAD = 4.0  # mean deviations, which is the whole range of an evenly spread quantity
WINDOW = 500  # rounds over which a spread is averaged
SPIKE = 20.0  # mean deviations; a larger step counts as this much
HUGE = 1e100  # a reading beyond this, or NaN, is not compared
PAIRS_A_ROUND = 400  # past 40 agents the clusters are kept for some rounds, so that the cost stays near this

Kind = tuple[str, ...]


class Instances(Likeness):
    """Measures how alike agents are by their readings in this round."""

    def __init__(self, delta: float | None) -> None:
        super().__init__()
        self._delta = delta or DELTA
        self._rounds = self._wait = 0
        self._scales: dict[Kind, list[list[float]]] = {}  # count, mean and mean deviation of each quantity

    def watch(self, votes: Votes) -> Memo:
        self._wait -= 1
        if self._wait > 0:
            return None
        self._rounds += 1
        self.groups, self.copies, pairs = [], [], 0
        for kind, readings in _comparable(votes).items():
            units = self._units(kind, list(readings.values())[self._rounds % len(readings)])
            distances = np.zeros((len(readings), len(readings)))
            for column in (np.array(list(readings.values())) / units).T:
                distances = np.hypot(distances, column[:, None] - column)
            self.groups += complete_linkage(list(readings), distances, self._delta)
            self.copies += complete_linkage(list(readings), distances, COPY)
            pairs += comb(len(readings), 2)
        self.groups, self.copies = sorted(self.groups), sorted(self.copies)
        self._wait = pairs // PAIRS_A_ROUND
        return None

    def _units(self, kind: Kind, values: list[float]) -> list[float]:
        """Take in one agent's reading, and give what each quantity is to be divided by."""
        if kind not in self._scales:
            self._scales[kind] = [[0, value, 0.0] for value in values]
        units = []
        for scale, value in zip(self._scales[kind], values, strict=True):
            count, mean, deviation = scale
            count, step = min(count + 1, WINDOW), value - mean
            if deviation and abs(step) > SPIKE * deviation:
                step = SPIKE * deviation if step > 0 else -SPIKE * deviation
            scale[:] = count, mean + step / count, deviation + (abs(step) - deviation) / count
            units.append(max(SPREAD * scale[2] * sqrt(len(values)), 1 / HUGE))
        return units

    def seen(self) -> Plain:
        scales = {json.dumps(kind): [list(scale) for scale in scales] for kind, scales in self._scales.items()}
        return {
            "rounds": self._rounds,
            "wait": self._wait,
            "scales": scales,
            "groups": self.groups,
            "copies": self.copies,
        }

    def load(self, seen: Plain, learnt: Plain) -> None:
        if seen:
            self._rounds, self._wait = seen["rounds"], seen["wait"]
            self.groups, self.copies = seen["groups"], seen["copies"]
            self._scales = {tuple(json.loads(kind)): list(map(list, rows)) for kind, rows in seen["scales"].items()}


def _comparable(votes: Votes) -> dict[Kind, dict[str, list[float]]]:
    kinds: dict[Kind, dict[str, list[float]]] = {}
    for agent, vote in votes.items():
        if vote.instance:
            names = tuple(sorted(vote.instance))
            values = [float(vote.instance[name]) for name in names]
            if sum(map(abs, values)) < HUGE:
                kinds.setdefault(names, {})[agent] = values
    for names in [names for names, readings in kinds.items() if len(readings) == 1]:
        alone = kinds.pop(names)
        kinds.setdefault(("",) * len(names), {}).update(alone)
    return kinds
