"""The labels vote by inverse distance (Shepard, 1968).

    d_i = blur + sum_c stress_c (x_c - label_ic)^2        label i has (d_i + least d)^-4 votes
    novelty = e / (e + half_new), where e is the least d less blur

"Any class" gets novelty times the nearest label's votes, so a vote is unsure in a new place.
"""

from collections.abc import Sequence
from operator import mul

import numpy as np
from numpy.typing import NDArray

from hb_maths.model import Probs
from hb_maths.shares import normalised


class Nearest:
    """The rule for readings that recur. `stress` is each column's weight in a distance, and sums to 1."""

    def __init__(
        self,
        points: Probs,
        labels: NDArray[np.intp],
        stress: Probs,
        classes: int,
        *,
        blur: float = 0.035,  # squared distance; nothing is nearer than this
        half_new: float = 0.2,
    ) -> None:
        self._blur, self._half_new = blur, half_new
        self._stress, self._classes = stress, np.eye(classes)
        self._points, self._terms, self._votes = points, self._terms_of(points), self._classes[labels]

    def add(self, point: Probs, y: int) -> None:
        self._points = np.concatenate([self._points, [point]])
        self._terms = np.concatenate([self._terms, self._terms_of(self._points[-1:])])
        self._votes = np.concatenate([self._votes, self._classes[y : y + 1]])

    def distances(self, point: Sequence[float]) -> Probs:
        """Squared, to every label, by one product: |a - b|^2 = -2ab + |a|^2 + |b|^2."""
        distances: Probs = self._terms.dot(np.array([*point, *map(mul, point, point), 1.0]))
        return distances

    def fill(self, values: Probs) -> tuple[list[float], float]:
        """Missing values as they were in labels that are alike in the rest, and the share of the stress on them."""
        missing = np.isnan(values)
        pull = (np.square(self._points - np.where(missing, 0, values)) @ (self._stress * ~missing) + self._blur) ** -4
        return np.where(missing, pull @ self._points / pull.sum(), values).tolist(), float(self._stress @ missing)

    def predict(self, distances: Probs) -> tuple[list[float], float]:
        """The shares of the classes, and how new the place is, from 0 to 1."""
        least = distances.item(distances.argmin())
        novelty = max(0.0, (least - self._blur) / (least - self._blur + self._half_new))
        squares = np.square(distances + least)  # a power of -4 would take several times as long
        votes = np.reciprocal(squares * squares).dot(self._votes).tolist()
        doubt = (novelty + 1e-9) / len(votes) * (2 * least) ** -4
        return normalised([vote + doubt for vote in votes]), novelty

    def _terms_of(self, points: Probs) -> Probs:
        stressed = points * self._stress
        own = (stressed * points).sum(1, keepdims=True) + self._blur
        return np.concatenate([-2 * stressed, np.broadcast_to(self._stress, points.shape), own], axis=1)
