"""The three rules together, as fitted to a memory at one moment, plus the labels that have come since."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hb_maths.model import Plain, Probs
from hb_maths.shares import normalised

from ..columns import Columns, Texts
from ..memory import Memory
from .forest import Forest
from .linear import Linear
from .nearest import Nearest

RULES = ("cells", "nearest", "linear")


class Opinion(NamedTuple):
    """What the rules say of one reading."""

    said: list[list[float]]  # by each of RULES
    novelty: float
    distances: Probs | None  # to each label in memory


class Fitted:
    """Holds the fitted rules. It is made from `recipe` and the memory alone, so that these two restore it exactly.

    The recipe holds the columns' `scales`, how much `texts` count, the `seed`, and the `slopes` of the fit before.
    """

    def __init__(
        self,
        memory: Memory,
        classes: Sequence[str],
        recipe: Plain,
        ahead: int = 0,
        *,
        balance: float = 0.25,  # a label weighs (its class's share) ** -balance, so 1 weighs every class alike
        unproven: float = 0.45,  # a column's weight in a distance is (its gain in the forest + unproven) ** 2
    ) -> None:
        """The newest `ahead` labels came after the fit."""
        self.recipe, self.size, self._classes = recipe, len(memory) - ahead, classes
        rows, texts, labels = memory.rows[: self.size], memory.texts[: self.size], memory.labels[: self.size]
        self._columns = columns = Columns(recipe["scales"], texts, recipe["texts"])
        counts = np.bincount(labels, minlength=len(classes))
        self._corrections = memory.corrections(ahead)
        self._uneven = len(set(self._corrections)) > 1
        self._overall = normalised(((counts + 1) * self._corrections).tolist())
        if not columns.names:
            return
        points = columns.points(rows, texts)
        weights = ((self.size / len(classes) + 1) / (counts + 1))[labels] ** balance
        self._forest = Forest(points, labels, weights, columns.priors, len(classes), recipe["seed"])
        stress = (self._forest.gains + unproven * columns.priors) ** 2
        self._nearest = Nearest(points, labels, stress / stress.sum(), len(classes))
        start = [[recipe["slopes"].get(each, {}).get(name, 0.0) for each in classes] for name in [*columns.names, ""]]
        self._linear = Linear(points, labels, weights, columns.priors, np.array(start))
        for at in range(self.size, len(memory)):
            self.add(memory.rows[at].tolist(), memory.texts[at], int(memory.labels[at]))

    def slopes(self) -> Plain:
        """The linear rule's, by class and column, for the next fit to start from."""
        if not (names := self._columns.names):
            return {}
        by_class = zip(self._classes, self._linear.slopes.T.tolist(), strict=True)
        return {each: dict(zip([*names, ""], slopes, strict=True)) for each, slopes in by_class}

    def add(self, row: Sequence[float], texts: Texts, y: int) -> None:
        if self._columns.names:
            point = np.nan_to_num(self._columns.point(row, texts))
            self._forest.add(point.tolist(), y)
            self._nearest.add(point, y)

    def predict(self, row: Sequence[float], texts: Texts) -> Opinion:
        if not self._columns.names:
            return Opinion([self._overall] * len(RULES), 1.0, None)
        point, blind = self._columns.point(row, texts), 0.0
        if math.isnan(sum(point)):
            point, blind = self._nearest.fill(np.array(point))
        distances = self._nearest.distances(point)
        nearest, novelty = self._nearest.predict(distances)
        said = [self._forest.predict(point), nearest, self._linear.predict(point)]
        if self._uneven:
            said = [self._corrected(each) for each in said]
        if blind:
            said = [[p + blind * (q - p) for p, q in zip(each, self._overall, strict=True)] for each in said]
        return Opinion(said, novelty, distances)

    def _corrected(self, shares: list[float]) -> list[float]:
        return normalised([share * factor for share, factor in zip(shares, self._corrections, strict=True)])
