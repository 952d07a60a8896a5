"""Telling a machine's ways of running apart without labels: resting, and each speed or load.

Modes come from cutting one sensor at a time where its values leave a gap, as in a divisive clustering. With the values
in order, a gap spans 1 % of them, which lets a change of speed pass through it. It parts two modes when

    gap > apart (the span of the next `least_share` of the values below it + the same above it)
"""

import numpy as np
from numpy.typing import NDArray

from hb_maths.model import Probs

Mask = NDArray[np.bool_]


def resting_limits(rows: Probs, low: float = 0.12, least_share: float = 0.02) -> Probs:
    """For each sensor, the value under which it shows that the machine rests, or NaN if it does not show that.

    Such a sensor spends some time under `low` times its top, and hardly any time near that limit. A switch counts
    only if a number is much lower while it is off, as it may as well be a valve or a door.
    """
    limits = low * np.quantile(rows, 1 - least_share / 2, axis=0)
    under = np.abs(rows) < limits
    near = np.abs(rows - limits) < limits / 4
    shows = (under.mean(0) >= least_share) & (near.sum(0) < 0.1 * under.sum(0))
    switches = are_switches(rows)
    for at in np.flatnonzero(shows & switches):
        off, on = np.abs(rows[under[:, at]]).mean(0), np.abs(rows[~under[:, at]]).mean(0)
        shows[at] = switches.all() or (off < 0.7 * on)[~switches].any()
    return np.where(shows, limits, np.nan)


def are_switches(rows: Probs) -> Mask:
    return np.asarray(((rows == 0) | (rows == 1)).all(0))


def are_resting(rows: Probs, limits: Probs) -> Mask:
    """A machine rests when every sensor that can show it does. A pump that draws current but moves nothing runs."""
    return np.asarray((np.abs(rows) < limits).any(-1) & ~(np.abs(rows) >= limits).any(-1))


def find_modes(
    rows: Probs, floors: Probs, apart: float = 1.5, least_share: float = 0.03, most: int = 8
) -> list[NDArray[np.intp]]:
    """The rows of each mode. `floors` is the least deviation of each sensor."""
    fewest = max(5, int(least_share * len(rows)))
    modes: list[NDArray[np.intp]] = []
    to_cut = [np.arange(len(rows))]
    while to_cut:
        members = to_cut.pop(0)
        gap, upper = _best_cut(rows[members], floors, fewest)
        if gap > apart and len(modes) + len(to_cut) + 2 <= most:
            to_cut += [members[~upper], members[upper]]
        else:
            modes.append(members)
    return modes


def _best_cut(rows: Probs, floors: Probs, fewest: int) -> tuple[float, Mask]:
    """The widest gap of any sensor at any cut, and the rows above it."""
    ordered, passing = np.sort(rows, axis=0), 1 + len(rows) // 100
    below = np.arange(fewest - 1, len(rows) - fewest - passing + 1)
    if not len(below):
        return 0.0, np.zeros(len(rows), bool)
    low, high = ordered[below], ordered[below + passing]
    spans = low - ordered[below - fewest + 1] + ordered[below + passing + fewest - 1] - high
    gaps = (high - low) / (spans + 2 * floors)
    cut, sensor = np.unravel_index(gaps.argmax(), gaps.shape)
    return float(gaps[cut, sensor]), rows[:, sensor] > (low[cut, sensor] + high[cut, sensor]) / 2
