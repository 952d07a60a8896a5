"""A redo log: the statements of a transaction that is still open, so that it need not be committed to be safe.

A commit costs an SD card a page of each table and index that it touches, and 20 KB for the index of SQLite's own log.
Appending the statements to a file costs little more than their size. Every commit stores a new random mark in the
database, and a record carries the mark of the commit that it follows, so it is only ever replayed on that very state.
"""

import os
import sqlite3
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Protocol

import msgspec

from . import plain, state_files

if sys.platform == "darwin":
    import fcntl

Statement = tuple[str, tuple[object, ...]]

_MARK = "SELECT data FROM named WHERE name = 'commit'"
_SET_MARK = "INSERT INTO named VALUES ('commit', ?) ON CONFLICT (name) DO UPDATE SET data = excluded.data"
_ENCODER = msgspec.msgpack.Encoder(enc_hook=float)  # for numpy's float, which SQLite takes as it is
_DECODER = msgspec.msgpack.Decoder(tuple[bytes, list[Statement]])


class RedoLog(Protocol):
    """Holds the records, in a file or on a simulated disk. Each method may raise OSError."""

    @property
    def room(self) -> float:
        """Bytes that may still be appended before a commit is due."""

    def append(self, data: bytes, *, sync: bool) -> None: ...
    def read(self) -> bytes: ...
    def clear(self) -> None: ...


class RedoFile:
    """Keeps a redo log beside a database's file."""

    def __init__(self, database: Path, limit: Callable[[], float]) -> None:
        self._database, self._path, self._limit = database, state_files.beside(database, "-redo"), limit
        self._file: FileIO | None = None  # stays open, as opening takes longer than appending
        self.room = 0.0

    def append(self, data: bytes, *, sync: bool) -> None:
        if not self._file or self._file.write(data) != len(data):
            raise OSError("the redo log cannot be written")
        if sync and sys.platform == "darwin":
            fcntl.fcntl(self._file, fcntl.F_FULLFSYNC)  # a plain sync stops at the drive's cache
        elif sync:
            os.fsync(self._file.fileno())
        self.room -= len(data)

    def read(self) -> bytes:
        return read(self._database)

    def clear(self) -> None:
        is_new = not self._path.exists()
        self.close()
        self._file = FileIO(self._path, "w")
        if is_new:
            state_files.sync_folder(self._path.parent)
        self.room = self._limit()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None


def read(database: Path) -> bytes:
    with suppress(FileNotFoundError):
        return state_files.beside(database, "-redo").read_bytes()
    return b""


def new_mark(db: sqlite3.Connection) -> bytes:
    """Inside a transaction that is about to be committed."""
    db.execute(_SET_MARK, (mark := plain.pack(os.urandom(8)),))
    return mark


def record(mark: bytes, statements: Sequence[Statement]) -> bytes:
    packer = zlib.compressobj(1, wbits=10, memLevel=3)  # adds a checksum; larger tables are slow to set up
    data = packer.compress(_ENCODER.encode((mark, statements))) + packer.flush()
    return len(data).to_bytes(4) + data


def pending(db: sqlite3.Connection, log: bytes) -> list[Statement]:
    """The statements that follow the database's last commit."""
    [mark] = (log and db.execute(_MARK).fetchone()) or [None]
    return [each for follows, batch in _records(log) if follows == mark for each in batch]


def replay(db: sqlite3.Connection, log: bytes) -> bool:
    """Run what is pending, and leave its transaction open. False if nothing is."""
    statements = pending(db, log)
    if statements:
        db.execute("BEGIN")
    for sql, values in statements:
        db.execute(sql, values)
    return bool(statements)


def catch_up(db: sqlite3.Connection, log: bytes) -> None:
    """Replay and commit."""
    with db:
        if replay(db, log):
            new_mark(db)


def _records(log: bytes) -> Iterator[tuple[bytes, list[Statement]]]:
    """Up to the first that a power cut has torn, or that is damaged."""
    at = 0
    with suppress(zlib.error, msgspec.DecodeError):
        while at < len(log):
            start, at = at + 4, at + 4 + int.from_bytes(log[at : at + 4])
            yield _DECODER.decode(zlib.decompress(log[start:at]))
