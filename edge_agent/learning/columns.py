"""Readings as points in which every column has about the same spread, whatever its unit.

A number becomes asinh((x - mean) / deviation), which is straight near the mean and logarithmic far from it (Burbidge,
Magee and Robb, 1988). A text has a column for each of its common values.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from hb_maths.model import Probs

from .feature_stats import Scale

FURTHEST = 100.0  # deviations
CATEGORIES = 24  # the commonest values of a text, which get a column each
PRESENT = 2.0  # a category's column when it is that category; as far from 0 as two classes of a number

_EDGE = math.asinh(FURTHEST)

Texts = Mapping[str, str]


class Columns:
    """Turns a row of numbers and some texts into a point. NaN is a missing value."""

    def __init__(self, scales: Mapping[str, Scale], texts: Sequence[Texts], text_counts: Mapping[str, float]) -> None:
        """`scales` is in the order of a row. `texts` are the labels'; each counts 1 unless `text_counts` has it."""
        self._scales = [(at, mean, deviation) for at, (mean, deviation, count) in enumerate(scales.values()) if count]
        counts = [count for _, _, count in scales.values() if count]
        tally = Counter(pair for each in texts for pair in each.items() if text_counts.get(pair[0], 1))
        self._categories: list[tuple[str, str]] = []
        for name in sorted({name for name, _ in tally}):
            self._categories += sorted([pair for pair, _ in tally.most_common() if pair[0] == name][:CATEGORIES])
        self.names = [name for name, (_, _, count) in scales.items() if count]
        self.names += [f"{name}={text}" for name, text in self._categories]
        self.priors = np.append(counts, [text_counts.get(name, 1.0) for name, _ in self._categories])

    def point(self, row: Sequence[float], texts: Texts) -> list[float]:
        """In plain floats, as numpy is slower for one row."""
        point = [math.asinh((row[at] - mean) / deviation) for at, mean, deviation in self._scales]
        if not math.hypot(*point) < _EDGE:
            point = np.clip(point, -_EDGE, _EDGE).tolist()
        return point + self._flags(texts) if self._categories else point

    def points(self, rows: Probs, texts: Sequence[Texts]) -> Probs:
        """To learn from, so a missing value is put at the mean of the others."""
        places, means, deviations = np.reshape(self._scales, (-1, 3)).T
        numbers = np.arcsinh((rows[:, places.astype(int)] - means) / deviations).clip(-_EDGE, _EDGE)
        points = np.hstack([numbers, [self._flags(each) for each in texts]])
        there = points == points
        return np.where(there, points, np.nansum(points, axis=0) / np.maximum(there.sum(0), 1))

    def _flags(self, texts: Texts) -> list[float]:
        return [PRESENT * (texts[name] == text) if name in texts else np.nan for name, text in self._categories]
