"""Class probabilities as plain lists. For a handful of numbers in every round, these are quicker than numpy."""

import math
from collections.abc import Mapping, Sequence
from operator import mul


def normalised(weights: Sequence[float]) -> list[float]:
    total = sum(weights)
    return [weight / total for weight in weights]


def in_whole_percents(shares: Mapping[str, float]) -> dict[str, float]:
    """Rounded by largest remainder, so that what is shown adds up as the shares do."""
    percents = {name: math.floor(100 * share) for name, share in shares.items()}
    spare = round(100 * sum(shares.values())) - sum(percents.values())
    for name in sorted(shares, key=lambda name: percents[name] - 100 * shares[name])[:spare]:
        percents[name] += 1
    return {name: percent / 100 for name, percent in percents.items()}


def softmax(scores: Sequence[float]) -> list[float]:
    top = max(scores)
    return normalised([math.exp(score - top) for score in scores])


def blend(weights: Sequence[float], rows: Sequence[Sequence[float]]) -> list[float]:
    """The sum of the rows, each times its weight."""
    return [sum(map(mul, weights, column)) for column in zip(*rows, strict=True)]


def brier(shares: Sequence[float], y: int) -> float:
    """The squared distance from the truth: 0 when sure and right, 2 when sure and wrong."""
    return sum(map(mul, shares, shares)) - 2 * shares[y] + 1


def doubt(shares: Sequence[float]) -> float:
    """One less the gap between the two likeliest classes."""
    second, first = sorted(shares)[-2:]
    return 1 - first + second
