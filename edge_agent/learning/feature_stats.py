"""What a numeric feature has been doing, from every reading, labelled or not."""

import math
from dataclasses import dataclass, field

VIEWS = {"now": 1.0, "lately": 1.0, "against usual": 0.4, "unrest": 0.2}
"""The numbers made from each value, and how much each counts before labels say otherwise."""

LARGEST = 1e100  # a value beyond this is taken as missing: its square would overflow
WINDOW = 3000  # readings over which scales are measured, so that they follow a drifting sensor
SPIKE = 30.0  # deviations; no one value moves a scale by more
WILD = 1e4  # deviations; no one value moves the averages by more
LATELY = 0.27  # weight of a new value in the recent average, tripled after a change
USUAL = 0.025  # weight of a new value in the long average
UNREST = 0.13  # weight of a new step in the average size of steps
QUICK, STEADY = 0.33, 0.14  # weights of a new value in the two averages whose gap shows a change
GAP_RATE = 0.03  # weight of a new squared gap in its ordinary size
GAP_CAP = 7.0  # times the ordinary size; a change must not make the next look ordinary
GAP_FLOOR = 0.007  # of the variance; on a flat line, smaller wiggles are no change


@dataclass(slots=True)
class FeatureStats:
    """Plain floats, because numpy is slower for so few."""

    count: int = 0
    last: float = 0.0
    lately: float = 0.0
    usual: float = 0.0
    unrest: float = 0.0
    quick: float = 0.0
    steady: float = 0.0
    ordinary_gap: float = 0.0
    step_variance: float = 0.0
    means: list[float] = field(default_factory=lambda: [0.0] * len(VIEWS))
    variances: list[float] = field(default_factory=lambda: [0.0] * len(VIEWS))

    @property
    def persistence(self) -> float:
        """The correlation of one value with the next: near 1 for a slow process, 0 for separate parts."""
        return max(0.0, 1 - self.step_variance / (2 * self.variances[0])) if self.variances[0] else 0.0

    def see(self, value: float, change: float) -> tuple[list[float], float]:
        """The views of a new value, and its jump in ordinary jumps. `change` is the agent's in the round before."""
        if not self.count:
            self.last = self.lately = self.usual = self.quick = self.steady = value
        self.count += 1
        young = 1 / self.count
        rate, variance = max(young, 1 / WINDOW), self.variances[0]
        tame = value
        if variance and (value - self.last) ** 2 > WILD**2 * variance:
            tame = self.last + math.copysign(WILD * math.sqrt(variance), value - self.last)
        step, self.last = tame - self.last, tame
        self.step_variance += rate * (min(step * step, SPIKE**2 * variance or math.inf) - self.step_variance)
        self.lately += max(young, LATELY * (1 + 2 * change)) * (tame - self.lately)
        self.usual += max(young, USUAL) * (tame - self.usual)
        self.unrest += max(young, UNREST) * (abs(step) - self.unrest)
        views = [value, self.lately, tame - self.usual, math.sqrt(self.unrest)]
        jump = self._jump(tame, young)
        self._measure(views, rate)
        return views, jump

    def _jump(self, value: float, young: float) -> float:
        self.quick += QUICK * (value - self.quick)
        gap = self.quick - self.steady
        self.steady += STEADY * gap
        ordinary = self.ordinary_gap + GAP_FLOOR * self.variances[0]
        gap *= gap
        self.ordinary_gap += max(young, GAP_RATE) * (min(gap, GAP_CAP * ordinary or math.inf) - self.ordinary_gap)
        return self.persistence * min(gap / ordinary, 100.0) if ordinary else 0.0

    def _measure(self, views: list[float], rate: float) -> None:
        means, variances = self.means, self.variances
        for at, view in enumerate(views):
            off, variance = view - means[at], variances[at]
            if off * off > SPIKE**2 * variance > 0:
                off = math.copysign(SPIKE * math.sqrt(variance), off)
            means[at] += rate * off
            variances[at] = (1 - rate) * (variance + rate * off * off)
