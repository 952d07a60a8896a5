"""The time that a cycle has left: the weighted median over the past cycles that it resembles.

A cycle is its curve of energy used, read every five minutes. A past one that ran at least as long as this one has
weighs 1 / (d + LIKE)^POWER, where d is the mean distance between the two curves so far, against the energy so far.
"""

from msgspec import Struct

from .tracks import MINUTE

STEP, LONGEST = 5 * MINUTE, 100  # of a curve, and its most steps
LIKE, POWER = 0.05, 3


class Programmes(Struct):
    """The latest cycles of one appliance, and the one that runs."""

    past: list[tuple[float, list[float]]] = []  # each one's length and curve
    curve: list[float] = []
    elapsed: float = 0.0

    def begin(self) -> None:
        self.curve, self.elapsed = [], 0.0

    def follow(self, elapsed: float, energy: float) -> None:
        self.elapsed = elapsed
        self.curve += [energy] * (min(LONGEST, int(elapsed // STEP)) - len(self.curve))

    def end(self, length: float, memory: int = 30) -> None:
        self.past = [*self.past[1 - memory :], (length, self.curve[: int(length // STEP)])]

    def time_left(self) -> float | None:
        """None before the first cycle has ended, and when this one is far longer than any."""
        lengths = sorted((length, self._weight(curve)) for length, curve in self.past if length > 0.85 * self.elapsed)
        half = sum(weight for _, weight in lengths) / 2
        for length, weight in lengths:
            if (half := half - weight) <= 0:
                return max(0.0, length - self.elapsed)
        return None

    def _weight(self, curve: list[float]) -> float:
        apart = [abs(own - other) for own, other in zip(self.curve, curve, strict=False)]
        distance = sum(apart) / len(apart) / (self.curve[-1] + 1e-9) if apart else 1.0
        return float((distance + LIKE) ** -POWER)
