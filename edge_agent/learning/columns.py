"""Readings as points in which every column has about the same spread, whatever its unit."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from hb_maths.model import Probs

from .feature_stats import VIEWS, FeatureStats

Scale = list[list[float]]
"""For each view of a feature: its mean, its deviation, and how much it counts."""

HISTORY = 1.45  # times a feature's persistence is how much its past counts, up to 1
SQUASH = 0.22  # for each deviation; far values grow as a square root
BY_RANK = 0.32  # the share of a column that is rank among the labels, which spreads out heavy tails
RANK_FLOOR = 0.055  # deviations; ranks do not magnify differences smaller than this
CATEGORIES = 24  # the commonest values of a text feature, which get a column each
PRESENT = 2.0  # a category's column when it is that category; as far from 0 as two classes of a number

_BENDS = np.array([-100, -30, -10, -4, -1.5, 0, 1.5, 4, 10, 30, 100])  # deviations; the squash is straight between
_EIGHTHS = np.linspace(0, 1, 9)

UNKNOWN: Scale = [[0.0, 1.0, 0.0]] * len(VIEWS)


def scale_of(track: FeatureStats, values: Probs) -> Scale:
    """`values` are the feature's in memory. They stand in for a track that was lost in a crash."""
    values = values[~np.isnan(values)]
    if track.count < len(values):
        track = FeatureStats()
        for value in values.tolist():
            track.see(value, 0.0)
    if not track.count:
        return UNKNOWN
    past = min(1.0, HISTORY * track.persistence)
    counts = [weight * past if at else weight for at, weight in enumerate(VIEWS.values())]
    return [
        [mean, math.sqrt(variance) or 1e-9 * abs(mean) or 1e-30, count]  # a constant's first move is a large one
        for mean, variance, count in zip(track.means, track.variances, counts, strict=True)
    ]


class Columns:
    """A rising broken line for each view that counts, and a column for each category. NaN is a missing value."""

    def __init__(self, scales: Mapping[str, Scale], rows: Probs, texts: Sequence[Mapping[str, str]]) -> None:
        """`rows` has the views of every feature in `scales`, for each label."""
        names = [f"{name}/{view}" for name in scales for view in VIEWS]
        views = [view for scale in scales.values() for view in scale]
        self._lines = [
            (at, *_line(rows[:, at], mean, deviation)) for at, (mean, deviation, count) in enumerate(views) if count
        ]
        tally = Counter(pair for each in texts for pair in each.items())
        self._categories: list[tuple[str, str]] = []
        for name in sorted({name for name, _ in tally}):
            self._categories += sorted([pair for pair, _ in tally.most_common() if pair[0] == name][:CATEGORIES])
        self.names = [names[at] for at, _, _ in self._lines] + [f"{name}={text}" for name, text in self._categories]
        self.priors = np.array([views[at][2] for at, _, _ in self._lines] + [1.0] * len(self._categories))

    def point(self, row: Sequence[float], texts: Mapping[str, str]) -> list[float]:
        point = []
        for at, xs, ys in self._lines:
            value = row[at]
            right = bisect_right(xs, value)
            if 0 < right < len(xs):
                x, y = xs[right - 1], ys[right - 1]
                point.append(y + (ys[right] - y) * (value - x) / (xs[right] - x))
            else:
                point.append(math.nan if math.isnan(value) else ys[-1 if right else 0])
        return point + self._flags(texts) if self._categories else point

    def points(self, rows: Probs, texts: Sequence[Mapping[str, str]]) -> Probs:
        """To learn from, so a missing value is put in the middle."""
        points = np.empty((len(rows), len(self.names)))
        for column, (at, xs, ys) in enumerate(self._lines):
            points[:, column] = np.interp(rows[:, at], xs, ys)
        if self._categories:
            points[:, len(self._lines) :] = [self._flags(each) for each in texts]
        points[np.isnan(points)] = 0
        return points

    def _flags(self, texts: Mapping[str, str]) -> list[float]:
        return [PRESENT * (texts[name] == text) if name in texts else math.nan for name, text in self._categories]


def _line(values: Probs, mean: float, deviation: float) -> tuple[list[float], list[float]]:
    known = np.sort((values[values == values] - mean) / deviation)
    knots = known[(_EIGHTHS * (len(known) - 1) + 0.5).astype(int)].clip(-100, 100) if len(known) else np.zeros(9)
    ends = knots[1:] + RANK_FLOOR
    z = np.sort(np.concatenate([_BENDS, knots[:-1], ends]))
    rank = ((z[:, None] - knots[:-1]) / (ends - knots[:-1])).clip(0, 1).sum(1)
    ys = (1 - BY_RANK) * z / np.sqrt(1 + SQUASH * np.abs(z)) + BY_RANK * 0.4 * (rank - 4)  # both of deviation near 1
    return (mean + deviation * z).tolist(), ys.tolist()
