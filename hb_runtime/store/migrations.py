"""Bringing a database from an older format to the current one."""

import logging
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from ..errors import Failure
from .state_files import beside

log = logging.getLogger(__name__)

Migrations = Sequence[str | Callable[[sqlite3.Connection], object]]
"""SQL scripts, or functions of the connection. The nth turns format n - 1 into n, so a released one never changes."""


def format_of(db: sqlite3.Connection, path: Path, migrations: Migrations) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(migrations):
        raise Failure(
            f"{path} has format {version}, and this release knows up to {len(migrations)}; "
            "it was left untouched. Upgrade, or restore a backup"
        )
    return version


def migrate(db: sqlite3.Connection, migrations: Migrations) -> None:
    """Run the steps that are due in one transaction. A step that tries to commit, as `executescript` does, fails."""
    done = db.execute("PRAGMA user_version").fetchone()[0]
    with db:
        db.execute("BEGIN")
        db.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_TRANSACTION else 0)
        try:
            for step in migrations[done:]:
                if isinstance(step, str):
                    for statement in _statements(step):
                        db.execute(statement)
                else:
                    step(db)
        finally:
            db.set_authorizer(None)
        db.execute(f"PRAGMA user_version = {len(migrations)}")


def replay_redo_log(db: sqlite3.Connection, path: Path) -> None:
    """Format 2 kept its latest statements beside the file at `path`, each batch with the mark of the last commit."""
    redo = beside(path, "-redo")
    mark = redo.exists() and db.execute("SELECT data FROM named WHERE name = 'commit'").fetchone()
    if not mark:
        return
    rest = memoryview(redo.read_bytes())
    with db:
        db.execute("BEGIN")
        while rest:
            end = 4 + int.from_bytes(rest[:4])
            try:
                follows, batch = msgspec.msgpack.decode(zlib.decompress(rest[4:end]))
            except zlib.error:
                log.warning("%s ends in %s bytes that are torn or damaged; their rounds are lost", redo, len(rest))
                break
            for sql, values in batch if follows == mark[0] else ():
                db.execute(sql, values)
            rest = rest[end:]
        db.execute("DELETE FROM named WHERE name = 'commit'")


def _statements(script: str) -> Iterator[str]:
    statement = ""
    for part in script.split(";"):
        statement += f"{part};"
        if sqlite3.complete_statement(statement):  # not at a semicolon inside a string or a trigger
            yield statement
            statement = ""
    yield statement
