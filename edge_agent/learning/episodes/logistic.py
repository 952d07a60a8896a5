"""Multinomial logistic regression with a Gaussian prior, which is where a preset's knowledge goes.

It maximises  sum_i w_i ln p(y_i | x_i) - |W - W0|^2 / 2  by Böhning's (1992) fixed bound on the Hessian, with momentum.
A stretch that all else contradicts may be a slip. It counts by p / (p + slip), where p is the fit's belief in it.
"""

import numpy as np
from numpy.typing import NDArray

from hb_maths.model import Probs

Indexes = NDArray[np.intp]


class Logistic:
    """One fit. `prior` has a row for each column, and a column for each class."""

    def __init__(
        self,
        x: Probs,
        labels: Indexes,
        weights: Probs,
        stretches: Indexes,
        prior: Probs,
        slip: float = 0.1,
        steps: int = 25,
    ) -> None:
        self._used = x.any(0)
        self._weights, x, prior = prior.copy(), x[:, self._used], prior[self._used]
        self._covariance = np.linalg.inv((x.T * weights) @ x / 4 + np.eye(len(prior)))
        truths, fit, ahead, trust = np.eye(prior.shape[1])[labels], prior, prior, weights
        for step in range(steps if len(labels) else 0):
            probs = _softmax(x @ ahead)
            if step > steps // 3:
                belief = np.bincount(stretches, (probs * truths).sum(1)) / np.bincount(stretches)
                trust = weights * (belief / (belief + slip))[stretches]
            better = ahead + self._covariance @ (x.T @ ((truths - probs) * trust[:, None]) - (ahead - prior)) / 2
            fit, ahead = better, better + step / (step + 3) * (better - fit)
        self._weights[self._used] = fit

    def predict(self, x: Probs) -> Probs:
        return _softmax(x @ self._weights)

    def variance(self, x: Probs) -> float:
        """Of the log odds at `x`: the confidence bound, which is wide where no label is near."""
        used, unused = x[self._used], x[~self._used]
        return float(used @ self._covariance @ used + unused @ unused)


def _softmax(scores: Probs) -> Probs:
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    shares: Probs = odds / odds.sum(-1, keepdims=True)
    return shares
