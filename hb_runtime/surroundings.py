"""All that a program takes from the world outside, so that a simulated one can stand in."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from .store.database import Database, Medium
from .store.migrations import Migrations
from .store.on_disk import OnDisk


def draw_id() -> int:
    """Random, and small enough for JSON and SQLite."""
    return int.from_bytes(os.urandom(6))


@dataclass(frozen=True)
class Surroundings:
    send: Callable[..., None]  # publishes: topic, payload, and optionally qos and retain
    now: Callable[[], float] = time.monotonic
    wall: Callable[[], float] = time.time
    draw: Callable[[], int] = draw_id
    medium: Callable[[Path, Migrations], Medium] = OnDisk
    cleanup: ExitStack = field(default_factory=ExitStack)  # closed when the program ends

    def database(self, path: Path, migrations: Migrations) -> Database:
        database = Database(self.medium(path, migrations))
        self.cleanup.callback(database.close)
        return database
