"""The life of one database's file: held by one program, checked, migrated, and copied while it is good.

SQLite drops the rest of its log in silence at the first damaged page. So each precious write is counted in the
database, and the count is repeated in the file `.confirmed`. A database that is behind that file, or behind its good
copy, has lost labels.
"""

import logging
import os
import sqlite3
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from ..descriptors import sparing_low_descriptors
from . import checks, copies, plain, state_files
from .migrations import Migrations, format_of, migrate, replay_redo_log
from .state_files import COPY_MARK, RESTORED_MARK, Damaged, beside, connect

log = logging.getLogger(__name__)

PAGE_SIZE = 1024  # bytes; a commit writes a page of each table and index that it touches
COPY_INTERVAL = (1.0, 600.0)  # seconds between good copies at first, and once that has doubled often enough
COPY_RATE = 4000.0  # bytes of a large file that are read for good copies in a second, on average
QUICKLY_COPIED = 64e6  # bytes; copying a larger file would hold up a stop
COPY_PACE = (0.5, 10)  # seconds between the copies of all the databases of a process, and how many may come at once
_SETTINGS = """
PRAGMA journal_mode = WAL;
PRAGMA cache_size = -64;  -- KiB; a process may have hundreds of databases
PRAGMA cache_spill = 1023;  -- pages of the batch that stay in memory all the same
PRAGMA wal_autocheckpoint = 2000;
PRAGMA journal_size_limit = 2200000;
PRAGMA secure_delete = OFF;  -- Debian's SQLite would write zeros over each freed page
PRAGMA wal_checkpoint;  -- what a killed program wrote may not have reached the disk yet
"""


class OnDisk:
    """Looks after a database's file: it locks, checks and migrates it, and keeps a good copy to recover from."""

    _any_copy_due = 0.0

    def __init__(self, path: Path, migrations: Migrations, *, scratch: bool = False) -> None:
        """`scratch` is for runs that can be repeated: no syncs and no good copy."""
        self.path, self.scratch, self._migrations = path, scratch, migrations
        self._good, self._confirmed = beside(path, ".good"), beside(path, ".confirmed")
        self._lock: sqlite3.Connection | None = None
        self._alarm = ExitStack()
        self._checked = self._readable = self._misread = False
        self._damage: Damaged | None = None  # found while making a good copy
        self._copy_wanted = False
        self._copy_due, self._copy_in = 0.0, COPY_INTERVAL[0]
        self._copier: threading.Thread | None = None

    @sparing_low_descriptors()
    def open(self) -> sqlite3.Connection:
        is_copy = self._look_inside()
        self._lock = self._lock or state_files.lock(self.path)
        if self._misread:
            raise OSError("it could not be read at the start")
        state_files.take_over_long_name(self.path)
        if not self.path.exists():
            self._create()
        elif not self._checked:
            if is_copy and self._confirmed.exists():  # a backup, put in the place of a file whose log is still there
                self._disown("-wal")
            self._check()
        self._checked = True
        state_files.make_private(self.path)
        with ExitStack() as on_failure:
            db = on_failure.enter_context(closing(self._connect(self.path, "mode=rw")))
            if format_of(db, self.path, self._migrations) < len(self._migrations):
                self._upgrade(db)
            if db.execute("PRAGMA application_id").fetchone()[0] == COPY_MARK:
                db.execute(f"PRAGMA application_id = {RESTORED_MARK}")
            db.executescript(_SETTINGS)
            self._confirm(checks.progress(db))
            on_failure.pop_all()
        self._copy_wanted |= not self._good.exists()
        return db

    def open_for_reading(self) -> sqlite3.Connection:
        with suppress(OSError, sqlite3.Error):
            if not self._misread and (self._checked or self._readable or checks.is_sound(self.path, self._migrations)):
                self._readable = True
                return copies.read_current(self.path, self._migrations)
        # Whoever has gone on from nothing must not write into a file that holds something.
        self._misread = os.access(self.path, os.F_OK)
        return copies.read_current(None, self._migrations)

    def recover(self, own: int = -1) -> None:
        """Set the damaged file aside, and go on from its good copy, or from what is left of it if that is further."""
        path, aside = self.path, state_files.unused(self.path, ".damaged")
        good = copies.progress_of(self._good, self._migrations)
        if max(own, good) < 0:
            state_files.move(path, aside)
            self._create()
            loss = "There is no good copy, so all that it held is lost, and learning starts afresh"
        else:
            source = path if own > good else self._good
            made = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(source.stat().st_mtime))
            what = "the part that is sound" if own > good else f"the good copy of {made}"
            loss = f"Going on from {what}: the labels and rounds after that are lost"
            state_files.copy(source, beside(path, ".next"))
            state_files.move(path, aside)
            self._confirmed.unlink(missing_ok=True)
            beside(path, ".next").replace(path)
        state_files.sync_folder(path.parent)
        log.error("%s is damaged, and was set aside as %s. %s", path, aside.name, loss)

    def show_fault(self, faulty: bool) -> None:
        self._alarm.close()
        if faulty:
            self._alarm.enter_context(state_files.showing_fault(self.path))

    def synced(self, progress: int | None) -> None:
        if self._damage:  # going on would gather labels that no good copy can take in
            raise self._damage
        if progress is not None:
            self._copy_wanted = True
            if not self.scratch:
                self._confirm(progress)
        due, (pace, burst) = max(self._copy_due, OnDisk._any_copy_due), COPY_PACE
        if self._copy_wanted and not self.scratch and time.monotonic() >= due and not self._is_copying():
            OnDisk._any_copy_due = max(OnDisk._any_copy_due, time.monotonic() - pace * burst) + pace
            reading = self._size() / COPY_RATE
            self._copy_due = time.monotonic() + (reading if reading > COPY_INTERVAL[1] else self._copy_in)
            self._copy_in = min(2 * self._copy_in, COPY_INTERVAL[1])
            self._copy_wanted = False
            self._copier = threading.Thread(target=self._copy, name="good-copy", daemon=True)
            self._copier.start()

    def close(self, *, healthy: bool) -> None:
        if self._copier:
            self._copier.join(timeout=2)
        if healthy and self._copy_wanted and not (self.scratch or self._is_copying()) and self._size() < QUICKLY_COPIED:
            self._copy()
        self._alarm.close()
        if self._lock:
            self._lock.close()

    def _look_inside(self) -> bool:
        """Refuse a newer format before anything is made beside it. Returns whether it is a copy that has never run."""
        with suppress(sqlite3.Error, UnicodeError), closing(connect(self.path, "immutable=1&mode=ro")) as db:
            if not checks.has_flipped_format(db, self._migrations):
                format_of(db, self.path, self._migrations)
            return bool(db.execute("PRAGMA application_id").fetchone()[0] == COPY_MARK)
        return False

    def _check(self) -> None:
        has_log, own = _holds_anything(beside(self.path, "-wal")), copies.progress_of(self.path, self._migrations)
        expected = [0]
        with suppress(OSError, ValueError):
            expected.append(plain.unpack(self._confirmed.read_bytes()))
        copies.roll_back(self._good)
        with suppress(sqlite3.Error, UnicodeError, ValueError), closing(state_files.read(self._good)) as good:
            expected.append(checks.progress(good))
        if own < 0 or (own < max(expected) and has_log):
            self.recover(own)
        elif own < max(expected):
            log.warning("%s has fewer labels than when it last ran: it was replaced, or its log was lost", self.path)
            self._disown(".good")

    def _confirm(self, progress: int) -> None:
        with suppress(OSError), state_files.touch(self._confirmed).open("r+b") as file:  # in place, always of one size
            file.write(plain.pack(float(progress)))

    def _connect(self, path: Path, mode: str) -> sqlite3.Connection:
        db = connect(path, mode)
        db.execute("PRAGMA fullfsync = ON")  # on macOS a plain sync stops at the drive's cache
        db.execute(f"PRAGMA synchronous = {'OFF' if self.scratch else 'FULL'}")
        return db

    def _create(self) -> None:
        """Made under another name, so that an empty file can only be a damaged one."""
        self._disown(".good", ".good-journal", "-wal", "-journal")
        partial = state_files.new_file(beside(self.path, ".partial"))
        with closing(self._connect(partial, "mode=rw")) as db:
            db.executescript(f"PRAGMA journal_mode = MEMORY; PRAGMA page_size = {PAGE_SIZE}")
            migrate(db, self._migrations)
        partial.replace(self.path)
        if not self.scratch:
            state_files.sync_folder(self.path.parent)

    def _upgrade(self, db: sqlite3.Connection) -> None:
        replay_redo_log(db, self.path)
        version = format_of(db, self.path, self._migrations)
        state_files.copy(self.path, state_files.unused(self.path, f".format-{version}"))
        db.executescript(f"PRAGMA journal_mode = DELETE; PRAGMA page_size = {PAGE_SIZE}; VACUUM")
        migrate(db, self._migrations)
        beside(self.path, "-redo").unlink(missing_ok=True)
        self._copy_wanted = True

    def _disown(self, *suffixes: str) -> None:
        """Set aside what an earlier file of this name has left."""
        for left in (beside(self.path, suffix) for suffix in suffixes):
            if _holds_anything(left):
                aside = left.replace(state_files.unused(left, ".orphan"))
                log.warning("%s belongs to an earlier %s, and was set aside as %s", left, self.path.name, aside.name)
        for stale in (self._confirmed, beside(self.path, "-shm")):
            stale.unlink(missing_ok=True)

    def _size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def _is_copying(self) -> bool:
        return self._copier is not None and self._copier.is_alive()

    def _copy(self) -> None:
        try:
            copies.renew(self.path, self._good, self._migrations)
        except Damaged as error:
            self._damage = error
        except OSError as error:
            self._copy_wanted = True
            log.warning("no good copy was made: %s", error)


def _holds_anything(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0
