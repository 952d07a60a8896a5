"""The life of one database's file: held by one program, checked, migrated, and copied while it is good."""

import logging
import os
import sqlite3
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from . import journal, plain, state_files
from .migrations import Migrations, format_of, migrate
from .state_files import beside, connect

log = logging.getLogger(__name__)

COPY_INTERVAL = (1.0, 600.0)  # seconds between good copies at first, and once that has doubled often enough
COPY_RATE = 4000.0  # bytes a second that good copies may then write on average; spares an SD card
COPY_AT_CLOSE = 64e6  # bytes; copying a larger file would hold up a stop
COPY_PACE = (0.5, 10)  # seconds between the copies of all the databases of a process, and how many may come at once
# A process may have hundreds of databases: each gets 64 KiB of cache, and a log of about 2 MB.
_SIZES = "PRAGMA cache_size = -64; PRAGMA wal_autocheckpoint = 500; PRAGMA journal_size_limit = 2200000"
_WITHOUT_LOG = b"\x01\x01"  # in the header of an SQLite file


class OnDisk:
    """Looks after a database's file: it locks, checks and migrates it, and keeps a good copy to recover from."""

    _any_copy_due = 0.0

    def __init__(self, path: Path, migrations: Migrations, *, scratch: bool = False) -> None:
        """`scratch` is for runs that can be repeated: no syncs and no good copy."""
        self.path, self.scratch = path, scratch
        self._migrations, self._good = migrations, beside(path, ".good")
        self._lock: sqlite3.Connection | None = None
        self._alarm = ExitStack()
        self._sound = self._misread = False
        self._copy_wanted = not self._good.exists()
        self._copy_due, self._copy_in = 0.0, COPY_INTERVAL[0]
        self._copier: threading.Thread | None = None

    def open(self) -> sqlite3.Connection:
        self._refuse_newer()
        self._lock = self._lock or state_files.lock(self.path)
        if self._misread:
            raise OSError("it could not be read at the start")
        if not self.path.exists():
            self._create()
        elif not self._sound:
            with self.path.open("rb") as file:
                if file.read(20)[18:] == _WITHOUT_LOG:  # a backup, put in the place of a file whose log is still there
                    self._disown("-wal")
        if not (self._sound or self._is_sound(self.path)):
            self.recover()
        self._sound = True
        with ExitStack() as on_failure:
            db = on_failure.enter_context(closing(connect(self.path)))
            if (version := format_of(db, self.path, self._migrations)) < len(self._migrations):
                state_files.copy(self.path, state_files.unused(self.path, f".format-{version}"))
                migrate(db, self._migrations)
            db.execute(f"PRAGMA synchronous = {'OFF' if self.scratch else 'FULL'}")
            db.executescript(f"PRAGMA journal_mode = WAL; {_SIZES}")
            db.execute("PRAGMA wal_checkpoint")  # what a killed program wrote may not have reached the disk yet
            on_failure.pop_all()
        return db

    def open_for_reading(self) -> sqlite3.Connection:
        with suppress(OSError, sqlite3.Error):
            self._sound = not self._misread and (self._sound or self._is_sound(self.path))
            if self._sound:
                db = state_files.read(self.path)
                if format_of(db, self.path, self._migrations) == len(self._migrations):
                    return db
                db.close()
        # Whoever has gone on from nothing must not write into a file that holds something.
        self._misread = os.access(self.path, os.F_OK)
        db = sqlite3.connect(":memory:", isolation_level=None)
        migrate(db, self._migrations)
        db.execute("PRAGMA query_only = ON")
        return db

    def recover(self) -> None:
        """Set the damaged file aside, and put its last good copy in its place."""
        path, good, aside = self.path, self._good, state_files.unused(self.path, ".damaged")
        if good.exists() and self._is_sound(good):
            made = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(good.stat().st_mtime))
            state_files.copy(good, beside(path, ".next"))
            state_files.move(path, aside)
            beside(path, ".next").replace(path)
            loss = f"Going on from the good copy of {made}: the labels and rounds after that are lost"
        else:
            state_files.move(path, aside)
            self._create()
            loss = "There is no good copy, so all that it held is lost, and learning starts afresh"
        state_files.sync_folder(path.parent)
        log.error("%s is damaged, and was set aside as %s. %s", path, aside.name, loss)

    def show_fault(self, faulty: bool) -> None:
        self._alarm.close()
        if faulty:
            self._alarm.enter_context(state_files.showing_fault(self.path))

    def synced(self, precious: bool) -> None:
        self._copy_wanted |= precious
        due, (pace, burst) = max(self._copy_due, OnDisk._any_copy_due), COPY_PACE
        if self._copy_wanted and not self.scratch and time.monotonic() >= due and not self._is_copying():
            OnDisk._any_copy_due = max(OnDisk._any_copy_due, time.monotonic() - pace * burst) + pace
            slowest = max(COPY_INTERVAL[1], self._size() / COPY_RATE)
            self._copy_due, self._copy_in = time.monotonic() + self._copy_in, min(2 * self._copy_in, slowest)
            self._copy_wanted = False
            self._copier = threading.Thread(target=self._copy, name="good-copy", daemon=True)
            self._copier.start()

    def close(self, *, healthy: bool) -> None:
        if self._copier:
            self._copier.join(timeout=2)
        if healthy and self._copy_wanted and not (self.scratch or self._is_copying()) and self._size() < COPY_AT_CLOSE:
            self._copy()
        self._alarm.close()
        if self._lock:
            self._lock.close()

    def _refuse_newer(self) -> None:
        """Before anything is made beside it."""
        with suppress(sqlite3.Error), closing(connect(self.path, "immutable=1&mode=ro")) as db:
            format_of(db, self.path, self._migrations)

    def _is_sound(self, path: Path) -> bool:
        if path.stat().st_size == 0:  # SQLite would take it for a new one, and delete its log
            return False
        try:
            with closing(state_files.read(path)) as db:
                return (
                    format_of(db, path, self._migrations) > 0
                    and db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
                    and all(plain.is_intact(data) for (data,) in db.execute(journal.PACKED))
                )
        except sqlite3.Error as error:
            if state_files.is_damage(error):
                return False
            raise

    def _create(self) -> None:
        """Made under another name, so that an empty file can only be a damaged one."""
        self._disown(".good", "-wal")
        self._copy_wanted = True
        partial = beside(self.path, ".partial")
        for stale in (partial, beside(self.path, "-shm")):
            stale.unlink(missing_ok=True)
        with closing(connect(partial, "mode=rwc")) as db:
            db.executescript(f"PRAGMA journal_mode = MEMORY; PRAGMA synchronous = {'OFF' if self.scratch else 'FULL'}")
            migrate(db, self._migrations)
        partial.replace(self.path)
        self._sound = True
        if not self.scratch:
            state_files.sync_folder(self.path.parent)

    def _disown(self, *suffixes: str) -> None:
        for left in (beside(self.path, suffix) for suffix in suffixes):
            if left.exists() and left.stat().st_size:
                aside = left.replace(state_files.unused(left, ".orphan"))
                log.warning("%s belongs to an earlier %s, and was set aside as %s", left, self.path.name, aside.name)

    def _size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def _is_copying(self) -> bool:
        return self._copier is not None and self._copier.is_alive()

    def _copy(self) -> None:
        try:
            state_files.copy(self.path, self._good, self._is_sound)
        except OSError as error:
            self._copy_wanted = True
            log.warning("no good copy was made: %s", error)
