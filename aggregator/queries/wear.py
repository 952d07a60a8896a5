"""A machine's distance from its baseline over time, at a cost that does not grow with the period."""

import sqlite3
from typing import NamedTuple

from aggregator.core.records import Round
from protocol.votes import Condition

from .stored import rounds

SAMPLES = 5  # rounds for each point; the machine may rest in most of them
JUDGED = ("well", "warning", "alarm")


class Point(NamedTuple):
    """How a machine ran about one time."""

    wall: float
    condition: Condition


def points(db: sqlite3.Connection, start: float, end: float, most: int) -> list[Point]:
    """Each is the median of a few rounds in which it ran. Where it never did, there is none."""
    step, found = (end - start) / most, []
    first = "WHERE wall >= ? AND wall < ? ORDER BY wall LIMIT 1"
    for begins in (start + at * step for at in range(most)):
        edges = [(begins + step * at / SAMPLES, begins + step * (at + 1) / SAMPLES) for at in range(SAMPLES)]
        sample = [point for each in edges for round in rounds(db, first, *each) if (point := _worst(round))]
        if sample:
            found.append(sorted(sample, key=lambda point: point.condition.distance)[len(sample) // 2])
    return found


def _worst(round: Round) -> Point | None:
    conditions = (vote.condition for vote in round.detail.votes.values())
    judged = [each for each in conditions if each and each.running and each.level in JUDGED]
    return Point(round.wall, max(judged, key=lambda each: each.distance)) if judged else None
