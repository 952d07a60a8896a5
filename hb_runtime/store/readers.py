"""Reading a database whose program holds its latest rounds in a batch.

A thread of that program, such as the page's, reads through the program's own connection, which costs the disk nothing.
Another program, such as `status`, asks for a commit: it sets the time of the file `.readers` beside the databases, and
waits until nobody has a shared lock on it. A gateway has that lock while it batches.
"""

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, cast
from weakref import WeakValueDictionary

from . import copies, state_files
from .database import Database, State
from .migrations import Migrations

LOOK_EVERY = 0.1  # seconds between a program's looks at the file
PATIENCE = 2.0  # seconds that a reader waits for a program that is stalled
WATCHED_FOR = 10.0  # seconds after another program has asked in which all is committed at once

_shared: WeakValueDictionary[Path, Database] = WeakValueDictionary()


def share(database: Database) -> None:
    _shared[database.path.absolute()] = database


@contextmanager
def reading(path: Path, migrations: Migrations) -> Iterator[sqlite3.Connection]:
    """For `execute` with `fetchone`, `fetchall` or a loop. Raises sqlite3.Error, or Failure for a newer format."""
    if (database := _shared.get(path.absolute())) and database.state is not State.CLOSED:
        yield cast(sqlite3.Connection, _SharedConnection(database, migrations))
        return
    ask_for_commits(path)
    with closing(copies.read_current(path, migrations)) as db:
        db.execute("BEGIN")
        yield db


class _Rows(list[Any]):
    def fetchone(self) -> Any:
        return self.pop(0) if self else None

    def fetchall(self) -> list[Any]:
        return list(self)


class _SharedConnection:
    def __init__(self, database: Database, migrations: Migrations) -> None:
        self._database, self._migrations = database, migrations

    def execute(self, sql: str, values: Any = ()) -> _Rows:
        try:
            return _Rows(self._database.peek(sql, values))
        except sqlite3.ProgrammingError:  # the task has stopped meanwhile
            with closing(copies.read_current(self._database.path, self._migrations)) as db:
                return _Rows(db.execute(sql, values))


class CommitRequests:
    """Tells a program when another begins or ceases to read the databases in a folder. Call `look` regularly."""

    def __init__(self, folder: Path, set_watched: Callable[[bool], None]) -> None:
        self._signal, self._set_watched = folder / ".readers", set_watched
        self._lock, self._watched = ExitStack(), True

    def look(self) -> None:
        try:
            if not self._signal.exists():
                self._signal.touch(0o600)
                os.utime(self._signal, (0, 0))
            watched = sys.platform == "win32" or _age(self._signal) < WATCHED_FOR
            if self._watched and not watched:
                self._lock.enter_context(state_files.locked(self._signal, shared=True))
        except OSError:
            watched = True
        if watched != self._watched:
            self._watched = watched
            self._set_watched(watched)
        if watched:
            self._lock.close()

    def close(self) -> None:
        self._lock.close()


def ask_for_commits(path: Path) -> None:
    signal = path.with_name(".readers")
    with suppress(OSError):
        if _age(signal) >= WATCHED_FOR:
            os.utime(signal)
        while _age(signal) < PATIENCE:
            with suppress(BlockingIOError), state_files.locked(signal, shared=False):
                return
            time.sleep(0.005)


def _age(signal: Path) -> float:
    return abs(time.time() - signal.stat().st_mtime)
