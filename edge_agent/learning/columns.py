"""Readings as points in which every column has about the same spread, whatever its unit.

A number becomes asinh((x - mean) / deviation), which is straight near the mean and logarithmic far from it (Burbidge,
Magee and Robb, 1988). A text has a column for each of its common values.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from hb_maths.model import Probs

from .feature_stats import Scale

FURTHEST = 100.0  # deviations
CATEGORIES = 24  # the commonest values of a text, which get a column each
PRESENT = 2.0  # a category's column when it is that category; as far from 0 as two classes of a number

Texts = Mapping[str, str]


class Columns:
    """Turns a row of numbers and some texts into a point. NaN is a missing value."""

    def __init__(self, scales: Mapping[str, Scale], texts: Sequence[Texts], text_counts: Mapping[str, float]) -> None:
        """`scales` is in the order of a row. `texts` are the labels'; each counts 1 unless `text_counts` has it."""
        table = np.array(list(scales.values()))
        self._places = np.flatnonzero(table[:, 2])
        self._means, self._deviations, counts = table[self._places].T.copy()
        tally = Counter(pair for each in texts for pair in each.items() if text_counts.get(pair[0], 1))
        self._categories: list[tuple[str, str]] = []
        for name in sorted({name for name, _ in tally}):
            self._categories += sorted([pair for pair, _ in tally.most_common() if pair[0] == name][:CATEGORIES])
        self.names = [name for name, (_, _, count) in scales.items() if count]
        self.names += [f"{name}={text}" for name, text in self._categories]
        self.priors = np.append(counts, [text_counts.get(name, 1.0) for name, _ in self._categories])

    def point(self, row: Sequence[float], texts: Texts) -> Probs:
        numbers = self._squashed(np.array(row))
        return np.concatenate([numbers, self._flags(texts)]) if self._categories else numbers

    def points(self, rows: Probs, texts: Sequence[Texts]) -> Probs:
        """To learn from, so a missing value is put at the mean of the others."""
        points = np.hstack([self._squashed(rows), [self._flags(each) for each in texts]])
        there = points == points
        return np.where(there, points, np.nansum(points, axis=0) / np.maximum(there.sum(0), 1))

    def _squashed(self, rows: Probs) -> Probs:
        standard = (rows.take(self._places, -1) - self._means) / self._deviations
        squashed: Probs = np.arcsinh(np.maximum(np.minimum(standard, FURTHEST), -FURTHEST))
        return squashed

    def _flags(self, texts: Texts) -> list[float]:
        return [PRESENT * (texts[name] == text) if name in texts else np.nan for name, text in self._categories]
