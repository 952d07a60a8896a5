"""The history of a machine's alarm."""

import sqlite3

from aggregator.core.records import AlarmStep

from .labels import truth_of


def history(db: sqlite3.Connection, most: int) -> list[AlarmStep]:
    """The newest first."""
    return [AlarmStep(*row) for row in db.execute("SELECT * FROM alarm_steps ORDER BY rowid DESC LIMIT ?", (most,))]


def undoable(db: sqlite3.Connection, steps: list[AlarmStep], normal: str | None) -> list[AlarmStep]:
    """Those of a history whose label still moves the baseline."""
    undone = {step.round for step in steps if step.event == "undone"}
    return [step for step in steps if step.round and step.round not in undone and truth_of(db, step.round) == normal]
