"""A database file in memory, on a disk that fills up and a machine that dies in the middle of things."""

import sqlite3
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from random import Random
from typing import Any, Literal

from hb_runtime.store import checks
from hb_runtime.store.migrations import Migrations, migrate
from hb_runtime.store.state_files import COPY_MARK

Point = Literal["before a write", "after a write", "before a commit", "before a sync", "after a sync", "after a send"]

_FULL = 2  # the least value of PRAGMA synchronous at which a commit in WAL mode waits for the disk
_HEADER = 100  # bytes; damage there concerns the file, which a database in memory does not have


class Crash(BaseException):
    """Ends a simulated program where it stands."""


class Disk:
    """A simulated disk. `written` is what survives a kill, and `synced` what is sure to survive a power cut."""

    def __init__(self, migrations: Migrations, tally: Counter[str]) -> None:
        self.written = self.synced = b""
        self.good: bytes | None = None
        self.full = False
        self.syncs = self.refusals = 0
        self.fuse: tuple[Point, int] | None = None  # where to crash, after how many more such points
        self._migrations, self._tally = migrations, tally

    def reach(self, point: Point) -> None:
        if self.fuse and self.fuse[0] == point:
            self.fuse = (point, self.fuse[1] - 1) if self.fuse[1] else None
            if self.fuse is None:
                self._tally[f"crashes {point}"] += 1
                raise Crash(point)

    def need_room(self) -> None:
        if self.full:
            self.refusals += 1
            raise sqlite3.OperationalError("database or disk is full")

    def rows(self, sql: str) -> list[Any]:
        """Of what has been synced."""
        with closing(self.load(self.synced)) as db:
            return db.execute(sql).fetchall()

    def marked(self, image: bytes) -> bytes:
        with closing(self.load(image)) as db:
            db.execute(f"PRAGMA application_id = {COPY_MARK}")
            return db.serialize()

    def sync(self) -> None:
        self.reach("before a sync")
        self.synced, self.syncs = self.written, self.syncs + 1
        self.reach("after a sync")

    def flip_a_bit(self, random: Random) -> bool:
        """Whether the check that a program makes at its start finds the damage."""
        data = bytearray(self.written or self._empty_database())
        data[_HEADER + int(random.random() * (len(data) - _HEADER))] ^= 1 << random.randrange(8)
        self.written = self.synced = bytes(data)
        with suppress(sqlite3.Error, UnicodeError, MemoryError), closing(self.load(self.written)) as db:
            return not checks.passes(db, len(self._migrations), self._migrations)
        return True

    def load(self, image: bytes) -> "_Watched":
        db = sqlite3.connect(":memory:", isolation_level=None, factory=_Watched)
        db.deserialize(image or self._empty_database())
        return db

    def _empty_database(self) -> bytes:
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute("PRAGMA page_size = 1024")
            migrate(db, self._migrations)
            return db.serialize()


class InMemory:
    """The medium of a program's database."""

    scratch = False

    def __init__(self, disk: Disk, path: Path, _migrations: Migrations) -> None:
        self._disk, self.path = disk, path

    def open(self) -> sqlite3.Connection:
        disk = self._disk
        disk.need_room()
        disk.synced = disk.written
        db = disk.load(disk.written)
        db.disk = disk
        return db

    def open_for_reading(self) -> sqlite3.Connection:
        db = self._disk.load(self._disk.written)
        db.execute("PRAGMA query_only = ON")
        return db

    def recover(self) -> None:
        self._disk.written = self._disk.synced = b""

    def show_fault(self, faulty: bool) -> None:
        """No other program looks on."""

    def synced(self, progress: int | None) -> None:
        if progress and self._disk.syncs % 4 == 0:  # a good copy lags behind
            self._disk.good = self._disk.synced

    def close(self, *, healthy: bool) -> None:
        if healthy:
            self._disk.synced = self._disk.written


class _Watched(sqlite3.Connection):
    """A connection that tells its disk of each write and commit, so that it can crash there."""

    disk: Disk | None = None

    def execute(self, sql: str, values: Any = (), /) -> sqlite3.Cursor:
        if not (self.disk and self.in_transaction) or sql.startswith("SELECT"):
            return super().execute(sql, values)
        self.disk.reach("before a write")
        cursor = super().execute(sql, values)
        self.disk.reach("after a write")
        return cursor

    def commit(self) -> None:
        if (disk := self.disk) and self.in_transaction:
            disk.reach("before a commit")
            disk.need_room()
            super().commit()
            disk.written = self.serialize()
            if super().execute("PRAGMA synchronous").fetchone()[0] >= _FULL:
                disk.sync()
