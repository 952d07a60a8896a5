"""One program's SQLite database.

Writes gather in an open transaction until `flush`, and a failing disk only loses them. What must not be lost goes
inside `durably`, which returns once it is on the disk and raises OSError otherwise.

Routine writes need not be committed: they can go to the redo log, and the transaction stays open. That is
allowed only on top of a commit that has reached the disk, or a power cut could take away what the log follows.
"""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from ..errors import Failure
from . import redo, state_files
from .redo import RedoLog, Statement

log = logging.getLogger(__name__)

BATCH = 256  # writes that are run together, while the processor still has SQLite in its cache
MOST_UNLOGGED = 2000  # writes that may wait for the redo log; a busier program commits instead


class Medium(Protocol):
    """Opens and looks after the place where a database is kept: a file, or a simulated disk."""

    path: Path
    scratch: bool

    @property
    def redo(self) -> RedoLog | None: ...

    def open(self) -> sqlite3.Connection:
        """Raises OSError or sqlite3.Error if it cannot be written, and may then be tried again."""

    def open_for_reading(self) -> sqlite3.Connection:
        """The most that a disk which cannot be written still gives, at worst nothing."""

    def synced(self, precious: bool) -> None:
        """Raises `state_files.Damaged` if the file has turned out to be."""

    def recover(self) -> None: ...
    def show_fault(self, faulty: bool) -> None: ...
    def close(self, *, healthy: bool) -> None: ...


class Database:
    """Reads and writes SQLite in batches or durably, and keeps going while the disk is full or read-only."""

    def __init__(self, medium: Medium) -> None:
        self._medium, self.path = medium, medium.path
        self.fault = ""  # why the last write failed, until a durable one succeeds
        self._in_durably = self._damaged = False
        self._waiting: list[Statement] = []
        self._mark = b""  # of the last commit, if the redo log may follow it
        self._unlogged: list[Statement] = []  # have been run since, and are not yet in the redo log
        self._logged = False  # whether the redo log has records that are not committed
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

    def flush(self, *, routine: bool = False) -> None:
        """Commit without waiting for the disk: other programs see it, and only a power cut loses it.

        What is `routine` outlasts a kill too, but other programs may not see it until a later commit.
        """
        self._run_waiting()
        if not (routine and self._log(sync=False)):
            try:
                self._commit(synced=False)
            except sqlite3.Error as error:
                self._fail(error)

    @contextmanager
    def durably(self, *, precious: bool = False, routine: bool = False) -> Iterator[None]:
        """All of the writes inside, or none. A `precious` write is soon followed by a good copy."""
        self.flush(routine=routine)
        routine = routine and bool(self._mark)
        self._reopen()
        self._in_durably = True
        try:
            if not routine:
                self._sync("FULL")
            yield
            wrote = self._db.in_transaction
            if not routine:
                self._commit(synced=True)
            elif not self._log(sync=True):
                self._commit(synced=False)  # the level of syncing cannot change inside a transaction
                self._sync_all()
        except sqlite3.Error as error:
            raise self._fail(error) from error
        except BaseException:
            self._roll_back()
            raise
        finally:
            self._in_durably = False
            if not self._db.in_transaction:
                with suppress(sqlite3.Error):
                    self._sync("NORMAL")
        if wrote:
            if self.fault:
                self.fault = ""
                self._medium.show_fault(False)
                log.warning("%s can be written again", self.path)
            try:
                self._medium.synced(precious)
            except state_files.Damaged as error:
                raise self.damaged("it failed the check for a good copy") from error

    def adopt(self) -> None:
        """Inside `durably`: what was a copy is the original from now on."""
        if self.from_copy:
            self.write("PRAGMA application_id = 0")

    def damaged(self, error: Exception | str) -> Failure:
        """Raise the result. The file is set aside as the program ends."""
        self._damaged = True
        return Failure(f"{self.path} is damaged ({error}); start again to go on from its last good copy")

    def close(self) -> None:
        try:
            if not self._damaged:
                self.flush()
                if self._medium.redo and not self.fault:  # so that a clean stop leaves its redo log empty
                    with suppress(sqlite3.Error):
                        self._sync_all()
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
            if self._logged and not self._db.in_transaction and self._medium.redo:  # it was rolled back
                redo.replay(self._db, self._medium.redo.read())
            if waiting and not self._db.in_transaction:
                self._db.execute("BEGIN")
            for sql, values in waiting:
                self._db.execute(sql, values)
            if self._mark:
                self._unlogged += waiting
                if len(self._unlogged) > MOST_UNLOGGED:
                    self._mark, self._unlogged = b"", []
        except (OSError, sqlite3.Error) as error:
            failure = self._fail(error)
            if self._in_durably:
                raise failure from error

    def _log(self, *, sync: bool) -> bool:
        """Put what has been run in the redo log. False if it has to be committed instead."""
        if not (self._mark and self._medium.redo) or self._medium.redo.room <= 0:
            return False
        if self._unlogged or sync:
            unlogged, self._unlogged, self._logged = self._unlogged, [], True
            try:
                self._medium.redo.append(redo.record(self._mark, unlogged), sync=sync)
            except OSError:  # the commit will meet the same fault, and report it
                return False
        return True

    def _commit(self, *, synced: bool) -> None:
        if not self._db.in_transaction:
            return
        self._mark, self._unlogged = b"", []
        mark = redo.new_mark(self._db) if self._medium.redo else b""
        self._db.commit()
        self._logged = False
        if synced and self._medium.redo:
            with suppress(OSError):
                self._medium.redo.clear()
                self._mark = mark

    def _sync_all(self) -> None:
        self._sync("FULL")
        self._db.execute("BEGIN")
        self._commit(synced=True)

    def _roll_back(self) -> None:
        """What the redo log holds is run again before the next statement."""
        self._mark, self._unlogged = b"", []
        with suppress(sqlite3.Error):
            self._db.rollback()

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
        self._roll_back()
        self._logged &= not self._read_only  # opening it again sees to the redo log
        if not self.fault:
            self.fault = f"{self.path.name} cannot be written ({error}); is the disk full or read-only?"
            self._medium.show_fault(True)
            log.error("%s: %s Nothing new is stored until that is mended", self.path.parent, self.fault)
        return OSError(self.fault)
