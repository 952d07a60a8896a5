"""How unusual a reading is, judged by the rounds so far and not by labels.

Hotelling's T^2 (1947) is the squared Mahalanobis distance of k numbers from their mean. It is turned into a normal
deviate by Wilson and Hilferty's cube root (1931), so that agents with few and with many sensors can be compared:

    T^2 = u' R^-1 u        u = (x - mean) / deviation, and R is the matrix of correlations
    z   = ((T^2 / k)^(1/3) - 1 + 2 / (9k)) / sqrt(2 / (9k))

A few rounds, or a slow wander, understate how far a feature may go. Each variance is therefore widened by
1 + caution / (2 + n_eff), where n_eff = n E[step^2] / (2 Var x) counts the independent values among the n.
"""

import math
from collections.abc import Sequence

import numpy as np

from hb_maths.model import Plain, Probs
from protocol.votes import MOST_UNUSUAL, Reading

COARSEST = 0.01  # of a feature's mean: a step up to this size may be just the sensor's last digit
CORRELATED = 48  # features; more are taken to be independent, which keeps the state small
LARGEST = 1e100  # a value beyond this is taken as missing, as its square could overflow


def numbers_in(x: Reading, names: Sequence[str]) -> list[float]:
    """NaN stands for a missing value or a text."""
    values = map(x.get, names)
    return [math.nan if v is None or isinstance(v, str) or not abs(v) < LARGEST else float(v) for v in values]


def published(z: float) -> float:
    """In whole deviations, and in doublings from 8. A finer figure would give a lone sensor's reading away."""
    return min(MOST_UNUSUAL, float(max(0, math.floor(z)) if z < 8 else 2 ** math.floor(math.log2(min(z, 128)))))


class ControlChart:
    """Models the usual readings as one normal distribution. Values are in the order of `names`."""

    def __init__(
        self,
        names: Sequence[str],
        *,
        batch: int = 50,  # rounds that are taken in together; nothing is unusual before the first are in
        window: int = 5000,  # rounds over which it follows a drift
        clip: float = 5.0,  # deviations; no one value moves it by more
        caution: float = 20.0,
    ) -> None:
        self._batch_size, self._window, self._clip, self._caution = batch, window, clip, caution
        self._names, size = names, len(names)
        self._batch: list[list[float]] = []
        self._moments = np.zeros((5, size))  # of each feature: count, mean, variance, E[step^2], 1 / least step
        self._covariance = np.zeros((size, size) if size <= CORRELATED else (0, 0))
        self._derive()

    @property
    def is_ready(self) -> bool:
        return bool(len(self._known))

    def watch(self, values: list[float]) -> float:
        """A round's z. Whatever it is, the round counts as usual from then on."""
        z = self.deviate(self.standardised(np.array(values)))
        self.see(values)
        return z

    def see(self, values: list[float]) -> None:
        """Count a round as usual."""
        self._batch.append(values)
        if len(self._batch) >= self._batch_size:
            self._take_in(np.array(self._batch))
            self._batch = []

    def standardised(self, values: Probs) -> Probs:
        """u, for one reading or for rows of them. Features that are not yet known are left out."""
        u: Probs = (values.take(self._known, -1) - self._mean) / self._deviation
        return u

    def deviate(self, u: Probs) -> float:
        """z, from the values that are not missing."""
        correlated, k = len(self._precision), len(u)
        squared = float(u.dot(self._precision.dot(u) if correlated else u))
        if math.isnan(squared):
            there = np.flatnonzero(u == u)
            u, k = u[there], len(there)
            squared = float(u @ (np.linalg.solve(self._correlation[np.ix_(there, there)], u) if correlated else u))
        return (math.cbrt(squared / k) - 1 + 2 / (9 * k)) / math.sqrt(2 / (9 * k)) if k else 0.0

    def _take_in(self, rows: Probs) -> None:
        count, mean, variance, steps, fineness = self._moments
        there, reach = rows == rows, np.full(len(count), np.inf)
        reach[self._known] = np.where(variance[self._known] > 0, self._clip * self._deviation, np.inf)
        for at in np.flatnonzero((count == 0) & there.any(0)):  # a first look, by quantiles that a spike cannot move
            values = np.sort(rows[there[:, at], at])
            mean[at], tenth = values[len(values) // 2], len(values) // 10
            reach[at] = 2 * (values[-1 - tenth] - values[tenth]) or np.inf
        off = np.where(there, rows - mean, 0).clip(-reach, reach)
        gaps = np.abs(np.diff(rows, axis=0))
        fineness[:] = np.maximum(fineness, 1 / np.where(gaps > 1 / LARGEST, gaps, np.inf).min(0))
        count[:] = np.minimum(count + there.sum(0), self._window)
        each = 1 / np.maximum(count, 1)
        old, shift = 1 - there.sum(0) * each, off.sum(0) * each
        mean += shift
        variance[:] = np.maximum(0, old * variance + np.square(off).sum(0) * each - shift * shift)
        steps[:] = old * steps + np.square(np.diff(off, axis=0)).sum(0) * each
        if len(self._covariance):
            new = len(rows) / max(len(rows), count.max())
            centre = off.mean(0) * new
            self._covariance += new * (off.T @ off / len(rows) - self._covariance) - np.outer(centre, centre)
        self._derive()

    def _derive(self) -> None:
        self._known = known = np.flatnonzero(self._moments[0])
        count, self._mean, variance, steps, fineness = self._moments[:, known]
        digit = np.minimum(1 / np.maximum(fineness, 1 / LARGEST), COARSEST * np.abs(self._mean))
        floor = digit * digit / 4 + 1 / LARGEST
        independent = count * steps / (2 * (variance + floor))
        self._deviation = np.sqrt((variance + floor) * (1 + self._caution / (2 + independent)))
        self._correlation = self._precision = np.empty((0, 0))
        if len(self._covariance) and len(known):
            covariance = self._covariance[np.ix_(known, known)]
            scale = np.sqrt(np.abs(covariance.diagonal()) + floor)
            shrunk = count.max() / (count.max() + len(known))  # so that features which move as one can be inverted
            self._correlation = shrunk * (covariance / scale / scale[:, None]).clip(-1, 1)
            np.fill_diagonal(self._correlation, 1.0)
            self._precision = np.linalg.inv(self._correlation)

    def dump(self) -> Plain:
        batch = np.array(self._batch).reshape(-1, len(self._names))
        return [list(self._names), self._moments.copy(), self._covariance.copy(), batch]

    def load(self, state: Plain) -> None:
        """A feature that is new starts unknown."""
        names, moments, covariance, batch = state
        here = [at for at, name in enumerate(self._names) if name in names]
        there = [names.index(self._names[at]) for at in here]
        self._moments[:, here] = moments[:, there]
        if len(self._covariance) and len(covariance):
            self._covariance[np.ix_(here, here)] = covariance[np.ix_(there, there)]
        rows = np.full((len(batch), len(self._names)), np.nan)
        rows[:, here] = batch[:, there]
        self._batch = rows.tolist()
        self._derive()
