"""The paper's m ** d equal cubes, over readings that do not come in [0, 1].

A cell has one whole number for each feature: a slice from 0 to m - 1, or a place outside the slices. A declared range
clamps. A learnt range clamps only what is near: a value far outside gets a place of its own, so that a machine that
has only been seen idle is explored when it starts.
"""

from collections.abc import Sequence
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from .base import Feature
from .iup import Cell

Values = Sequence[float | str | None]
"""A reading in the order of the grid's features."""

Range = tuple[float, float]

BELOW = -1  # and m is above
MISSING = -2
CATEGORY = -(2**40)  # a text's place is this less its checksum: far from every slice
NEAR = 0.5  # widths of a learnt range, within which a value outside it is clamped
TRIM = 50  # one value in so many is cut from each end of a learnt range, so that a spike does not stretch it


class Grid:
    """Cuts each feature into m slices, and finds the cell of a reading."""

    def __init__(self, features: Sequence[Feature], m: int, learnt: Sequence[Range | None]) -> None:
        self.m = m
        self.ranges = [feature.range or found for feature, found in zip(features, learnt, strict=True)]
        self._declared = [feature.range is not None for feature in features]

    def cell(self, values: Values) -> Cell:
        return tuple(map(self._place, values, self.ranges, self._declared))

    def _place(self, value: float | str | None, limits: Range | None, declared: bool) -> int:
        if value is None:
            return MISSING
        if isinstance(value, str):
            return CATEGORY - crc32(value.encode(errors="replace"))
        if limits is None:
            return self.m
        low, high = limits
        width = high / 2 - low / 2  # halved, or it could overflow
        if not width:
            return 0 if value == low else BELOW if value < low else self.m
        share = (value / 2 - low / 2) / width
        if 0 <= share < 1:
            return int(share * self.m)
        if share < 0:
            return 0 if declared or share >= -NEAR else BELOW
        return self.m - 1 if declared or share <= 1 + NEAR else self.m

    def nearest(self, cell: Cell, others: NDArray[np.int64]) -> list[Cell]:
        """Those of `others` that are closest to `cell`, in the features that both have."""
        here = np.array(cell, dtype=np.int64)
        steps = np.minimum(np.abs(others - here), self.m + 1)
        steps[(others == MISSING) | (here == MISSING)] = 0
        distances = (steps * steps).sum(axis=1)
        return [tuple(other) for other in others[distances == distances.min()].tolist()]


def learn_range(values: Values) -> Range | None:
    """The range of one feature's values, without the extremes."""
    numbers = sorted(value for value in values if value is not None and not isinstance(value, str))
    cut = (len(numbers) + TRIM - 10) // TRIM  # none from fewer than ten
    return (numbers[cut], numbers[-1 - cut]) if numbers else None
