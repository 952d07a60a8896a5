"""A machine's baselines: the first, and one for each repair. Each is kept under the round of that repair, or under 0.

A baseline is fitted half-way through commissioning, so that the machine is watched from then on, and again at its end.
After that it never changes.
"""

from dataclasses import dataclass, field

import numpy as np

from hb_maths.model import Plain, Probs

from .baseline import Baseline
from .commissioning import DAY, fit_baseline

COMMISSIONING = 2 * DAY
RETRY = 3600.0  # seconds, if the machine has not yet run for long enough
MOST_ROWS = 4500
KEPT = 6  # baselines, so that a repair can be taken back


@dataclass
class Baselines:
    """Commissions a baseline, and keeps the earlier ones."""

    names: list[str]
    fitted: dict[int, Baseline] = field(default_factory=dict)
    repair: int = 0  # whose baseline is being commissioned
    rows: list[Probs] = field(default_factory=list)  # the time, and then a value for each of `names`
    seconds: float = 0.0
    fit_at: float = COMMISSIONING / 2

    def progress(self, repair: int) -> float:
        if repair in self.fitted and not (repair == self.repair and self.rows):
            return 1.0
        return min(0.99, self.seconds / COMMISSIONING) if repair == self.repair else 0.0

    def restart(self, repair: int) -> None:
        """What was half done is dropped."""
        if self.rows:
            self.fitted.pop(self.repair, None)
        self.fitted.pop(repair, None)
        self.repair, self.rows, self.seconds, self.fit_at = repair, [], 0.0, COMMISSIONING / 2

    def add(self, repair: int, now: float, seconds: float, values: Probs) -> None:
        if repair != self.repair:
            self.restart(repair)
        self.rows = [*self.rows[1 - MOST_ROWS :], np.append(now, values)]
        self.seconds += seconds
        if self.seconds < self.fit_at:
            return
        rows = np.array(self.rows)
        baseline = fit_baseline(self.names, rows[:, 0], rows[:, 1:])
        self.fit_at = max(COMMISSIONING, self.seconds + RETRY) if baseline else self.seconds + RETRY
        if baseline:
            self.fitted = dict([*{**self.fitted, repair: baseline}.items()][-KEPT:])
            self.rows = self.rows if self.seconds < COMMISSIONING else []

    def dump(self) -> Plain:
        fitted = [[repair, vars(baseline)] for repair, baseline in self.fitted.items()]
        return vars(self) | {"fitted": fitted, "rows": np.array(self.rows)}

    def load(self, state: Plain) -> None:
        """Commissioning starts again if the sensors have changed."""
        self.fitted = {repair: Baseline(**baseline) for repair, baseline in state["fitted"]}
        self.repair, self.rows = state["repair"], list(state["rows"])
        self.seconds, self.fit_at = state["seconds"], state["fit_at"]
        if self.rows and state["names"] != self.names:
            self.restart(self.repair)
