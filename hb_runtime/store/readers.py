"""Letting commits wait until somebody wants to read them, since each one costs an SD card some 50 KB.

A program that holds writes back has a shared lock on the file `.readers` beside its databases. A reader sets that
file's time and waits for the lock to go. For a while after that, the program commits at once.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from . import state_files

LOOK_EVERY = 0.1  # seconds between a program's looks at the file
PATIENCE = 2.0  # seconds that a reader waits for a program that is stalled
WATCHED_FOR = 10.0  # seconds after a reader has come in which nothing is held back


def wait_for_commits(path: Path) -> bool:
    """Call before reading the database at `path`. False if its program is stalled, or cannot be told."""
    signal = path.with_name(".readers")
    with suppress(OSError):
        if _age(signal) >= WATCHED_FOR:
            os.utime(signal)
        while True:
            with suppress(BlockingIOError), state_files.locked(signal, shared=False):
                return True
            if _age(signal) >= PATIENCE:
                break
            time.sleep(0.005)
    return False


class LazyCommits:
    """Holds back the commits of the databases in one folder while nobody reads them. Call `look` regularly."""

    def __init__(self, folder: Path) -> None:
        self._signal = folder / ".readers"
        self._held_back: set[Callable[[], None]] = set()
        self._lock = ExitStack()

    def hold_back(self, commit: Callable[[], None]) -> bool:
        """Whether a commit can wait. If so, `commit` is called when a reader comes."""
        with suppress(OSError):
            if sys.platform != "win32" and not self._is_watched():
                if not self._held_back:
                    self._lock.enter_context(state_files.locked(self._signal, shared=True))
                self._held_back.add(commit)
                return True
        return False

    def look(self) -> None:
        with suppress(OSError):
            if not (self._held_back and self._is_watched()):
                return
        with self._lock:
            while self._held_back:
                self._held_back.pop()()

    def close(self) -> None:
        self._lock.close()

    def _is_watched(self) -> bool:
        try:
            return _age(self._signal) < WATCHED_FOR
        except FileNotFoundError:
            self._signal.touch()
            os.utime(self._signal, (0, 0))
            return False


def _age(signal: Path) -> float:
    return abs(time.time() - signal.stat().st_mtime)
