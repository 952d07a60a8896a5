"""Decisions, labels and votes over time, in slices, at a cost that does not grow with the span."""

import sqlite3
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from aggregator.core.records import Round

from .stored import rounds

SLICES = 120  # about one for every three pixels of a phone
DECISIONS = 400  # rounds of a slice whose decisions are counted; a month of one a minute has 360
VOTES = 40  # votes of a slice that are counted; these have to be unpacked
FEWEST_ROUNDS = 4  # of a slice whose votes are counted, in a task with many agents
MOST_VOTES = 200  # of a slice, in a task with very many

# A scattered sample of a given share: a fixed stride could fall into step with thinning, or with a machine's cycle.
_DRAWN = "number % 65536 * 40503 % 65536 < 65536 * ?"
_BETWEEN = "WHERE wall >= ? AND wall < ?"

Shares = Counter[str | None]
"""Rounds by class; None for those without one."""


@dataclass
class Slice:
    """Sums up one stretch of a timeline."""

    decisions: Shares = field(default_factory=Counter)
    votes: defaultdict[str, Shares] = field(default_factory=lambda: defaultdict(Counter))
    label: tuple[int, str, str | None] | None = None  # the round, its label and its decision; a mistake comes first


def slices(db: sqlite3.Connection, start: float, step: float, agents: int) -> list[Slice]:
    voting = max(VOTES // (agents or 1), min(FEWEST_ROUNDS, MOST_VOTES // (agents or 1)), 1)
    return [_slice(db, start + at * step, start + (at + 1) * step, voting) for at in range(SLICES)]


def extent(db: sqlite3.Connection) -> tuple[float, float] | None:
    """The times of the first and the last round."""
    first, last = (db.execute(f"SELECT {end}(wall) FROM rounds").fetchone()[0] for end in ("min", "max"))
    return None if first is None else (first, last)


def round_near(db: sqlite3.Connection, wall: float) -> Round | None:
    sides = [
        *rounds(db, "WHERE wall <= ? ORDER BY wall DESC LIMIT 1", wall),
        *rounds(db, "WHERE wall > ? ORDER BY wall LIMIT 1", wall),
    ]
    return min(sides, key=lambda round: abs(round.wall - wall), default=None)


def kept_near(db: sqlite3.Connection, wall: float) -> Round | None:
    """The nearest round within a minute whose readings are kept."""
    kept = "WHERE wall BETWEEN ?1 - 60 AND ?1 + 60 AND number IN (SELECT id FROM held)"
    return next(rounds(db, f"{kept} ORDER BY abs(wall - ?1) LIMIT 1", wall), None)


def kept_between(db: sqlite3.Connection, start: float, end: float, most: int) -> dict[int, float]:
    """The times of rounds whose readings are kept, by number: the first in each of `most` slices."""
    first = f"SELECT number, wall FROM rounds {_BETWEEN} AND number IN (SELECT id FROM held) ORDER BY wall LIMIT 1"
    edges = pairwise(start + (end - start) * at / most for at in range(most + 1))
    return dict(row for each in edges for row in db.execute(first, each))


def neighbours(db: sqlite3.Connection, number: int) -> tuple[int | None, int | None]:
    """The stored rounds before and after this one."""
    before = db.execute("SELECT max(number) FROM rounds WHERE number < ?", (number,)).fetchone()[0]
    return before, db.execute("SELECT min(number) FROM rounds WHERE number > ?", (number,)).fetchone()[0]


def stretch_around(db: sqlite3.Connection, round: Round, start: float, end: float) -> tuple[float, float]:
    """The times of the first and last round of the unbroken run of this one's decision, between `start` and `end`."""
    other = "SELECT wall FROM rounds WHERE wall BETWEEN ? AND ? AND decision IS NOT ? ORDER BY wall {} LIMIT 1"
    [before] = db.execute(other.format("DESC"), (start, round.wall, round.decision)).fetchone() or [start]
    [after] = db.execute(other.format("ASC"), (round.wall, end, round.decision)).fetchone() or [end]
    first, last = db.execute(
        "SELECT min(wall), max(wall) FROM rounds WHERE wall > ? AND wall < ?", (before, after)
    ).fetchone()
    return first or round.wall, last or round.wall


def _slice(db: sqlite3.Connection, start: float, end: float, voting: int) -> Slice:
    piece, total = Slice(), db.execute(f"SELECT count(*) FROM rounds {_BETWEEN}", (start, end)).fetchone()[0]
    if not total:
        return piece
    first, last = sorted(  # the clock may have been set back
        db.execute(f"SELECT number FROM rounds {_BETWEEN} ORDER BY wall {order} LIMIT 1", (start, end)).fetchone()[0]
        for order in ("ASC", "DESC")
    )
    picks = []
    for decision, count, picked in db.execute(
        f"SELECT decision, count(*), group_concat(CASE WHEN {_DRAWN} THEN number END) "
        f"FROM rounds {_BETWEEN} AND {_DRAWN} GROUP BY decision",
        (voting / total, start, end, DECISIONS / total),
    ):
        piece.decisions[decision] = count
        picks += [picked] if picked else []
    for round in rounds(db, f"WHERE number IN ({','.join(picks) or last})"):
        for agent, cast in round.detail.votes.items():
            voted = round.detail.classes[cast.probs.index(max(cast.probs))]
            piece.votes[agent][None if round.detail.code == "untaught" else voted] += 1
        for agent in round.detail.abstained:
            piece.votes[agent][None] += 1
    piece.label = db.execute(
        "SELECT * FROM (SELECT round, truth, decision FROM standing_labels JOIN rounds ON rounds.number = round "
        "WHERE round BETWEEN ? AND ? AND +rounds.wall BETWEEN ? AND ? LIMIT ?) ORDER BY truth IS decision LIMIT 1",
        (first, last, start, end, VOTES),
    ).fetchone()
    return piece
