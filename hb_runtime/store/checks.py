"""Telling a sound database from a damaged one.

SQLite checks its own structure, and each index against its table. The rest is under checksums: packed data ends in
one, and a table whose last column is `checksum` has one of each row.
"""

import sqlite3
import zlib
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from . import plain, state_files
from .migrations import Migrations, format_of, migrate

SET_NAMED = "INSERT INTO named VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET data = excluded.data"
_PACKED = """
SELECT data FROM named UNION ALL SELECT data FROM held UNION ALL SELECT data FROM checkpoints
UNION ALL SELECT data FROM entries UNION ALL SELECT value FROM entries
"""
_SCHEMA = "SELECT type, name, tbl_name, sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite_stat%' ORDER BY name"
_WITH_CHECKSUMS = """
SELECT owner.name FROM sqlite_schema AS owner, pragma_table_info(owner.name) AS field
WHERE owner.type = 'table' AND field.name = 'checksum'
"""
_encode = msgspec.msgpack.encode


def checksum(values: Sequence[object]) -> int:
    """All numbers count as floats, and -0.0 as 0.0, because SQLite may give back another type than it was given."""
    return zlib.crc32(_encode([float(each) + 0.0 if isinstance(each, int | float) else each for each in values]))


def with_checksum(*values: object) -> tuple[object, ...]:
    return *values, checksum(values)


def verified(row: Sequence[Any]) -> Sequence[Any]:
    """The row without its checksum. Raises msgspec.DecodeError."""
    if checksum(row[:-1]) != row[-1]:
        raise msgspec.DecodeError("a checksum is wrong")
    return row[:-1]


def progress(db: sqlite3.Connection, schema: str = "main") -> int:
    """Rises with each precious write, so that of two copies the one with more labels can be told."""
    counted = db.execute(f"SELECT data FROM {schema}.named WHERE name = 'progress'").fetchone()
    entries = db.execute(f"SELECT max(position) FROM {schema}.entries").fetchone()[0]
    return int(plain.unpack(counted[0]) if counted else entries or 0)


def count_progress(db: sqlite3.Connection) -> int:
    try:
        db.execute(SET_NAMED, ("progress", plain.pack(count := progress(db) + 1)))
    except ValueError as error:
        raise sqlite3.DatabaseError(state_files.MALFORMED) from error
    return count


def is_sound(path: Path, migrations: Migrations) -> bool:
    """Raises sqlite3.Error if the file cannot be read for another reason than damage, and Failure if it is newer."""
    if path.stat().st_size == 0:  # SQLite would take it for a new one, and delete its log
        return False
    try:
        with closing(state_files.read(path)) as db:
            return not has_flipped_format(db, migrations) and passes(db, format_of(db, path, migrations), migrations)
    except (sqlite3.Error, UnicodeError, MemoryError) as error:  # SQLite quotes damaged text, and trusts damaged sizes
        if state_files.is_outside_fault(error):
            raise
        return False


def passes(db: sqlite3.Connection, version: int, migrations: Migrations) -> bool:
    """Whether an open database is a sound one of that format. Damage may also raise sqlite3.Error."""
    if version <= 0 or not _has_schema(db, migrations[:version]):
        return False
    if version < len(migrations):  # it may lack checksums, and text that is no longer UTF-8 would stop its migration
        for (table,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            deque(db.execute(f'SELECT * FROM "{table}"'), maxlen=0)
    return has_sound_content(db)


def has_sound_content(db: sqlite3.Connection) -> bool:
    """What can be told without knowing the format. Damage may also raise sqlite3.Error."""
    if not state_files.has_sound_structure(db):
        return False
    for (table,) in db.execute(_WITH_CHECKSUMS).fetchall():
        if any(checksum(row[:-1]) != row[-1] for row in db.execute(f"SELECT * FROM main.{table}")):
            return False
    return all(plain.is_intact(data) for (data,) in db.execute(_PACKED))


def has_flipped_format(db: sqlite3.Connection, migrations: Migrations) -> bool:
    """Whether a format that is far too new is one bit away from the format whose tables the file has."""
    version, known = db.execute("PRAGMA user_version").fetchone()[0], len(migrations)
    near = (each for each in range(1, known + 1) if (each ^ version).bit_count() == 1)
    return version > known + 1 and any(_has_schema(db, migrations[:each]) for each in near)


def _has_schema(db: sqlite3.Connection, migrations: Migrations) -> bool:
    """An index or a view that somebody has added does no harm."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as fresh:
        migrate(fresh, migrations)
        return set(fresh.execute(_SCHEMA)) <= set(db.execute(_SCHEMA))
