"""What a machine did when it was well, and how far a reading is from that.

Each sensor is judged against what the others lead one to expect, as in regression adjustment (Hawkins, 1991).
In mode m,

    move = W (the other sensors, now and of late) - its mean in m
    z    = (x - mean in m - move) / sqrt(deviation in m ^ 2 + (slack reach) ^ 2)

W is a ridge fit, which commissioning.py makes. `reach` is the part of the move that comes from inputs more than two
spreads out, where W is less sure. Inputs are held within a margin of the range that they had, so that a fault which
moves every sensor does not explain itself.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hb_maths.model import Probs

from .modes import Mask

LAGS = np.array([[1e-9], [900.0], [3600.0]])  # seconds; the last two let a temperature follow the load


def lagged(before: Probs, values: Probs, seconds: float) -> Probs:
    """A point, which has a row of exponential averages for each of LAGS. So its first row is the values themselves."""
    point: Probs = values + np.exp(-seconds / LAGS) * np.where(before == before, before - values, 0)
    point[1:] = np.where(values == values, point[1:], before[1:])
    return point


class Judgement(NamedTuple):
    """Where one point lies."""

    mode: int  # the nearest of those found in commissioning
    z: Probs  # for each sensor; NaN for a missing one
    is_new: bool  # the machine runs in a way that it never has


@dataclass(frozen=True)
class Baseline:
    """Arrays have a column for each of `names`, and from `centres` on, a row for each mode."""

    names: list[str]
    time: float  # of its last reading
    resting_limits: Probs
    resting_values: Probs  # at the end of a long rest; NaN if there was none
    most_duty: list[float]
    judged: Mask  # neither a switch nor a counter
    telling: Mask  # it tells one mode from another
    inputs: NDArray[np.intp]  # the sensors that the others are predicted from
    bounds: Probs  # the lowest and the highest value that each is believed to have, as an input
    weights: Probs  # W, with a row for each lag of each input
    centres: Probs
    spreads: Probs  # of the values
    deviations: Probs  # of what the other sensors do not explain
    usual_inputs: Probs
    parents: NDArray[np.intp]  # the mode itself, or for one that a person added, the nearest found in commissioning

    def judge(self, point: Probs, slack: float = 0.25, far: float = 6.0) -> Judgement:
        """A way of running is new when two sensors that tell modes apart are `far` spreads from the nearest."""
        off, lacking = point[0] - self.centres, np.isnan(point[0])
        moved, doubt = self._inputs_of(point) - self.usual_inputs, 0.0
        if lacking.any():  # it may be anywhere in its spread
            moved = np.nan_to_num(moved)
            doubt = np.square(np.tile((self.spreads * lacking)[:, self.inputs], len(LAGS))) @ np.square(self.weights)
        move = moved @ self.weights
        usual = 2 * np.tile(self.spreads[:, self.inputs], len(LAGS))
        reach = (moved - moved.clip(-usual, usual)) @ self.weights
        z = (off - move) / np.sqrt(np.square(self.deviations) + np.square(slack * reach) + doubt) * self.judged
        away = np.abs(off / self.spreads) * (self.judged | self.telling)
        mode = int(np.log1p(away * away + z * z)[:, ~lacking].sum(1).argmin())
        is_new = np.count_nonzero(away[mode, self.telling] > far) >= 2
        return Judgement(int(self.parents[mode]), z[mode], bool(is_new))

    def culprit(self, mode: int, z: Probs, point: Probs, close: float = 0.9) -> tuple[str, float]:
        """The sensor that is off, and to which side. It makes those that are predicted from it look off too.

        So z is matched with the pattern that a fault of each sensor would give (Gertler, 1998). Of matches that are
        `close` to the best, the sensor that has moved furthest is taken.
        """
        patterns = np.eye(len(z))
        patterns[self.inputs] -= self.weights.reshape(len(LAGS), len(self.inputs), len(z)).sum(0)
        patterns *= self.judged / self.deviations[mode]
        matches = self.judged * (patterns @ z) / (np.linalg.norm(patterns, axis=1) + 1e-300)
        moved = 1 + np.nan_to_num(np.abs(point[0] - self.centres[mode]) / self.spreads[mode])
        at = int((moved * (np.abs(matches) >= close * np.abs(matches).max())).argmax())
        return self.names[at], float(matches[at])

    def with_mode(self, point: Probs, slack: float = 0.04) -> Self:
        """Also well around this point. It is known from one look, so the further out it lies, the more is allowed."""
        parent, z, _ = self.judge(point)
        centre = np.where(np.isnan(point[0]), self.centres[parent], point[0])
        inputs = np.where(np.isnan(own := self._inputs_of(point)), self.usual_inputs[parent], own)
        return replace(
            self,
            centres=np.vstack([self.centres, centre]),
            spreads=np.vstack([self.spreads, np.hypot(self.spreads[parent], slack * (centre - self.centres[parent]))]),
            deviations=np.vstack([self.deviations, self.deviations[parent] * np.hypot(1, slack * np.nan_to_num(z))]),
            usual_inputs=np.vstack([self.usual_inputs, inputs]),
            parents=np.append(self.parents, parent),
        )

    def _inputs_of(self, point: Probs) -> Probs:
        believed: Probs = np.minimum(np.maximum(point, self.bounds[0]), self.bounds[1])
        return believed[:, self.inputs].ravel()
