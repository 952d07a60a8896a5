"""Copies of a database that may be in use: a backup, and a good copy that is brought up to date in place."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from ..errors import Failure
from . import checks, redo, state_files
from .migrations import Migrations
from .state_files import beside, connect


def checked_copy(path: Path, target: Path, migrations: Migrations) -> None:
    """With what the redo log holds. Raises OSError, which is `state_files.Damaged` if the database is."""
    log = redo.read(path)  # first: if a commit comes between the two, the copy has all that the log had

    def finish(made: Path) -> bool:
        with closing(connect(made)) as db:
            redo.catch_up(db, log)
        return checks.is_sound(made, migrations)

    state_files.copy(path, target, finish)


def retire(path: Path, migrations: Migrations) -> Path:
    """Take a database out of use. Returns the backup that it has become."""
    if not path.exists():
        raise Failure(f"{path} does not exist, so there is nothing to forget")
    with closing(state_files.lock(path)):
        backup = state_files.unused(path, ".backup")
        try:
            checked_copy(path, backup, migrations)
        except (OSError, Failure):
            state_files.move(path, backup)  # too damaged or too new to copy, so it is kept as it is
        for suffix in ("", "-wal", "-shm", "-redo", ".good", ".good-journal"):
            beside(path, suffix).unlink(missing_ok=True)
        return backup


def renew(path: Path, good: Path, migrations: Migrations) -> None:
    """Make `good` a checked copy of `path`, writing as little as possible. Raises as `checked_copy` does."""
    with suppress(sqlite3.Error, UnicodeError, MemoryError):
        if _update(path, good, migrations):
            return
    roll_back(good)
    checked_copy(path, good, migrations)
    beside(good, "-journal").unlink(missing_ok=True)


def roll_back(good: Path) -> None:
    """Undo an update that a crash has cut short, which a reader cannot do."""
    if beside(good, "-journal").exists():
        with suppress(sqlite3.Error, UnicodeError), closing(connect(good)) as db:
            db.execute("PRAGMA schema_version")


def _update(path: Path, good: Path, migrations: Migrations) -> bool:
    """Write only the rows that differ, in one transaction that is committed only if the result is sound."""
    with closing(connect(good)) as db:
        db.execute("ATTACH ? AS live", (state_files.uri(path, "mode=ro"),))
        db.executescript("PRAGMA fullfsync = ON; PRAGMA secure_delete = OFF; PRAGMA live.cache_size = -64; BEGIN")
        if db.execute("PRAGMA user_version").fetchone()[0] != len(migrations):
            return False
        changed = db.execute("SELECT sql FROM main.sqlite_schema EXCEPT SELECT sql FROM live.sqlite_schema").fetchall()
        if changed or not state_files.has_sound_structure(db, "live"):  # misread rows would pass for sound in the copy
            return False
        for (table,) in db.execute("SELECT name FROM live.sqlite_schema WHERE type = 'table'").fetchall():
            names = ["rowid", *(f'"{each[1]}"' for each in db.execute(f'PRAGMA live.table_info("{table}")'))]
            columns, same = ", ".join(names), " AND ".join(f"old.{name} IS new.{name}" for name in names)
            old, new = f'main."{table}"', f'live."{table}"'
            db.execute(f"DELETE FROM {old} AS old WHERE NOT EXISTS (SELECT 1 FROM {new} AS new WHERE {same})")
            lacking = f"SELECT {columns} FROM {new} WHERE rowid NOT IN (SELECT rowid FROM {old})"
            db.execute(f"INSERT INTO {old} ({columns}) {lacking}")
        if checks.passes(db, len(migrations), migrations):
            db.commit()
            return True
        return False
