"""What an answer about a span would find there."""

import sqlite3
from collections import Counter
from typing import NamedTuple


class Contents(NamedTuple):
    """The labels and readings of a stretch of time."""

    labels: Counter[str]  # those that stand, by class
    withdrawn: int
    kept_from: float | None  # the time of the first round whose readings are kept


def contents(db: sqlite3.Connection, start: float, end: float) -> Contents:
    """Times are seconds since the epoch."""
    found = db.execute(
        "SELECT truth, count(*) FROM labels AS this CROSS JOIN rounds ON rounds.number = this.round "
        "WHERE rounds.wall BETWEEN ? AND ? AND this.number = (SELECT max(number) FROM labels WHERE round = this.round) "
        "GROUP BY truth",
        (start, end),
    )
    labels = Counter(dict(found))
    kept = db.execute(
        "SELECT wall FROM rounds WHERE wall BETWEEN ? AND ? AND number IN (SELECT id FROM held) "
        "AND confidence > 0 ORDER BY wall LIMIT 1",
        (start, end),
    ).fetchone()
    withdrawn = labels.pop(None, 0)
    return Contents(labels, withdrawn, kept and kept[0])
