"""Copies of a database that may be in use: a backup, and a good copy that is brought up to date in place."""

import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from ..errors import Failure
from . import checks, state_files
from .migrations import Migrations, format_of, migrate, replay_redo_log
from .state_files import beside, connect


def read_current(path: Path | None, migrations: Migrations) -> sqlite3.Connection:
    """For reading only. An older format is migrated in a temporary copy, and a missing file reads as an empty one."""
    current = sqlite3.connect("", isolation_level=None, check_same_thread=False)
    with ExitStack() as opened:
        opened.enter_context(closing(current))
        if path and path.exists():
            stored = state_files.read(path)
            with ExitStack() as old:
                version = format_of(old.enter_context(closing(stored)), path, migrations)
                if version == len(migrations):
                    old.pop_all()
                    return stored
                if not version:
                    raise sqlite3.DatabaseError(state_files.MALFORMED)
                stored.backup(current)
            replay_redo_log(current, path)
        migrate(current, migrations)
        current.execute("PRAGMA query_only = ON")
        opened.pop_all()
    return current


def checked_copy(path: Path, target: Path, migrations: Migrations | None) -> None:
    """Raises OSError, which is `state_files.Damaged` if the database is. Without migrations, any schema passes."""

    def finish(made: Path) -> bool:
        with closing(connect(made)) as db:
            replay_redo_log(db, path)
            if migrations is None:
                return checks.has_sound_content(db)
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
        for suffix in ("", "-wal", "-shm", "-redo", ".confirmed", ".good", ".good-journal"):
            beside(path, suffix).unlink(missing_ok=True)
        return backup


def renew(path: Path, good: Path, migrations: Migrations) -> None:
    """Make `good` a checked copy of `path`, writing as little as possible. Raises as `checked_copy` does."""
    with suppress(sqlite3.Error, ValueError, MemoryError):
        if _update(path, good, migrations):
            return
    roll_back(good)
    checked_copy(path, good, migrations)
    beside(good, "-journal").unlink(missing_ok=True)


def progress_of(path: Path, migrations: Migrations) -> int:
    """-1 if it is missing or damaged."""
    roll_back(path)
    if not (path.exists() and checks.is_sound(path, migrations)):
        return -1
    with closing(state_files.read(path)) as db:
        return checks.progress(db)


def roll_back(path: Path) -> None:
    """Undo an update or a migration that a crash has cut short, which a reader cannot do."""
    if beside(path, "-journal").exists():
        with suppress(sqlite3.Error, UnicodeError), closing(connect(path)) as db:
            db.execute("PRAGMA schema_version")


def _update(path: Path, good: Path, migrations: Migrations) -> bool:
    """Write only the rows that differ, in one transaction that is committed only if the result is sound.

    The backup API would write the whole file, some megabytes, after each label. A view `passing_TABLE` lists the
    rows of that table which are not worth adding: timed rounds that nobody was asked about.
    """
    with closing(connect(good)) as db:
        db.execute("ATTACH ? AS live", (state_files.uri(path, "mode=ro"),))
        db.executescript("PRAGMA fullfsync = ON; PRAGMA secure_delete = OFF; PRAGMA live.cache_size = -64; BEGIN")
        if checks.progress(db, "live") < checks.progress(db):
            raise state_files.Damaged(f"{path} holds less than its good copy")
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
            if db.execute("SELECT 1 FROM live.sqlite_schema WHERE name = ?", (f"passing_{table}",)).fetchall():
                lacking += f' AND rowid NOT IN live."passing_{table}"'
            db.execute(f"INSERT INTO {old} ({columns}) {lacking}")
        if checks.passes(db, len(migrations), migrations):
            db.commit()
            return True
        return False
