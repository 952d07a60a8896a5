"""Fitting a baseline to the readings of a machine that is well.

A deviation is measured on residuals from fits that did not see that part of the time (blocked cross-validation, Roberts
and others, 2017). With c their lag-one autocovariance and v their variance,

    deviation^2 = caution c + noise (v - c) + floor^2

Noise counts for less, as a median takes most of it out. A slow wander counts for more, as two days show little of it.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hb_maths.model import Probs

from .baseline import LAGS, Baseline, lagged
from .duty import most_duty
from .modes import Mask, are_resting, are_switches, find_modes, resting_limits

DAY = 86_400.0
LONG_REST = 3 * 3600.0  # seconds after which a machine has cooled to the air around it


def fit_baseline(
    names: Sequence[str], times: Probs, rows: Probs, fewest: int = 30, margin: float = 0.5
) -> Baseline | None:
    """None until the machine has run in `fewest` rows. A sensor with fewer values is left out."""
    known = np.count_nonzero(rows == rows, axis=0) >= fewest
    if not known.any():
        return None
    rows = _filled(rows[:, known])
    limits = resting_limits(rows)
    resting = are_resting(rows, limits)
    if np.count_nonzero(~resting) < fewest:
        return None
    points = _points(times, rows)
    steps = np.diff(rows, axis=0)
    counters = ((steps < 0).sum(0) * 100 < (steps > 0).sum(0)) & ((steps > 0).sum(0) >= fewest)
    judged, floors = ~are_switches(rows) & ~counters, _floors(rows)
    reach = np.where(_follow_the_day(times, rows), np.inf, margin * np.ptp(points[~resting, 0], axis=0))
    bounds = np.array([rows.min(0) - reach, rows.max(0) + reach])

    points, values = points[~resting], rows[~resting]
    modes = find_modes(values[:, ~counters], floors[~counters]) if not counters.all() else [np.arange(len(values))]
    inputs = _best_inputs(values, ~counters)
    given = points[:, :, inputs].reshape(len(points), -1)
    weights, residuals = _regression(_drawn_in(given, modes), _drawn_in(values, modes), np.tile(inputs, len(LAGS)))
    centres = np.array([values[each].mean(0) for each in modes])
    spreads = np.array([np.hypot(values[each].std(0), floors) for each in modes])
    return Baseline(
        names=[name for name, there in zip(names, known, strict=True) if there],
        time=float(times[-1]),
        resting_limits=limits,
        resting_values=_after_long_rests(times, rows, resting),
        most_duty=most_duty(zip(times.tolist(), (~resting).tolist(), strict=True)),
        judged=judged,
        telling=(np.ptp(centres, axis=0) > 4 * np.median(spreads, axis=0)) & ~counters,
        inputs=inputs,
        bounds=bounds,
        weights=weights,
        centres=centres,
        spreads=spreads,
        deviations=np.array([np.hypot(_deviations(residuals[each]), floors) for each in modes]),
        usual_inputs=np.array([given[each].mean(0) for each in modes]),
        parents=np.arange(len(modes)),
    )


def _filled(rows: Probs) -> Probs:
    """A missing value is the one before it, or else the first."""
    there = rows == rows
    latest = np.maximum.accumulate(np.where(there, np.arange(len(rows))[:, None], there.argmax(0)))
    return np.take_along_axis(rows, latest, 0)


def _points(times: Probs, rows: Probs) -> Probs:
    points = [np.tile(rows[0], (len(LAGS), 1))]
    for row, seconds in zip(rows[1:], np.diff(times), strict=True):
        points.append(lagged(points[-1], row, seconds))
    return np.array(points)


def _floors(rows: Probs, least: float = 0.002, coarsest: float = 0.02) -> Probs:
    """No deviation is under half of the sensor's last digit, nor under the share `least` of its level.

    A large step that is seldom taken is no digit, but a change of mode.
    """
    level, steps = np.abs(rows).mean(0), np.diff(np.sort(rows, axis=0), axis=0)
    digit = np.where(steps > 0, steps, np.inf).min(0)
    flickers = np.count_nonzero(np.isclose(np.abs(np.diff(rows, axis=0)), digit), axis=0) > len(rows) / 8
    most = np.where(flickers & ~are_switches(rows), np.inf, coarsest * level)
    floors: Probs = np.clip(digit / 2, least * level, most) + 1e-12
    return floors


def _follow_the_day(times: Probs, rows: Probs, share: float = 0.6) -> Mask:
    """The sensors of whose variance a daily sine wave explains this share. They will follow the season too."""
    angles = 2 * math.pi * times / DAY
    waves = np.column_stack([np.ones(len(times)), np.sin(angles), np.cos(angles)])
    left = rows - waves @ np.linalg.lstsq(waves, rows, rcond=None)[0]
    return np.asarray(left.var(0) < (1 - share) * rows.var(0))


def _best_inputs(values: Probs, usable: Mask, most: int = 12) -> NDArray[np.intp]:
    """The sensors that go with the most others."""
    places = np.flatnonzero(usable & (np.ptp(values, axis=0) > 0))
    scaled = (values[:, places] - values[:, places].mean(0)) / values[:, places].std(0)
    return np.sort(places[np.square(scaled.T @ scaled).sum(0).argsort()[-most:]])


def _drawn_in(rows: Probs, modes: Sequence[NDArray[np.intp]], share: float = 0.2) -> Probs:
    """With the modes at this share of their distances, so that a fit serves above all within a mode."""
    drawn = rows.copy()
    for members in modes:
        drawn[members] -= (1 - share) * rows[members].mean(0)
    return drawn


def _regression(
    given: Probs, values: Probs, owners: NDArray[np.intp], ridge: float = 0.01, folds: int = 4
) -> tuple[Probs, Probs]:
    """W, and the residuals out of sample. A sensor that the others do not help to predict is judged alone."""
    scales = given.std(0) + 1e-12

    def fit(x: Probs, y: Probs) -> Probs:
        x, weights = (x - x.mean(0)) / scales, np.zeros((len(owners), y.shape[1]))
        gram, moments = x.T @ x / len(x) + ridge * np.eye(len(owners)), x.T @ (y - y.mean(0)) / len(x)
        for sensor in range(y.shape[1]):
            others = np.flatnonzero(owners != sensor)
            weights[others, sensor] = np.linalg.solve(gram[np.ix_(others, others)], moments[others, sensor])
        return np.asarray(weights / scales[:, None])

    residuals, fold_of = np.empty_like(values), np.arange(len(values)) * folds // len(values)
    for fold in range(folds):
        x, y, left_out = given[fold_of != fold], values[fold_of != fold], fold_of == fold
        residuals[left_out] = values[left_out] - y.mean(0) - (given[left_out] - x.mean(0)) @ fit(x, y)
    helps = residuals.var(0) < 0.8 * values.var(0)
    return fit(given, values) * helps, np.where(helps, residuals, values)


def _deviations(residuals: Probs, caution: float = 1.5, noise: float = 0.3) -> Probs:
    centred = residuals - residuals.mean(0)
    slow = (centred[1:] * centred[:-1]).mean(0).clip(0, centred.var(0))
    deviations: Probs = np.sqrt(caution * slow + noise * (centred.var(0) - slow))
    return deviations


def _after_long_rests(times: Probs, rows: Probs, resting: Mask) -> Probs:
    last_ran = np.maximum.accumulate(np.where(resting, times[0], times))
    ends = np.flatnonzero((times - last_ran >= LONG_REST)[:-1] & ~resting[1:])
    return rows[ends].mean(0) if len(ends) else np.full(rows.shape[1], np.nan)
