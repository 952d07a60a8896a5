"""The history of a machine's alarm."""

import sqlite3

from aggregator.core.records import AlarmStep


def history(db: sqlite3.Connection, most: int) -> list[AlarmStep]:
    """The newest first."""
    return [AlarmStep(*row) for row in db.execute("SELECT * FROM alarm_steps ORDER BY rowid DESC LIMIT ?", (most,))]
