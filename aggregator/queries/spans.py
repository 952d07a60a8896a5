"""What an answer about a span would change."""

import sqlite3
from collections import Counter


def would_replace(db: sqlite3.Connection, start: float, end: float, truth: str | None) -> Counter[str]:
    """The labels, by class, that a span of `truth` would correct, or with None withdraw. Times are Unix times."""
    found = db.execute(
        "SELECT truth, count(*) FROM rounds JOIN standing_labels AS label ON label.round = rounds.number "
        "WHERE rounds.wall BETWEEN ? AND ? AND truth IS NOT ? GROUP BY truth",
        (start, end, truth),
    )
    return Counter(dict(found))
