"""One program's SQLite database.

Writes gather in an open transaction until `flush`, and a failing disk only loses them. What must not be lost goes
inside `durably`, which returns once it is on the disk and raises OSError otherwise.
"""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from ..errors import Failure
from . import state_files

log = logging.getLogger(__name__)

BATCH = 256  # writes that are run together, while the processor still has SQLite in its cache


class Medium(Protocol):
    """Opens and looks after the place where a database is kept: a file, or a simulated disk."""

    path: Path
    scratch: bool

    def open(self) -> sqlite3.Connection:
        """Raises OSError or sqlite3.Error if it cannot be written, and may then be tried again."""

    def open_for_reading(self) -> sqlite3.Connection:
        """The most that a disk which cannot be written still gives, at worst nothing."""

    def recover(self) -> None: ...
    def show_fault(self, faulty: bool) -> None: ...
    def synced(self, precious: bool) -> None: ...
    def close(self, *, healthy: bool) -> None: ...


class Database:
    """Reads and writes SQLite in batches or durably, and keeps going while the disk is full or read-only."""

    def __init__(self, medium: Medium) -> None:
        self._medium, self.path = medium, medium.path
        self.fault = ""  # why the last write failed, until a durable one succeeds
        self._in_durably = self._damaged = False
        self._waiting: list[tuple[str, tuple[object, ...]]] = []
        self._open()
        self.from_copy: bool = self.rows("PRAGMA application_id")[0][0] == state_files.COPY_MARK

    def rows(self, sql: str, *values: object) -> list[Any]:
        self._run_waiting()
        try:
            return self._db.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._fail(error) from error

    def write(self, sql: str, *values: object) -> None:
        self._waiting.append((sql, values))
        if self._in_durably or len(self._waiting) >= BATCH:
            self._run_waiting()

    def flush(self) -> None:
        """Commit without waiting for the disk: other programs see it, and only a power cut loses it."""
        self._run_waiting()
        try:
            self._db.commit()
        except sqlite3.Error as error:
            self._fail(error)

    @contextmanager
    def durably(self, *, precious: bool = False) -> Iterator[None]:
        """All of the writes inside, or none. A `precious` write is soon followed by a good copy."""
        self.flush()
        self._reopen()
        self._in_durably = True
        try:
            self._sync("FULL")
            yield
            wrote = self._db.in_transaction
            self._db.commit()
        except sqlite3.Error as error:
            raise self._fail(error) from error
        finally:
            self._in_durably = False
            with suppress(sqlite3.Error):
                self._db.rollback()
                self._sync("NORMAL")
        if wrote:
            if self.fault:
                self.fault = ""
                self._medium.show_fault(False)
                log.warning("%s can be written again", self.path)
            self._medium.synced(precious)

    def adopt(self) -> None:
        """Inside `durably`: what was a copy is the original from now on."""
        if self.from_copy:
            self.write("PRAGMA application_id = 0")

    def damaged(self, error: Exception) -> Failure:
        """Raise the result. The file is set aside as the program ends."""
        self._damaged = True
        return Failure(f"{self.path} is damaged ({error}); start again to go on from its last good copy")

    def close(self) -> None:
        try:
            if not self._damaged:
                self.flush()
        finally:
            self._db.close()
            if self._damaged:
                with suppress(OSError, sqlite3.Error):
                    self._medium.recover()
            self._medium.close(healthy=not (self.fault or self._damaged))

    def _run_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting and not self._in_durably:
            self._reopen()
        try:
            if waiting and not self._db.in_transaction:
                self._db.execute("BEGIN")
            for sql, values in waiting:
                self._db.execute(sql, values)
        except sqlite3.Error as error:
            failure = self._fail(error)
            if self._in_durably:
                raise failure from error

    def _open(self) -> None:
        try:
            self._db, self._read_only = self._medium.open(), False
            self._sync("NORMAL")
        except (OSError, sqlite3.Error) as error:
            self._db, self._read_only = self._medium.open_for_reading(), True
            self._fail(error)

    def _reopen(self) -> None:
        """A connection that was made on a disk which could not be written stays that way."""
        if self._read_only:
            self._db.close()
            self._open()

    def _sync(self, level: str) -> None:
        if not self._medium.scratch:
            self._db.execute(f"PRAGMA synchronous = {level}")

    def _fail(self, error: Exception) -> OSError:
        if state_files.is_damage(error):
            raise self.damaged(error) from error
        self._read_only |= state_files.code_of(error) == sqlite3.SQLITE_READONLY
        with suppress(sqlite3.Error):
            self._db.rollback()
        if not self.fault:
            self.fault = f"{self.path.name} cannot be written ({error}); is the disk full or read-only?"
            self._medium.show_fault(True)
            log.error("%s: %s Nothing new is stored until that is mended", self.path.parent, self.fault)
        return OSError(self.fault)
