"""One program's SQLite database, and the two ways to write to it.

A plain `write` joins the batch, a transaction that stays open for minutes, because each commit costs an SD card tens of
kilobytes. A crash or a failing disk loses the batch. What must not be lost goes inside `durably`, which takes the batch
along, returns once all is on the disk, and raises OSError otherwise.
"""

import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum, auto
from pathlib import Path
from typing import Any, Protocol

from ..errors import Failure
from . import checks, state_files

log = logging.getLogger(__name__)

RUN_TOGETHER = 256  # writes, while the processor still has SQLite in its cache


class State(Enum):
    WRITING = auto()
    FAILING = auto()  # a write has failed, and no durable one has succeeded since
    READ_ONLY = auto()  # the connection cannot write; the next write opens another
    DAMAGED = auto()  # the program must end
    CLOSED = auto()


_ENDINGS = {"damaged": State.DAMAGED, "closed": State.CLOSED}
_NEXT = {  # by state and event; any other event changes nothing
    State.WRITING: {"failed": State.FAILING, "refused": State.READ_ONLY, **_ENDINGS},
    State.FAILING: {"synced": State.WRITING, "refused": State.READ_ONLY, **_ENDINGS},
    State.READ_ONLY: {"opened": State.FAILING, **_ENDINGS},
    State.DAMAGED: {"closed": State.CLOSED},
    State.CLOSED: {},
}


class Medium(Protocol):
    """Opens and looks after the place where a database is kept: a file, or a simulated disk."""

    path: Path
    scratch: bool

    def open(self) -> sqlite3.Connection:
        """Raises OSError or sqlite3.Error if it cannot be written, and may then be tried again."""

    def open_for_reading(self) -> sqlite3.Connection:
        """The most that a disk which cannot be written still gives, at worst nothing."""

    def synced(self, progress: int | None) -> None:
        """`progress` follows a precious write. Raises `state_files.Damaged` if the file has turned out to be."""

    def recover(self) -> None: ...
    def show_fault(self, faulty: bool) -> None: ...
    def close(self, *, healthy: bool) -> None: ...


class Database:
    """Writes in batches or durably, and keeps going while the disk is full or read-only.

    One thread writes. Others may `peek`, and take turns with it statement by statement.
    """

    def __init__(self, medium: Medium) -> None:
        self._medium, self.path, self.scratch = medium, medium.path, medium.scratch
        self.state = State.WRITING
        self.fault = ""  # why writes fail, while they do
        self._turn = threading.RLock()
        self._waiting: deque[tuple[str, Sequence[object]]] = deque()
        self._in_durably = False
        self._open()
        self.from_copy: bool = self.rows("PRAGMA application_id")[0][0] in state_files.COPY_MARKS
        # SQLite does not sync a commit that has changed no page.
        self._touch = f"PRAGMA user_version = {self.rows('PRAGMA user_version')[0][0]}"

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self._turn:
            try:
                return self.peek(sql, values)
            except sqlite3.Error as error:
                raise self._fail(error) from error

    def peek(self, sql: str, values: Any) -> list[Any]:
        """For any thread. A query that fails raises sqlite3.Error, and does not count against the disk."""
        with self._turn:
            self._run_waiting()
            return self._db.execute(sql, values).fetchall()

    def write(self, sql: str, *values: object) -> None:
        self._waiting.append((sql, values))
        if self._in_durably or len(self._waiting) >= RUN_TOGETHER:
            with self._turn:
                self._run_waiting()

    def flush(self) -> None:
        """Commit the batch without waiting for the disk, so that other programs can read it."""
        with self._turn:
            self._run_waiting()
            try:
                self._db.commit()
            except sqlite3.Error as error:
                self._fail(error)

    @contextmanager
    def durably(self, *, precious: bool = False) -> Iterator[None]:
        """All of the writes inside, or none. A `precious` write is counted, and soon followed by a good copy."""
        with self._turn:
            self._reopen_if_read_only()
            self.flush()  # the level of syncing cannot change inside a transaction
            try:
                self._in_durably = True
                self._set_syncing("FULL")
                self.write(self._touch)
                yield
                progress = checks.count_progress(self._db) if precious else None
                self._db.commit()
            except sqlite3.Error as error:
                raise self._fail(error) from error
            finally:
                self._in_durably = False
                with suppress(sqlite3.Error):
                    self._db.rollback()
                    self._set_syncing("NORMAL")
            self._synced(progress)

    def sync(self) -> None:
        """Make the batch durable. Raises OSError."""
        with self._turn:
            waiting, self._waiting = self._waiting, deque()  # these need no commit of their own
            with self.durably():
                self._waiting = waiting
                self._run_waiting()

    def adopt(self) -> None:
        """Inside `durably`: what was a copy is the original from now on."""
        if self.from_copy:
            self.write("PRAGMA application_id = 0")

    def damaged(self, error: Exception | str) -> Failure:
        """Raise the result. The file is set aside as the program ends."""
        self._on("damaged")
        return Failure(f"{self.path} is damaged ({error}); start again to go on from its last good copy")

    def close(self) -> None:
        with self._turn:
            try:
                if self.state is not State.DAMAGED:
                    self.flush()
            finally:
                self._db.close()
                if self.state is State.DAMAGED:
                    with suppress(OSError, sqlite3.Error):
                        self._medium.recover()
                self._medium.close(healthy=self.state is State.WRITING)
                self._on("closed")

    def _on(self, event: str) -> None:
        self.state = _NEXT[self.state].get(event, self.state)

    def _open(self) -> None:
        try:
            self._db = self._medium.open()
            self._set_syncing("NORMAL")
            self._on("opened")
        except (OSError, sqlite3.Error) as error:
            self._db = self._medium.open_for_reading()
            self._fail(error)
            self._on("refused")

    def _reopen_if_read_only(self) -> None:
        if self.state is State.READ_ONLY:
            self._db.close()
            self._open()

    def _run_waiting(self) -> None:
        if self._waiting and not self._in_durably:
            self._reopen_if_read_only()
        try:
            while self._waiting:
                statement = self._waiting.popleft()
                if not self._db.in_transaction:
                    self._db.execute("BEGIN")
                self._db.execute(*statement)
        except sqlite3.Error as error:
            failure = self._fail(error)
            if self._in_durably:
                raise failure from error

    def _set_syncing(self, level: str) -> None:
        if not self.scratch:
            self._db.execute(f"PRAGMA synchronous = {level}")

    def _synced(self, progress: int | None) -> None:
        self._on("synced")
        if self.fault:
            self.fault = ""
            self._medium.show_fault(False)
            log.warning("%s can be written again", self.path)
        try:
            self._medium.synced(progress)
        except state_files.Damaged as error:
            raise self.damaged("it failed the check for a good copy") from error

    def _fail(self, error: Exception) -> OSError:
        self._waiting.clear()
        if state_files.is_damage(error):
            raise self.damaged(error) from error
        self._on("refused" if state_files.code_of(error) == sqlite3.SQLITE_READONLY else "failed")
        with suppress(sqlite3.Error):
            self._db.rollback()
        if not self.fault:
            self.fault = f"{self.path.name} cannot be written ({error}); is the disk full or read-only?"
            self._medium.show_fault(True)
            log.error("%s: %s Nothing new is stored until that is mended", self.path.parent, self.fault)
        return OSError(self.fault)
