"""What a numeric feature has been doing, from every reading, labelled or not.

With exponentially weighted averages m_a <- m_a + a (x - m_a) (Roberts, 1959), a value x gives the views

    now = x        lately = m_recent        against usual = x - m_usual

Its persistence is the lag-one autocorrelation, by von Neumann's ratio (1941): rho = 1 - E[step^2] / (2 Var x).
Its jump is rho g^2 / (E[g^2] + flat Var x), where g is the gap between m_recent and a slower average of m_recent.
"""

import math
from typing import Self

from msgspec import Struct, field

VIEWS = {"now": 1.0, "lately": 1.0, "against usual": 0.4}
"""The numbers made from each value, and how much each counts before labels say otherwise."""

Scale = tuple[float, float, float]
"""A column's mean, its deviation, and how much it counts."""


class FeatureStats(Struct):
    """Keeps the running averages and scales of one feature. It uses plain floats, as numpy is slower for so few."""

    count: int = 0
    last: float = 0.0
    lately: float = 0.0
    steady: float = 0.0
    usual: float = 0.0
    ordinary_gap: float = 0.0
    step_variance: float = 0.0
    means: list[float] = field(default_factory=lambda: [0.0] * len(VIEWS))
    variances: list[float] = field(default_factory=lambda: [0.0] * len(VIEWS))

    @classmethod
    def of(cls, values: list[float]) -> Self:
        stats = cls()
        for value in values:
            stats.see(value)
        return stats

    @property
    def persistence(self) -> float:
        """Near 1 for a slow process, and 0 for separate parts."""
        return max(0.0, 1 - self.step_variance / (2 * self.variances[0])) if self.variances[0] else 0.0

    def see(
        self,
        value: float,
        *,
        recent: float = 0.27,  # the weight a of a new value in each average
        slower: float = 0.14,
        usual: float = 0.025,
        window: int = 3000,  # readings over which scales are measured, so that they follow a drifting sensor
        spike: float = 30.0,  # deviations; no one value moves a scale by more
        gap_cap: float = 7.0,  # times E[g^2]; one change must not make the next look ordinary
        flat: float = 0.007,  # on a flat line, wiggles under this share of the variance are no jump
    ) -> tuple[list[float], float]:
        """The views of a new value, and its jump."""
        if not self.count:
            self.last = self.lately = self.steady = self.usual = value
        self.count += 1
        rate, means, variances, spikes = 1 / window, self.means, self.variances, spike * spike
        if self.count < window:  # the first values weigh alike
            rate = 1 / self.count
            recent, usual = max(rate, recent), max(rate, usual)
        step, reach = value - self.last, spikes * variances[0] or math.inf
        if step * step > spikes * reach:  # a wild value would stay in the averages for days
            step = math.copysign(spike * math.sqrt(reach), step)
        tame = self.last = self.last + step
        self.step_variance += rate * (min(step * step, reach) - self.step_variance)
        self.lately += recent * (tame - self.lately)
        self.usual += usual * (tame - self.usual)

        gap, ordinary = self.lately - self.steady, self.ordinary_gap + flat * variances[0]
        self.steady += slower * gap
        self.ordinary_gap += usual * (min(gap * gap, gap_cap * ordinary or math.inf) - self.ordinary_gap)
        jump = self.persistence * min(gap * gap / ordinary, 100.0) if ordinary else 0.0

        views = [value, self.lately, tame - self.usual]
        for at, view in enumerate(views):
            off, variance = view - means[at], variances[at]
            if off * off > spikes * variance > 0:
                off = math.copysign(spike * math.sqrt(variance), off)
            means[at] += rate * off
            variances[at] = (1 - rate) * (variance + rate * off * off)
        return views, jump

    def scales(self, trust: float, gain: float = 1.45) -> list[Scale]:
        """One for each view. The past counts only as far as one value follows from the last, times `gain`."""
        past = trust * min(1.0, gain * self.persistence)
        counts = [bool(self.count) * weight * (past if at else 1) for at, weight in enumerate(VIEWS.values())]
        return [
            (mean, math.sqrt(variance) or 1e-9 * abs(mean) or 1e-30, count)  # a constant's first move is a large one
            for mean, variance, count in zip(self.means, self.variances, counts, strict=True)
        ]
