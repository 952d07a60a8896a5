"""Tables that both programs keep: named values, items held for a while, and a log of entries with checkpoints."""

import logging
import random
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from . import copies, state_files
from .checks import SET_NAMED
from .database import Database
from .plain import pack, unpack

log = logging.getLogger(__name__)

TABLES = """
CREATE TABLE named (name TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE held (id INTEGER PRIMARY KEY, until REAL NOT NULL, data BLOB NOT NULL);
CREATE INDEX held_until ON held (until);
CREATE TABLE entries (position INTEGER PRIMARY KEY, id INTEGER UNIQUE, data BLOB NOT NULL, value BLOB NOT NULL);
CREATE TABLE checkpoints (position INTEGER PRIMARY KEY, kind TEXT NOT NULL, data BLOB NOT NULL);
"""
# So that SQLite's comparison of a table with its indexes notices damage to these columns.
INDEX_CHECKPOINTS = "CREATE INDEX checkpoints_kind ON checkpoints (kind);"
TO_FORMAT_3 = (
    "DELETE FROM named WHERE name = 'commit';",  # format 2's mark for its redo log
    "ALTER TABLE held ADD COLUMN passing INTEGER NOT NULL DEFAULT 0;",
)


class Journal:
    """Stores plain data in a database: named values, items that expire, and a log with checkpoints."""

    def __init__(self, database: Database) -> None:
        self.db = database
        self.fill: Callable[[], None] = lambda: None  # gives an empty journal what it starts from

    def durably(self, *, precious: bool = False) -> AbstractContextManager[None]:
        return self.db.durably(precious=precious)

    def sync(self) -> None:
        self.db.sync()

    def forget(self) -> None:
        self.sync()
        path, backup = self.db.path, state_files.unused(self.db.path, ".backup")
        try:
            copies.checked_copy(path, backup, None)
        except state_files.Damaged as error:
            raise self.db.damaged(error) from error
        except OSError as error:
            log.error("the task was reset, and this agent cannot follow before it has made a backup: %s", error)
            raise
        with self.durably(precious=True):
            for rows in ("held", "entries", "checkpoints", "named WHERE name != 'progress'"):
                self.db.write(f"DELETE FROM {rows}")
        log.warning("the task was reset, so %s starts afresh. What it held is in %s", path, backup.name)
        self.fill()

    def get(self, name: str) -> Any:
        return self._value("SELECT data FROM named WHERE name = ?", name)

    def put(self, name: str, data: Any) -> None:
        self.db.write(SET_NAMED, name, pack(data))

    def hold(self, id: int, until: float, data: Any, *, passing: bool = False) -> None:
        self.db.write("REPLACE INTO held VALUES (?, ?, ?, ?)", id, until, pack(data), passing)

    def hold_longer(self, id: int, until: float) -> None:
        self.db.write("UPDATE held SET until = max(until, ?), passing = 0 WHERE id = ?", until, id)

    def replace_held(self, id: int, data: Any) -> None:
        self.db.write("UPDATE held SET data = ?, passing = 0 WHERE id = ?", pack(data), id)

    def held(self, id: int, now: float = 0.0) -> Any:
        return self._value("SELECT data FROM held WHERE id = ? AND until >= ?", id, now)

    def some_held(self, count: int) -> list[Any]:
        """Up to `count` items from all over the range of ids."""
        [(first, last)] = self.db.rows("SELECT (SELECT min(id) FROM held), (SELECT max(id) FROM held)") or [(0, 0)]
        ids = random.Random(0).sample(range(first, last + 1), min(count, last + 1 - first)) if first else []
        found = dict(row for id in ids for row in self.db.rows("SELECT id, data FROM held WHERE id >= ? LIMIT 1", id))
        return [self._unpack(data) for data in found.values()]

    def latest_entries(self, count: int) -> list[Any]:
        found = self.db.rows("SELECT data FROM entries ORDER BY position DESC LIMIT ?", count)
        return [self._unpack(data) for (data,) in found]

    def release(self, before: float) -> None:
        self.db.write("DELETE FROM held WHERE until < ?", before)

    def append(self, id: int | None, data: Any, value: Any) -> None:
        self.db.write("INSERT INTO entries VALUES (NULL, ?, ?, ?)", id, pack(data), pack(value))

    def amend(self, position: int, value: Any, *, spacing: int) -> None:
        """Change an entry. Of the checkpoints, the earlier ones at multiples of `spacing` stay."""
        self.db.write("UPDATE entries SET value = ? WHERE position = ?", pack(value), position)
        self.db.write("DELETE FROM checkpoints WHERE position >= ? OR position % ?", position, spacing)

    def entry(self, id: int) -> tuple[int, Any, Any] | None:
        return next(iter(self._entries("id = ?", id)), None)

    def entries_after(self, position: int, limit: int) -> list[tuple[int, Any, Any]]:
        return self._entries("position > ?", position, limit)

    def last_position(self) -> int:
        return self.db.rows("SELECT max(position) FROM entries")[0][0] or 0

    def checkpoint(self, kind: str) -> tuple[int, Any]:
        found = self.db.rows("SELECT position, data FROM checkpoints WHERE kind = ? ORDER BY 1 DESC LIMIT 1", kind)
        return (found[0][0], self._unpack(found[0][1])) if found else (0, None)

    def base_checkpoint(self) -> tuple[int, str, Any] | None:
        """The checkpoint just before the oldest entry, with its position and kind."""
        found = self.db.rows("SELECT * FROM checkpoints WHERE position = (SELECT min(position) - 1 FROM entries)")
        return (found[0][0], found[0][1], self._unpack(found[0][2])) if found else None

    def checkpoint_position(self, kind: str) -> int:
        return self.db.rows("SELECT max(position) FROM checkpoints WHERE kind = ?", kind)[0][0] or 0

    def put_checkpoint(self, position: int, kind: str, data: Any, *, spacing: int, oldest: int) -> None:
        """Earlier checkpoints stay at multiples of `spacing` back to `oldest`. So does one from before all entries."""
        is_old = "position < ? AND position >= (SELECT min(position) FROM entries)"
        self.db.write(f"DELETE FROM checkpoints WHERE position % ? OR ({is_old}) OR kind != ?", spacing, oldest, kind)
        self.db.write("REPLACE INTO checkpoints VALUES (?, ?, ?)", position, kind, pack(data))

    def _entries(self, condition: str, argument: int, limit: int = 1) -> list[tuple[int, Any, Any]]:
        sql = f"SELECT position, data, value FROM entries WHERE {condition} ORDER BY 1 LIMIT ?"
        found = self.db.rows(sql, argument, limit)
        return [(position, self._unpack(data), self._unpack(value)) for position, data, value in found]

    def _value(self, sql: str, *values: object) -> Any:
        found = self.db.rows(sql, *values)
        return self._unpack(found[0][0]) if found else None

    def _unpack(self, data: bytes) -> Any:
        try:
            return unpack(data)
        except ValueError as error:
            raise self.db.damaged(error) from error
