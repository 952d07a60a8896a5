"""A database file in memory, on a disk that fills up and a machine that dies in the middle of things."""

import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, TypeVar

from hb_runtime.store.migrations import Migrations, migrate
from hb_runtime.store.state_files import COPY_MARK

Point = Literal["before a write", "after a write", "before a commit", "before a sync", "after a sync", "after a send"]
C = TypeVar("C", bound=sqlite3.Connection)

_FULL = 2  # the least value of PRAGMA synchronous at which a commit in WAL mode waits for the disk


class Crash(BaseException):
    """Ends a simulated program where it stands."""


class Disk:
    """A simulated disk. `written` is what survives a kill, and `synced` what is sure to survive a power cut."""

    def __init__(self, migrations: Migrations, tally: Counter[str]) -> None:
        self.written = self.synced = b""
        self.full = False
        self.syncs = 0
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
            raise sqlite3.OperationalError("database or disk is full")

    def rows(self, sql: str) -> list[Any]:
        """Of what has been synced."""
        with closing(self.load(self.synced, sqlite3.Connection)) as db:
            return db.execute(sql).fetchall()

    def copy(self, *, marked: bool) -> bytes:
        with closing(self.load(self.written, sqlite3.Connection)) as db:
            if marked:
                db.execute(f"PRAGMA application_id = {COPY_MARK}")
            return db.serialize()

    def load(self, image: bytes, kind: type[C]) -> C:
        db = sqlite3.connect(":memory:", isolation_level=None, factory=kind)
        db.deserialize(image or self._empty_database())
        return db

    def _empty_database(self) -> bytes:
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute("PRAGMA page_size = 1024")
            migrate(db, self._migrations)
            return db.serialize()


class InMemory:
    """The medium of a program's database."""

    scratch, redo = False, None

    def __init__(self, disk: Disk, path: Path, _migrations: Migrations) -> None:
        self._disk, self.path = disk, path

    def open(self) -> sqlite3.Connection:
        self._disk.need_room()
        self._disk.synced = self._disk.written
        db = self._disk.load(self._disk.written, _Watched)
        db.disk = self._disk
        return db

    def open_for_reading(self) -> sqlite3.Connection:
        db = self._disk.load(self._disk.written, sqlite3.Connection)
        db.execute("PRAGMA query_only = ON")
        return db

    def recover(self) -> None:
        self._disk.written = self._disk.synced = b""

    def show_fault(self, faulty: bool) -> None:
        """No other program looks on."""

    def synced(self, precious: bool) -> None:
        """The scenario makes its own copies."""

    def close(self, *, healthy: bool) -> None:
        if healthy:
            self._disk.synced = self._disk.written


class _Watched(sqlite3.Connection):
    """A connection that tells its disk of each write and commit, so that it can crash there."""

    disk: Disk

    def execute(self, sql: str, values: Any = (), /) -> sqlite3.Cursor:
        if not self.in_transaction or sql.startswith("SELECT"):
            return super().execute(sql, values)
        self.disk.reach("before a write")
        cursor = super().execute(sql, values)
        self.disk.reach("after a write")
        return cursor

    def commit(self) -> None:
        if self.in_transaction:
            disk = self.disk
            disk.reach("before a commit")
            disk.need_room()
            super().commit()
            disk.written = self.serialize()
            if super().execute("PRAGMA synchronous").fetchone()[0] >= _FULL:
                disk.reach("before a sync")
                disk.synced, disk.syncs = disk.written, disk.syncs + 1
                disk.reach("after a sync")
