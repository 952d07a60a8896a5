"""Whether an appliance is working, from how its power lies between its floor and its peak."""

import math

from msgspec import Struct

from .tracks import DAY, weight_of

STEPS = 4  # of the histogram, in each doubling
ZERO = 1e-4  # anything less is in the lowest step


class PowerRange(Struct):
    """How long a number has been at each level. Its floor is where it spends a tenth of its time or less."""

    seconds: dict[int, float] = {}
    floor: float = 0.0
    peak: float = 0.0  # the highest level that it has held for two minutes in all

    def follow(self, value: float, seconds: float, memory: float = 30 * DAY) -> None:
        step, kept = math.ceil(STEPS * math.log2(max(value, ZERO))), 1 - weight_of(seconds, memory)
        self.seconds = {at: held * kept for at, held in self.seconds.items()}
        self.seconds[step] = self.seconds.get(step, 0.0) + seconds
        steps, total = sorted(self.seconds), sum(self.seconds.values())
        self.floor, self.peak = self._reached(steps, total / 10), self._reached(steps[::-1], min(120, total / 2))

    def threshold(self, least: float, share: float = 1 / 200) -> float:
        """Above this it works: well over its floor, by a `share` of its peak and by `least`."""
        return 1.3 * self.floor + max(share * self.peak, least)

    def _reached(self, steps: list[int], seconds: float) -> float:
        for step in steps:
            if (seconds := seconds - self.seconds[step]) <= 0:
                break
        return float(2 ** (step / STEPS))
