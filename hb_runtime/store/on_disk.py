"""The life of one database's file: held by one program, checked, migrated, and copied while it is good."""

import logging
import os
import sqlite3
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import ClassVar
from weakref import WeakSet

from . import checks, copies, redo, state_files
from .migrations import Migrations, format_of, migrate
from .redo import RedoFile
from .state_files import Damaged, beside, connect

log = logging.getLogger(__name__)

COPY_INTERVAL = (1.0, 600.0)  # seconds between good copies at first, and once that has doubled often enough
COPY_RATE = 4000.0  # bytes of a large file that are read for good copies in a second, on average
QUICKLY_COPIED = 64e6  # bytes; copying a larger file would hold up a stop, or fill the memory
COPY_PACE = (0.5, 10)  # seconds between the copies of all the databases of a process, and how many may come at once
REDO_LIMIT = (256e3, 8e6)  # bytes of one redo log, and of all in a process, as their transactions wait in memory
_SETTINGS = """
PRAGMA cache_size = -64;  -- KiB; a process may have hundreds of databases
PRAGMA cache_spill = 255;  -- pages of an open transaction that stay in memory all the same
PRAGMA wal_autocheckpoint = 500;
PRAGMA journal_size_limit = 2200000;
PRAGMA secure_delete = OFF;  -- Debian's SQLite would write zeros over each freed page
"""
_WITHOUT_LOG, _WITH_LOG = b"\x01\x01", b"\x02\x02"  # in the header of an SQLite file


class OnDisk:
    """Looks after a database's file: it locks, checks and migrates it, and keeps a good copy to recover from."""

    _any_copy_due = 0.0
    _all: ClassVar[WeakSet["OnDisk"]] = WeakSet()

    def __init__(self, path: Path, migrations: Migrations, *, scratch: bool = False) -> None:
        """`scratch` is for runs that can be repeated: no syncs, no redo log and no good copy."""
        self.path, self.scratch = path, scratch
        self.redo = None if scratch else RedoFile(path, lambda: min(REDO_LIMIT[0], REDO_LIMIT[1] / len(OnDisk._all)))
        OnDisk._all.add(self)
        self._migrations, self._good = migrations, beside(path, ".good")
        self._lock: sqlite3.Connection | None = None
        self._in_memory: sqlite3.Connection | None = None
        self._alarm = ExitStack()
        self._sound = self._misread = False
        self._damage: Damaged | None = None  # found while making a good copy
        self._copy_wanted = not self._good.exists()
        self._copy_due, self._copy_in = 0.0, COPY_INTERVAL[0]
        self._copier: threading.Thread | None = None

    def open(self) -> sqlite3.Connection:
        self._refuse_newer()
        self._lock = self._lock or state_files.lock(self.path)
        if self._misread:
            raise OSError("it could not be read at the start")
        state_files.take_over_long_name(self.path)
        if not self.path.exists():
            self._create()
        elif not self._sound:
            copies.roll_back(self._good)
            with self.path.open("rb") as file:
                kind = file.read(20)[18:]
            if kind == _WITHOUT_LOG:  # a backup, put in the place of a file whose log is still there
                self._disown("-wal")
            if kind not in (_WITHOUT_LOG, _WITH_LOG) or not self._is_sound(self.path):
                self.recover()
        self._sound = True
        with ExitStack() as on_failure:
            db = on_failure.enter_context(closing(connect(self.path)))
            db.execute("PRAGMA fullfsync = ON")  # on macOS a plain sync stops at the drive's cache
            db.execute(f"PRAGMA synchronous = {'OFF' if self.scratch else 'FULL'}")
            redo.catch_up(db, redo.read(self.path))  # before a migration, as its statements are of the old format
            if (version := format_of(db, self.path, self._migrations)) < len(self._migrations):
                state_files.copy(self.path, state_files.unused(self.path, f".format-{version}"))
                migrate(db, self._migrations)
                self._copy_wanted = True
            db.executescript(f"PRAGMA journal_mode = WAL; {_SETTINGS}")
            db.execute("PRAGMA wal_checkpoint")  # what a killed program wrote may not have reached the disk yet
            on_failure.pop_all()
        self._drop_memory_copy()
        return db

    def open_for_reading(self) -> sqlite3.Connection:
        with suppress(OSError, sqlite3.Error):
            self._sound = not self._misread and (self._sound or self._is_sound(self.path))
            if self._sound:
                db = state_files.read(self.path)
                if format_of(db, self.path, self._migrations) == len(self._migrations):
                    return self._with_redo_log(db)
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
        copies.roll_back(good)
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
        if self._damage:  # going on would gather labels that no good copy can take in
            raise self._damage
        self._copy_wanted |= precious
        due, (pace, burst) = max(self._copy_due, OnDisk._any_copy_due), COPY_PACE
        if self._copy_wanted and not self.scratch and time.monotonic() >= due and not self._is_copying():
            OnDisk._any_copy_due = max(OnDisk._any_copy_due, time.monotonic() - pace * burst) + pace
            self._copy_due = time.monotonic() + max(self._copy_in, self._size() / COPY_RATE if self._is_large() else 0)
            self._copy_in = min(2 * self._copy_in, COPY_INTERVAL[1])
            self._copy_wanted = False
            self._copier = threading.Thread(target=self._copy, name="good-copy", daemon=True)
            self._copier.start()

    def close(self, *, healthy: bool) -> None:
        if self._copier:
            self._copier.join(timeout=2)
        if healthy and self._copy_wanted and not (self.scratch or self._is_copying()) and self._size() < QUICKLY_COPIED:
            self._copy()
        if self.redo:
            self.redo.close()
        self._drop_memory_copy()
        self._alarm.close()
        if self._lock:
            self._lock.close()

    def _with_redo_log(self, db: sqlite3.Connection) -> sqlite3.Connection:
        """What a killed program had logged cannot be replayed on such a disk, so that is done on a copy in memory."""
        if self._size() >= QUICKLY_COPIED or not (self._in_memory or redo.pending(db, redo.read(self.path))):
            return db
        with closing(db):
            name = f"file:{id(self)}?mode=memory&cache=shared"  # it lasts while any connection to it does
            if not self._in_memory:
                self._in_memory = sqlite3.connect(name, uri=True, isolation_level=None)
                db.backup(self._in_memory)
                redo.catch_up(self._in_memory, redo.read(self.path))
        copy = sqlite3.connect(name, uri=True, isolation_level=None)
        copy.execute("PRAGMA query_only = ON")
        return copy

    def _drop_memory_copy(self) -> None:
        if self._in_memory:
            self._in_memory.close()
            self._in_memory = None

    def _refuse_newer(self) -> None:
        """Before anything is made beside it."""
        with suppress(sqlite3.Error, UnicodeError), closing(connect(self.path, "immutable=1&mode=ro")) as db:
            if not checks.has_flipped_format(db, self._migrations):
                format_of(db, self.path, self._migrations)

    def _is_sound(self, path: Path) -> bool:
        return checks.is_sound(path, self._migrations)

    def _create(self) -> None:
        """Made under another name, so that an empty file can only be a damaged one."""
        self._disown(".good", ".good-journal", "-wal")
        self._copy_wanted = True
        partial = beside(self.path, ".partial")
        for stale in (partial, beside(self.path, "-shm")):
            stale.unlink(missing_ok=True)
        with closing(connect(partial, "mode=rwc")) as db:
            db.execute("PRAGMA fullfsync = ON")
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

    def _is_large(self) -> bool:
        return self._size() > COPY_RATE * COPY_INTERVAL[1]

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
