"""A database as a file: who holds it, reading it on a disk that cannot be written, and copies of it."""

import itertools
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote

from ..errors import Failure

if sys.platform != "win32":
    import fcntl

COPY_MARK = 0x636F7079  # the application_id of a copy, so that a program can tell that it starts from one


def path_for(folder: Path, name: str) -> Path:
    """Any name stays one file inside the folder."""
    return folder / f"{quote(name, safe=' ')}.db"


def name_of(path: Path) -> str:
    return unquote(path.stem)


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def connect(path: Path, options: str = "mode=rw", timeout: float = 5.0) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?{options}", uri=True, isolation_level=None, timeout=timeout)


def read(path: Path) -> sqlite3.Connection:
    """Open for reading, also where the disk has no room for the index that SQLite's readers share."""
    try:
        return _tried(connect(path, "mode=ro"))
    except sqlite3.Error as error:
        if is_damage(error) or code_of(error) == sqlite3.SQLITE_BUSY:
            raise
    if beside(path, "-wal").exists():
        return _tried(connect(path, "mode=ro&vfs=unix-none"), "PRAGMA locking_mode = EXCLUSIVE")  # its own index
    return _tried(connect(path, "mode=ro&immutable=1"))


def code_of(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_damage(error: Exception) -> bool:
    return code_of(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def lock(path: Path) -> sqlite3.Connection:
    """Hold `path` for this program until the result is closed. Raises Failure, or OSError for the disk's fault."""
    file = beside(path, ".lock")
    path.parent.mkdir(parents=True, exist_ok=True)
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
            held.enter_context(_locked(path.parent, shared=True))
        yield


def fault_of(path: Path) -> str | None:
    """Says so if a running program cannot write in the folder of `path`."""
    for _ in range(3):  # another caller may be trying the lock just now
        try:
            with _locked(path.parent, shared=False):
                return None
        except BlockingIOError:
            time.sleep(0.005)
        except OSError:
            return None
    return f"{path.parent} cannot be written; is the disk full or read-only? What is shown here may be old"


def copy(path: Path, target: Path, is_sound: Callable[[Path], bool] = lambda _: True) -> None:
    """A consistent copy, also of a database in use. `target` is replaced only by a whole and sound one."""
    partial = beside(target, ".partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)
        with closing(read(path)) as source:
            source.execute("VACUUM INTO ?", (str(partial.absolute()),))  # reads every table, and fails on damage
        with closing(connect(partial)) as made:
            made.executescript(f"PRAGMA journal_mode = OFF; PRAGMA application_id = {COPY_MARK}")
        if not is_sound(partial):
            raise sqlite3.DatabaseError("it is damaged")
        partial.replace(target)
        sync_folder(target.parent)
    except sqlite3.Error as error:
        partial.unlink(missing_ok=True)
        raise OSError(f"cannot copy {path} to {target}: {error}") from error


def unused(path: Path, suffix: str) -> Path:
    """A name beside `path` that overwrites nothing."""
    return next(name for number in itertools.count(1) if not (name := beside(path, f"{suffix}-{number}")).exists())


def move(path: Path, target: Path) -> None:
    """Move a database that nobody has open, with its log."""
    for suffix in ("-wal", "-shm", ""):
        if beside(path, suffix).exists():
            beside(path, suffix).replace(beside(target, suffix))


def retire(path: Path) -> Path:
    """Take a database out of use. Returns the backup that it has become."""
    if not path.exists():
        raise Failure(f"{path} does not exist, so there is nothing to forget")
    with closing(lock(path)):
        backup = unused(path, ".backup")
        try:
            copy(path, backup)
        except OSError:
            move(path, backup)  # too damaged to copy, so it is kept as it is
        for suffix in ("", "-wal", "-shm", ".good"):
            beside(path, suffix).unlink(missing_ok=True)
        return backup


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
def _locked(folder: Path, *, shared: bool) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)  # an OSError on Windows
    try:
        if sys.platform != "win32":
            fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
