"""Softmax regression with a ridge, by a few steps under a fixed bound on the curvature (Böhning, 1992).

B <- B + (CURVATURE X'WX + RIDGE I)^-1 (X'W (Y - softmax(XB)) - RIDGE B)
"""

from collections.abc import Sequence
from operator import mul

import numpy as np
from numpy.typing import NDArray

from hb_maths.model import Probs
from hb_maths.shares import softmax

RIDGE = 0.2  # labels' worth of pull toward zero
CURVATURE = 0.4  # of the loss at most; the true bound of 0.5 is seldom met
STEPS = 4  # at each fit, which goes on from the last


class Linear:
    """The rule that needs the fewest labels, and finds features that matter only together."""

    def __init__(self, points: Probs, labels: NDArray[np.intp], weights: Probs, priors: Probs, start: Probs) -> None:
        """`start` and `slopes` have a row for each column and a last for the intercept, and a column for each class."""
        scales = np.append(priors, 1.0)
        x, truth = np.column_stack([points, np.ones(len(points))]) * scales, np.eye(start.shape[1])[labels]
        rooted = x * np.sqrt(CURVATURE * weights)[:, None]
        wide = x.shape[1] > len(x)  # then Woodbury's identity leaves a smaller matrix to invert
        gram = rooted @ rooted.T if wide else rooted.T @ rooted
        inverse = np.linalg.inv(gram + RIDGE * np.eye(len(gram)))
        self.slopes = start
        for _ in range(STEPS):
            scores = x @ self.slopes
            probs = np.exp(scores - scores.max(1, keepdims=True))
            gradient = x.T @ ((truth - probs / probs.sum(1, keepdims=True)) * weights[:, None]) - RIDGE * self.slopes
            step = (gradient - rooted.T @ (inverse @ (rooted @ gradient))) / RIDGE if wide else inverse @ gradient
            self.slopes = self.slopes + step
        self._by_class: list[list[float]] = (self.slopes * scales[:, None]).T.tolist()

    def predict(self, point: Sequence[float]) -> list[float]:
        return softmax([sum(map(mul, slopes, point), slopes[-1]) for slopes in self._by_class])
