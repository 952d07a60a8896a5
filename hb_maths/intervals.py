"""Intervals for a share of successes."""

from math import log, sqrt
from statistics import NormalDist


def wilson(successes: float, n: float, level: float = 0.9) -> tuple[float, float]:
    """Wilson's score interval: narrow, and it holds the true share about `level` of the time."""
    if n <= 0:
        return 0.0, 1.0
    z = NormalDist().inv_cdf((1 + level) / 2)
    centre = (successes + z * z / 2) / (n + z * z)
    half = z * sqrt(successes * (n - successes) / n + z * z / 4) / (n + z * z)
    return max(0.0, centre - half), min(1.0, centre + half)


def hoeffding(successes: float, n: float, level: float = 0.9, among: int = 1) -> tuple[float, float]:
    """Hoeffding's interval: wide, but it holds for any `n`, and for a share picked as the best `among` several."""
    if n <= 0:
        return 0.0, 1.0
    share, half = successes / n, sqrt(log(2 * among / (1 - level)) / (2 * n))
    return max(0.0, share - half), min(1.0, share + half)
