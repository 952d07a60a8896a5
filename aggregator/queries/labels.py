"""The labels as they stand, each with the round that it is about."""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from aggregator.core.records import Round
from aggregator.store import round_from

RECENT = 200  # labels that speak for how a task does today; ten days at twenty a day
LAST = 2**63 - 1  # SQLite's largest integer


class Labelled(NamedTuple):
    """A label that stands, with its round."""

    number: int
    truth: str | None  # None once it is withdrawn
    spot_check: bool
    round: Round


def latest(db: sqlite3.Connection, most: int, before: int = LAST) -> list[Labelled]:
    """Each round's last label, the newest first. A correction keeps the place and number of the round's first."""
    found = db.execute(
        "SELECT first.number, last.truth, last.spot_check, rounds.* FROM labels AS first "
        "JOIN labels AS last ON last.number = (SELECT max(number) FROM labels WHERE round = first.round) "
        "JOIN rounds ON rounds.number = first.round "
        "WHERE first.replaces IS NULL AND first.number < ? ORDER BY first.number DESC LIMIT ?",
        (before, most),
    )
    return [Labelled(number, truth, bool(spot_check), round_from(row)) for number, truth, spot_check, *row in found]


def recent(db: sqlite3.Connection) -> list[Labelled]:
    return [label for label in latest(db, RECENT) if label.truth is not None]


def truth_of(db: sqlite3.Connection, round: int) -> str | None:
    found = db.execute("SELECT truth FROM standing_labels WHERE round = ?", (round,)).fetchone()
    return found[0] if found else None


def confusion(labels: Iterable[Labelled]) -> Counter[tuple[str | None, str | None]]:
    """Counts by label and decision."""
    return Counter((label.truth, label.round.decision) for label in labels)


def can_teach(db: sqlite3.Connection, round: int) -> bool:
    """Whether an answer about this round would be taken: its readings are still kept, or it has a label."""
    kept = "SELECT 1 FROM held WHERE id = ?1 AND until >= (SELECT at FROM rounds ORDER BY number DESC LIMIT 1)"
    return bool(db.execute(f"{kept} UNION SELECT 1 FROM labels WHERE round = ?1", (round,)).fetchone())
