"""What a program takes from outside itself."""

import operator
import os
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from .loop import Node
from .store.database import Database, Medium
from .store.migrations import Migrations
from .store.on_disk import OnDisk

Make = Callable[["Environment"], Sequence[Node]]


def draw_id() -> int:
    """Random, and small enough for JSON and SQLite."""
    return int.from_bytes(os.urandom(6))


def repeat_in_thread(step: Callable[[], float], stopped: threading.Event) -> None:
    """Call `step` until `stopped`, and rest after each call for the seconds that it returns. It may block."""

    def run() -> None:
        while not stopped.is_set():
            stopped.wait(step())

    threading.Thread(target=run, daemon=True).start()


@dataclass(frozen=True)
class Environment:
    """Gives a program its broker, clocks, chance, disk and threads, so that simulated ones can stand in."""

    send: Callable[..., None]  # publishes: topic, payload, and optionally qos and retain
    now: Callable[[], float] = time.monotonic
    wall: Callable[[], float] = time.time
    draw: Callable[[], int] = draw_id
    medium: Callable[[Path, Migrations], Medium] = OnDisk
    repeat: Callable[[Callable[[], float], threading.Event], None] = repeat_in_thread
    soon: Callable[[Callable[[], None]], None] = operator.call  # from any thread, has the loop's thread make a call
    cleanup: ExitStack = field(default_factory=ExitStack)  # closed when the program ends
    parts: Callable[["Environment", Hashable, object, Make], Sequence[Node]] | None = None

    def part(self, name: Hashable, settings: object, make: Make) -> Sequence[Node]:
        """Make some nodes. The hub gives those that already run instead, if their name and settings are equal."""
        return self.parts(self, name, settings, make) if self.parts else make(self)

    def database(self, path: Path, migrations: Migrations) -> Database:
        database = Database(self.medium(path, migrations))
        self.cleanup.callback(database.close)
        return database
