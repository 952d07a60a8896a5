"""A softmax over weighted inputs, each a score for every class, learnt one label at a time by a Kalman filter.

    V <- (V^-1 + X' (diag p - p p') X)^-1        w <- w + V X' (y - p)        (Penny and Roberts, 1999)

Only V's diagonal is kept. Each weight thus carries a variance, so the first labels move it far and later ones little.
Both drift back toward where they began, which lets an old verdict be revised.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hb_maths.model import Plain
from hb_maths.shares import blend, normalised, softmax

Rows = Sequence[Sequence[float]]


class Prior(NamedTuple):
    """Where a weight starts, and how sure that is."""

    weight: float
    variance: float


class Stacker:
    """Learns how much to weigh each of some named inputs."""

    def __init__(
        self,
        classes: Sequence[str],
        bias_variance: float,
        *,
        drift: float = 0.011,  # of the way back to the starting variance, at each label; a weight goes half as fast
        wrong: float = 0.03,  # the share of answers that are taken to be wrong
    ) -> None:
        self._drift, self._wrong = drift, wrong
        self.weights: dict[str, float] = {}  # never negative
        self._variances: dict[str, float] = {}
        self._priors: dict[str, Prior] = {}
        self._classes, self._bias_variance = classes, bias_variance
        self._biases, self._bias_variances = [0.0] * len(classes), [bias_variance] * len(classes)

    def enrol(self, name: str, prior: Prior, weight: float) -> None:
        self.weights[name], self._variances[name], self._priors[name] = weight, prior.variance, prior

    def forget(self, name: str) -> None:
        for each in (self.weights, self._variances, self._priors):
            each.pop(name, None)

    def predict(self, weights: Sequence[float], rows: Rows) -> list[float]:
        return softmax(blend([1.0, *weights], [self._biases, *rows]))

    def learn(self, names: Sequence[str], rows: Rows, y: int, weight: float) -> None:
        """`weight` is how much of a whole label this one is worth."""
        classes, weights = len(self._classes), [self.weights[name] for name in names]
        probs = np.array(self.predict(weights, rows))
        truth = np.array(self.hindsight(probs.tolist(), y))
        inputs = np.concatenate([np.eye(classes), rows])
        priors = np.array([(0.0, self._bias_variance)] * classes + [self._priors[name] for name in names])
        means = np.array(self._biases + weights)
        variances = np.array(self._bias_variances + [self._variances[name] for name in names])
        means += self._drift / 2 * (priors[:, 0] - means)
        variances += self._drift * (priors[:, 1] - variances)

        spread = (inputs - (inputs @ probs)[:, None]) * np.sqrt(weight * probs)
        moved = variances[:, None] * spread
        gain = moved @ np.linalg.inv(np.eye(classes) + spread.T @ moved)
        gradient = weight * inputs @ (truth - probs)
        means += variances * gradient - gain @ (gradient @ moved)
        variances -= (gain * moved).sum(1)

        self._biases, self._bias_variances = means[:classes].tolist(), variances[:classes].tolist()
        self.weights.update(zip(names, np.maximum(means[classes:], 0).tolist(), strict=True))
        self._variances.update(zip(names, variances[classes:].tolist(), strict=True))

    def hindsight(self, probs: Sequence[float], y: int) -> list[float]:
        """The probabilities after a label that may be wrong, by Bayes' rule."""
        odds = [share * self._wrong / (len(probs) - 1) for share in probs]
        odds[y] = probs[y] * (1 - self._wrong)
        return normalised(odds)

    def dump(self) -> Plain:
        inputs = {name: [weight, self._variances[name], *self._priors[name]] for name, weight in self.weights.items()}
        biases = zip(self._classes, self._biases, self._bias_variances, strict=True)
        return {"inputs": inputs, "biases": {name: pair for name, *pair in biases}}

    def load(self, state: Plain) -> None:
        for name, (weight, variance, *prior) in state["inputs"].items():
            self.weights[name], self._variances[name], self._priors[name] = weight, variance, Prior(*prior)
        for at, name in enumerate(self._classes):
            if name in state["biases"]:
                self._biases[at], self._bias_variances[at] = state["biases"][name]
