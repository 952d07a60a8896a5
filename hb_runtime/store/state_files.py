"""A database as a file: who holds it, reading it on a disk that cannot be written, and copies of it."""

import itertools
import os
import sqlite3
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote

from ..errors import Failure

if sys.platform != "win32":
    import fcntl

COPY_MARK = 0x636F7079  # the application_id of a copy, so that a program can tell that it starts from one
RESTORED_MARK = 0x72657374  # takes its place once a program has opened the copy
COPY_MARKS = (COPY_MARK, RESTORED_MARK)
MALFORMED = "a checksum is wrong"
LONGEST_STEM = 220  # bytes; a file's name may have 255, and the endings of copies take the rest
LONGEST_FOLDER = 255  # bytes
_OUTSIDE_FAULTS = ("BUSY", "LOCKED", "PERM", "READONLY", "IOERR", "FULL", "CANTOPEN", "PROTOCOL", "NOLFS")


class Damaged(OSError):
    """Says that a database was not copied because it is damaged."""


def file_name(name: str, longest: int) -> str:
    """Any name as one file's or folder's, in ASCII if that fits, and else in the name's own letters."""
    own_letters = "".join(quote(each, safe=" ") if each.isascii() else each for each in name)
    for spelling in (quote(name, safe=" "), own_letters):
        if len(spelling.encode()) <= longest:
            return spelling
    return f"{own_letters[: longest // 5]}+{zlib.crc32(name.encode()):08x}"


def path_for(folder: Path, name: str) -> Path:
    return folder / f"{file_name(name, LONGEST_STEM)}.db"


def agents_folder(state_dir: Path, task: str) -> Path:
    return state_dir / "agents" / file_name(task, LONGEST_FOLDER)


def name_of(path: Path) -> str:
    return unquote(path.stem)


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def uri(path: Path, options: str) -> str:
    return f"{path.absolute().as_uri()}?{options}"


def connect(path: Path, options: str = "mode=rw", timeout: float = 5.0) -> sqlite3.Connection:
    return sqlite3.connect(uri(path, options), uri=True, isolation_level=None, timeout=timeout, check_same_thread=False)


def read(path: Path) -> sqlite3.Connection:
    """Open for reading, also where the disk has no room for the index that SQLite's readers share."""
    try:
        return _tried(connect(path, "mode=ro"))
    except sqlite3.Error as error:
        if not is_outside_fault(error) or code_of(error) == sqlite3.SQLITE_BUSY:
            raise
    if beside(path, "-wal").exists():
        return _tried(connect(path, "mode=ro&vfs=unix-none"), "PRAGMA locking_mode = EXCLUSIVE")  # its own index
    return _tried(connect(path, "mode=ro&immutable=1"))


def code_of(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_damage(error: Exception) -> bool:
    said = any(words in str(error) for words in ("decode to UTF-8", MALFORMED))
    return said or code_of(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def has_sound_structure(db: sqlite3.Connection, schema: str = "main") -> bool:
    """Whether every page is in order, and each index agrees with its table. Damage may also raise sqlite3.Error."""
    return db.execute(f"PRAGMA {schema}.integrity_check(1)").fetchall() == [("ok",)]


def is_outside_fault(error: Exception) -> bool:
    """Whether the cause is the disk or another program, and not what the file holds."""
    return code_of(error) in (getattr(sqlite3, f"SQLITE_{name}") for name in _OUTSIDE_FAULTS)


def lock(path: Path) -> sqlite3.Connection:
    """Hold `path` for this program until the result is closed. Raises Failure, or OSError for the disk's fault."""
    file = beside(path, ".lock")
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if file.exists() and file.stat().st_size:  # it is always empty, unless damaged
        os.truncate(file, 0)
    try:
        holder = _tried(connect(file, "mode=rwc", timeout=1), "PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if code_of(error) == sqlite3.SQLITE_BUSY:
            raise Failure(f"{path} is in use by another running program; stop it, or use another state_dir") from error
        raise OSError(str(error)) from error
    if not os.access(file, os.W_OK):  # SQLite has then opened it for reading, and holds nothing
        holder.close()
        raise OSError(f"{file.name} is read-only")
    return holder


def in_use(path: Path) -> bool:
    try:
        _tried(connect(beside(path, ".lock"), "mode=ro", timeout=0)).close()
    except sqlite3.Error as error:
        if code_of(error) == sqlite3.SQLITE_BUSY:
            return True
    return fault_of(path) is not None


@contextmanager
def showing_fault(path: Path) -> Iterator[None]:
    """Let `fault_of` know. A lock on the folder needs no writing."""
    with ExitStack() as held:
        with suppress(OSError):
            held.enter_context(locked(path.parent, shared=True))
        yield


def fault_of(path: Path) -> str | None:
    """Says so if a running program cannot write in the folder of `path`."""
    for _ in range(3):  # another caller may be trying the lock just now
        try:
            with locked(path.parent, shared=False):
                return None
        except BlockingIOError:
            time.sleep(0.005)
        except OSError:
            return None
    return f"{path.parent} cannot be written; is the disk full or read-only? What is shown here may be old"


def copy(path: Path, target: Path, finish: Callable[[Path], bool] = lambda _: True) -> None:
    """A consistent copy, also of a database in use. `finish` gets it first, and says whether it is sound."""
    partial = beside(target, ".partial")
    try:
        target.parent.mkdir(0o700, parents=True, exist_ok=True)
        with closing(read(path)) as source, closing(connect(new_file(partial))) as made:
            made.executescript("PRAGMA journal_mode = OFF; PRAGMA fullfsync = ON")
            source.backup(made)
            made.executescript(f"PRAGMA journal_mode = DELETE; PRAGMA application_id = {COPY_MARK}")
        if not finish(partial):
            raise sqlite3.DatabaseError("it is damaged")
        partial.replace(target)
        sync_folder(target.parent)
    except (sqlite3.Error, UnicodeError, MemoryError) as error:
        partial.unlink(missing_ok=True)
        raise (OSError if is_outside_fault(error) else Damaged)(f"cannot copy {path} to {target}: {error}") from error


def new_file(path: Path) -> Path:
    """Empty, and for its owner alone. SQLite gives its logs the mode of their database."""
    for suffix in ("", "-journal", "-wal", "-shm"):
        beside(path, suffix).unlink(missing_ok=True)
    return touch(path)


def touch(path: Path) -> Path:
    """A private file. What root makes, as in a `reset` under sudo, belongs to the owner of its folder."""
    path.touch(0o600)
    if sys.platform != "win32" and os.geteuid() == 0:
        with suppress(OSError):
            os.chown(path, path.parent.stat().st_uid, -1)
    return path


def make_private(path: Path) -> None:
    """A database and its folder. They say when people are at home."""
    for each in (path, path.parent):
        with suppress(PermissionError):  # another user's, or a file system without modes
            each.chmod(each.stat().st_mode & ~0o077)


def unused(path: Path, suffix: str) -> Path:
    """A name beside `path` that overwrites nothing."""
    return next(name for number in itertools.count(1) if not (name := beside(path, f"{suffix}-{number}")).exists())


def move(path: Path, target: Path) -> None:
    """Move a database that nobody has open, with its log."""
    for suffix in ("-wal", "-shm", "-journal", "-redo", ""):
        if beside(path, suffix).exists():
            beside(path, suffix).replace(beside(target, suffix))


def take_over_long_name(path: Path) -> None:
    """The first release spelt every name in ASCII, also where that left no room for the endings of copies."""
    old = path.with_name(f"{quote(name_of(path), safe=' ')}.db")
    if old != path and os.access(old, os.F_OK) and not path.exists():
        with closing(lock(old)):
            if beside(old, ".good").exists():
                beside(old, ".good").replace(beside(path, ".good"))
            move(old, path)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _tried(db: sqlite3.Connection, first: str = "") -> sqlite3.Connection:
    """SQLite looks at a file only when it is first used."""
    try:
        db.executescript(f"{first}; PRAGMA schema_version")
    except sqlite3.Error:
        db.close()
        raise
    return db


@contextmanager
def locked(path: Path, *, shared: bool) -> Iterator[None]:
    """An exclusive lock is only tried, and raises BlockingIOError."""
    descriptor = os.open(path, os.O_RDONLY)  # for a folder, an OSError on Windows
    try:
        if sys.platform != "win32":
            fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
