"""How far one round follows from the last, and whether a class that is not the usual one is lasting.

Parts on a belt do not follow from each other, and a room's minutes do. By von Neumann's ratio (1941), with p a round's
probabilities and E an exponential average,

    rho = gain (1 - E|p - p before|^2 / (2 E|p - usual p|^2)),  from 0 to 1

A class lasts when its share of the recent rounds is over a half, and well above its usual share. If the rounds are
noisy too, one that says otherwise is more likely noise than its end, so the decision is a short average.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hb_maths.model import Plain
from hb_maths.shares import blend


@dataclass
class Persistence:
    """Follows the probabilities of the rounds. Each rate is the weight of a new round in an average."""

    classes: Sequence[str]
    gain: float = 2.4
    rate: float = 0.003
    recent_rate: float = 0.02
    short_rate: float = 0.3
    above_usual: float = 0.3
    noisy: float = 0.05  # the recent E|p - p before|^2; one clean change of class gives 0.04

    def __post_init__(self) -> None:
        self.round, self.rho = 0, 1.0
        self._previous = self._usual = self._recent = self._short = [1 / len(self.classes)] * len(self.classes)
        self._steps = self._spread = self._noise = 0.0

    def follow(self, probs: list[float], *, counts: bool) -> None:
        """Take in a round. It moves the usual probabilities if it `counts`."""
        self.round += 1
        rate = max(self.rate, 1 / self.round)
        if counts:
            self._usual = _toward(self._usual, probs, rate)
        step = math.dist(probs, self._previous) ** 2
        self._steps += rate * (step - self._steps)
        self._noise += self.recent_rate * (step - self._noise)
        self._spread += rate * (math.dist(probs, self._usual) ** 2 - self._spread)
        self._previous, self._recent = probs, _toward(self._recent, probs, max(rate, self.recent_rate))
        self.rho = min(1.0, max(0.0, self.gain * (1 - self._steps / (2 * self._spread + 1e-9))))

    def steadied(self, probs: list[float]) -> list[float]:
        """A round's decision, averaged with the last few if a class is lasting and the rounds are noisy."""
        self._short = _toward(self._short, probs, self.short_rate)
        if self._noise <= self.noisy:
            return probs
        pairs = zip(self._recent, self._usual, strict=True)
        return self._short if any(recent > max(0.5, usual + self.above_usual) for recent, usual in pairs) else probs

    def dump(self) -> Plain:
        by_class = zip(self.classes, self._previous, self._usual, self._recent, self._short, strict=True)
        return [self.round, self._steps, self._spread, self._noise, {name: shares for name, *shares in by_class}]

    def load(self, state: Plain) -> None:
        self.round, self._steps, self._spread, self._noise, known = state
        by_class = [known.get(name, [0.0] * 4) for name in self.classes]
        self._previous, self._usual, self._recent, self._short = map(list, zip(*by_class, strict=True))


def _toward(mean: list[float], probs: list[float], rate: float) -> list[float]:
    return blend([1 - rate, rate], [mean, probs])
