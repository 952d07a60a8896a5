"""`normal`: a control limit on how unusual a reading is, which labels can move.

A round is a fault when its deviate z is above a limit L. L is not known, so the alarm is P(L < z). Before any label L
is log-normal around limit, with a tail that falls as 1 / L. Each label then weighs every candidate by Bayes' rule:

    a normal round above L has likelihood doubtful
    a round below L is a fault at the base rate that this L leaves

A reading near one that was unusual and was labelled normal is measured from that one, so a second way of running
normally takes one label. A label only a little way out excuses little, as it may be a chance outlier on the way to a
fault. Each label is judged without itself.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hb_maths.model import Probs

from .control_chart import ControlChart

LIMITS = [2, 2.25, 2.5, 2.75, 3, 3.25, 3.5, 3.75, 4, 4.5, 5, 6, 8, 12, 20, 1e100]  # the candidates for L


@dataclass
class FaultDetector:
    """Tells from an agent's chart and labels whether a round is a fault, also one that was never taught."""

    chart: ControlChart
    limit: float = 3.3  # deviations
    limit_spread: float = 0.15  # of its logarithm
    limit_tail: float = 0.1  # of the peak, where the tail begins
    doubtful: float = 0.05
    base_rate_weight: float = 0.35  # people label faults more readily than normal rounds, so the rate counts for less
    usual: float = 3.0  # deviations; only a round under this is learnt as normal, so a lasting fault never is
    far: float = 3.5  # deviations; a normal label further out than this stands for its surroundings
    wide_from: float = 6.0  # those are (its deviations / wide_from) times as wide as usual,
    widest: float = 3.0  # from 1 up to this
    run_rate: float = 0.2  # of the running mean of the alarms,
    run_bonus: float = 2.0  # which lowers the limit by up to this many deviations

    def __post_init__(self) -> None:
        ratios = np.minimum(LIMITS, 2 * LIMITS[-2]) / self.limit
        self._prior = np.exp(-0.5 * (np.log(ratios) / self.limit_spread) ** 2) + self.limit_tail * (ratios > 1) / ratios
        self.run = 0.0
        self.below: list[float] = (self._prior.cumsum() / self._prior.sum()).tolist()  # P(L <= each of LIMITS)

    def watch(self, values: list[float], labelled: Probs, normal: NDArray[np.bool_]) -> tuple[float, float]:
        """A round's deviate and alarm. `labelled` has the values of each label, and `normal` says which were."""
        z = self._deviate(np.array(values), labelled, normal)
        at = bisect_left(LIMITS, z + self.run_bonus * self.run**2)
        alarm = self.below[at - 1] if at else 0.0
        self.run += self.run_rate * (alarm - self.run)
        if z < self.usual and self.run < 1.5 * self.run_rate:
            self.chart.see(values)
        return z, alarm

    def fit(self, labelled: Probs, normal: NDArray[np.bool_]) -> None:
        above = np.greater.outer([self._deviate(row, labelled, normal, at) for at, row in enumerate(labelled)], LIMITS)
        passed, missed = (~above[normal]).sum(0), (~above[~normal]).sum(0)
        base_rate = np.minimum(0.5, (missed + 0.5) / (passed + missed + 5))
        scores = np.log(self._prior) + above[normal].sum(0) * np.log(self.doubtful)
        scores += self.base_rate_weight * (missed * np.log(base_rate) + passed * np.log1p(-base_rate))
        odds = np.exp(scores - scores.max())
        self.below = (odds.cumsum() / odds.sum()).clip(0, 1).tolist()

    def _deviate(self, values: Probs, labelled: Probs, normal: NDArray[np.bool_], own: int | None = None) -> float:
        chart = self.chart
        z = chart.deviate(u := chart.standardised(values))
        if z > LIMITS[0] and len(labelled):
            others = np.nan_to_num(chart.standardised(labelled))
            distances = np.nansum(np.square(u - others), axis=1)
            if own is not None:
                distances[own] = np.inf
            at = int(distances.argmin())
            if at != own and normal[at] and (far := chart.deviate(others[at])) > self.far:
                return min(z, chart.deviate((u - others[at]) / min(self.widest, max(1.0, far / self.wide_from))))
        return z
