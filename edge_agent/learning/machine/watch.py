"""A machine's distance from its baseline, from one reading to the next.

    distance = max over modes and sensors of |median z over the last `span` of running in that mode|

The median takes at least nine values.
A mode in which the machine does not run keeps its distance, and so does a sensor without a value. So resting, another
speed and a dead sensor clear nothing. A reading far out needs only three values in a row.

The air around a machine is what its sensors read at the end of a long rest. As much as that has changed since
commissioning is not held against it.
"""

import math
from dataclasses import dataclass, field
from typing import Self

import msgspec
import numpy as np

from hb_maths.model import Plain, Probs

from .baseline import LAGS, Baseline, lagged
from .commissioning import LONG_REST
from .duty import NAMES, Duty, duty_distances
from .modes import are_resting


@dataclass
class Recent:
    """The latest running in one mode."""

    window: Probs  # of z, the latest last
    z: Probs  # their median
    point: Probs  # a short average
    newness: float = 0.0  # the share of late readings that are of a new way of running


@dataclass
class Watch:
    """Follows one machine under one baseline."""

    point: Probs
    weather: Probs  # how far each sensor's value at rest has moved
    modes: dict[int, Recent] = field(default_factory=dict)
    mode: int | None = None  # the one in which it runs now
    duty: Duty = field(default_factory=Duty)
    duty_values: list[float] = field(default_factory=lambda: [0.0] * len(NAMES))
    rested: float = 0.0  # seconds

    @classmethod
    def of(cls, baseline: Baseline) -> Self:
        return cls(np.full((len(LAGS), len(baseline.names)), np.nan), np.zeros(len(baseline.names)))

    @property
    def is_new(self) -> bool:
        return self.mode is not None and self.modes[self.mode].newness > 0.5

    def afresh(self) -> Self:
        """Without what stood against the machine."""
        return type(self)(self.point, self.weather, rested=self.rested)

    def follow(self, baseline: Baseline, values: Probs, now: float, seconds: float, *, after_gap: bool) -> None:
        if after_gap:
            self.duty = Duty(last_run=self.duty.last_run, last_rest=self.duty.last_rest)
        before, self.point, self.mode = self.point[0], lagged(self.point, values, seconds), None
        shows_rest = baseline.resting_limits == baseline.resting_limits
        if shows_rest.any() and np.isnan(values[shows_rest]).all():
            self.duty = Duty(last_run=self.duty.last_run, last_rest=self.duty.last_rest)
            return
        resting = bool(are_resting(values, baseline.resting_limits))
        self.duty_values = self.duty.follow(now, not resting)
        if resting:
            self.rested += seconds
            return
        if self.rested >= LONG_REST:
            self.weather = np.nan_to_num(before - baseline.resting_values) * ~shows_rest
        self.rested = 0.0
        self._judge(baseline, seconds)

    def _judge(self, baseline: Baseline, seconds: float, span: float = 1260.0, sudden: float = 4.0) -> None:
        """Three values in a row count as much as the median does, if they are `sudden` times as far out."""
        mode, z, is_new = baseline.judge(self.point)
        if self.weather.any():
            mode, in_old_weather, is_new = baseline.judge(self.point - self.weather)
            z = np.clip(0, np.minimum(z, in_old_weather), np.maximum(z, in_old_weather))
        count, self.mode = max(9, int(span / seconds) | 1), mode
        recent = self.modes.setdefault(mode, Recent(np.zeros((count, len(z))), np.zeros(len(z)), self.point))
        recent.window = np.vstack([recent.window[1 - count :], np.where(z == z, z, recent.z)])
        median = np.sort(recent.window, axis=0)[len(recent.window) // 2]
        least = np.clip(0, recent.window[-3:].min(0), recent.window[-3:].max(0)) / sudden
        recent.z = np.where(z == z, np.where(np.abs(least) > np.abs(median), least, median), recent.z)
        point = self.point - self.weather
        mean = recent.point + (point - recent.point) / 3
        recent.point = np.where(mean == mean, mean, np.fmax(point, recent.point))
        recent.newness += (is_new - recent.newness) * -math.expm1(-min(1.0, 2 * seconds / span))

    def distances(self, baseline: Baseline) -> dict[str, float]:
        """Of each sensor in its worst mode, with its sign, and of each of the duty's values."""
        z = np.array([np.zeros(len(baseline.names)), *(recent.z for recent in self.modes.values())])
        worst = z[np.abs(z).argmax(0), np.arange(z.shape[1])].tolist()
        duty = duty_distances(self.duty_values, baseline.most_duty)
        return dict(zip([*baseline.names, *NAMES], worst + duty, strict=True))

    def culprit(self, baseline: Baseline, distances: dict[str, float]) -> tuple[str, float]:
        """What is furthest off, with a positive number if it is high."""
        furthest = max(distances, key=lambda name: abs(distances[name]))
        if furthest not in baseline.names or not self.modes:
            return furthest, distances[furthest]
        mode, recent = max(self.modes.items(), key=lambda each: np.abs(each[1].z).max())
        return baseline.culprit(mode, recent.z, recent.point)

    def points_off(self, limit: float) -> list[Probs]:
        """Where the machine has lately run: in its new way, or else in each mode in which it is off."""
        if self.mode is not None and self.is_new:
            return [self.modes[self.mode].point]
        return [recent.point for recent in self.modes.values() if np.abs(recent.z).max() >= limit]

    def dump(self) -> Plain:
        modes = [[mode, vars(recent).copy()] for mode, recent in self.modes.items()]
        return vars(self) | {"modes": modes, "duty": msgspec.to_builtins(self.duty)}

    @classmethod
    def load(cls, state: Plain) -> Self:
        modes = {mode: Recent(**recent) for mode, recent in state["modes"]}
        return cls(**state | {"modes": modes, "duty": msgspec.convert(state["duty"], Duty)})
