"""A database file in memory, on a disk that fills up and a machine that dies in the middle of things."""

import sqlite3
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from random import Random
from typing import Any, Literal, NamedTuple, TypeVar

from hb_runtime.store import checks, redo
from hb_runtime.store.migrations import Migrations, migrate
from hb_runtime.store.state_files import COPY_MARK

Point = Literal["before a write", "after a write", "before a commit", "before a sync", "after a sync", "after a send"]
C = TypeVar("C", bound=sqlite3.Connection)

_FULL = 2  # the least value of PRAGMA synchronous at which a commit in WAL mode waits for the disk
_RECORDS = 12  # that a redo log has room for; few, so that it often fills
_HEADER = 100  # bytes; damage there concerns the file, which a database in memory does not have


class Image(NamedTuple):
    """What a disk holds: a database, and the records of its redo log."""

    database: bytes = b""
    log: tuple[bytes, ...] = ()


class Crash(BaseException):
    """Ends a simulated program where it stands."""


class Disk:
    """A simulated disk. `written` is what survives a kill, and `synced` what is sure to survive a power cut."""

    def __init__(self, migrations: Migrations, tally: Counter[str]) -> None:
        self.written = self.synced = Image()
        self.good: Image | None = None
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
        with closing(self.load(self.synced)) as db:
            return db.execute(sql).fetchall()

    def copy(self, *, marked: bool) -> Image:
        return self.marked(self.written) if marked else self.written

    def marked(self, image: Image) -> Image:
        with closing(self.load(image)) as db:
            db.execute(f"PRAGMA application_id = {COPY_MARK}")
            return Image(db.serialize())

    def sync(self, image: Image) -> None:
        self.reach("before a sync")
        self.synced, self.syncs = image, self.syncs + 1
        self.reach("after a sync")

    def lose_power(self, random: Random) -> None:
        """Some of the records that were not synced may survive, and the next is torn."""
        log, safe = self.written.log, self.synced.log
        if log[: len(safe)] == safe and len(log) > len(safe):
            whole = random.randrange(len(safe), len(log))
            self.synced = Image(self.synced.database, (*log[:whole], log[whole][:-5]))
        self.written = self.synced

    def flip_a_bit(self, random: Random) -> bool:
        """Whether the check that a program makes at its start finds the damage."""
        data = bytearray(self.written.database or self._empty_database())
        data[_HEADER + int(random.random() * (len(data) - _HEADER))] ^= 1 << random.randrange(8)
        self.written = self.synced = Image(bytes(data), self.written.log)
        with suppress(sqlite3.Error, UnicodeError, MemoryError), closing(self.load(Image(bytes(data)))) as db:
            return not checks.passes(db, len(self._migrations), self._migrations)
        return True

    def load(self, image: Image) -> sqlite3.Connection:
        db = self.connect(image.database, sqlite3.Connection)
        redo.catch_up(db, b"".join(image.log))
        return db

    def connect(self, database: bytes, kind: type[C]) -> C:
        db = sqlite3.connect(":memory:", isolation_level=None, factory=kind)
        db.deserialize(database or self._empty_database())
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
        self._disk, self.path, self.redo = disk, path, _RedoLog(disk)

    def open(self) -> sqlite3.Connection:
        disk = self._disk
        disk.need_room()
        with closing(disk.load(disk.written)) as caught_up:
            disk.synced = disk.written = Image(caught_up.serialize(), disk.written.log)
        db = disk.connect(disk.written.database, _Watched)
        db.disk = disk
        return db

    def open_for_reading(self) -> sqlite3.Connection:
        db = self._disk.load(self._disk.written)
        db.execute("PRAGMA query_only = ON")
        return db

    def recover(self) -> None:
        self._disk.written = self._disk.synced = Image()

    def show_fault(self, faulty: bool) -> None:
        """No other program looks on."""

    def synced(self, precious: bool) -> None:
        if precious and self._disk.syncs % 4 == 0:  # a good copy lags behind
            self._disk.good = Image(self._disk.synced.database)

    def close(self, *, healthy: bool) -> None:
        if healthy:
            self._disk.synced = self._disk.written


class _RedoLog:
    """The redo log on a simulated disk."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk

    @property
    def room(self) -> float:
        return _RECORDS - len(self._disk.written.log)

    def append(self, data: bytes, *, sync: bool) -> None:
        disk = self._disk
        disk.reach("before a commit")
        if disk.full:
            raise OSError("No space left on device")
        disk.written = disk.written._replace(log=(*disk.written.log, data))
        if sync:
            disk.sync(disk.synced._replace(log=disk.written.log))

    def read(self) -> bytes:
        return b"".join(self._disk.written.log)

    def clear(self) -> None:
        self._disk.written = self._disk.written._replace(log=())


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
            disk.written = disk.written._replace(database=self.serialize())
            if super().execute("PRAGMA synchronous").fetchone()[0] >= _FULL:
                disk.sync(disk.synced._replace(database=disk.written.database))
