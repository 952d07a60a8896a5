"""Geometry for the SVG charts. Places are percentages, so that a chart fits any width and its text keeps its size."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aggregator.queries.timeline import Shares

LEVELS = 8  # of height in a row; the rarest class of a slice gets at least one


class Block(NamedTuple):
    """One rectangle of a chart."""

    x: float
    width: float
    y: float
    height: float
    name: str | None


def blocks(row: Sequence[Shares], reach: int = 0) -> Iterator[Block]:
    """A row of slices, each a stack of its classes. A slice stands for up to `reach` empty ones that follow it."""
    stacks: list[tuple[tuple[str | None, int], ...]] = []
    since = 0
    for shares in row:
        since = 0 if shares else since + 1
        stacks.append(stacks[-1] if stacks and 0 < since <= reach else _stack(shares))
    x = 0.0
    for stack, run in itertools.groupby(stacks):
        width, y, total = 100 * len(list(run)) / len(row), 0.0, sum(level for _, level in stack)
        for name, level in stack:
            yield Block(round(x, 3), round(width, 3), round(y, 1), round(100 * level / total, 1), name)
            y += 100 * level / total
        x += width


def _stack(shares: Shares) -> tuple[tuple[str | None, int], ...]:
    total = shares.total()
    return tuple((name, max(1, round(LEVELS * shares[name] / total))) for name in sorted(shares, key=str))
