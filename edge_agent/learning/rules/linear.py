"""Softmax regression with a ridge, by a few steps under a fixed bound on the curvature (Böhning, 1992).

B <- B + (curvature X'WX + ridge I)^-1 (X'W (Y - softmax(XB)) - ridge B)
"""

from collections.abc import Sequence
from operator import mul

import numpy as np
from numpy.typing import NDArray

from hb_maths.model import Probs
from hb_maths.shares import softmax


class Linear:
    """The rule that needs the fewest labels, and finds features that matter only together."""

    def __init__(
        self,
        points: Probs,
        labels: NDArray[np.intp],
        weights: Probs,
        priors: Probs,
        start: Probs,
        *,
        ridge: float = 0.2,  # labels' worth of pull toward zero
        curvature: float = 0.4,  # of the loss at most; the true bound of 0.5 is seldom met
        steps: int = 4,  # at each fit, which goes on from the last
    ) -> None:
        """`start` and `slopes` have a row for each column and a last for the intercept, and a column for each class."""
        scales = np.append(priors, 1.0)
        x, truth = np.column_stack([points, np.ones(len(points))]) * scales, np.eye(start.shape[1])[labels]
        rooted = x * np.sqrt(curvature * weights)[:, None]
        wide = x.shape[1] > len(x)  # then Woodbury's identity leaves a smaller matrix to invert
        gram = rooted @ rooted.T if wide else rooted.T @ rooted
        inverse = np.linalg.inv(gram + ridge * np.eye(len(gram)))
        self.slopes = start
        for _ in range(steps):
            scores = x @ self.slopes
            probs = np.exp(scores - scores.max(1, keepdims=True))
            gradient = x.T @ ((truth - probs / probs.sum(1, keepdims=True)) * weights[:, None]) - ridge * self.slopes
            step = (gradient - rooted.T @ (inverse @ (rooted @ gradient))) / ridge if wide else inverse @ gradient
            self.slopes = self.slopes + step
        self._by_class: list[list[float]] = (self.slopes * scales[:, None]).T.tolist()

    def predict(self, point: Sequence[float]) -> list[float]:
        return softmax([sum(map(mul, slopes, point), slopes[-1]) for slopes in self._by_class])
