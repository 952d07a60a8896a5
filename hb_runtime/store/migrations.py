"""Bringing a database from an older format to the current one."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..errors import Failure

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


def _statements(script: str) -> Iterator[str]:
    statement = ""
    for part in script.split(";"):
        statement += f"{part};"
        if sqlite3.complete_statement(statement):  # not at a semicolon inside a string or a trigger
            yield statement
            statement = ""
    yield statement
