"""Opening a task's store, and its rounds and questions."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from aggregator.config import Config
from aggregator.core.records import Round
from aggregator.core.rounds.questions import question_of
from aggregator.store import MIGRATIONS, path_of, round_from
from hb_runtime.errors import Failure
from hb_runtime.store import readers, state_files
from hb_runtime.store.plain import unpack
from protocol import limits, public


@contextmanager
def reading(config: Config, task: str) -> Iterator[sqlite3.Connection]:
    """A task that has never run reads as an empty one. Raises Failure."""
    path = path_of(config.state_dir, task)
    try:
        with readers.reading(path, MIGRATIONS) as db:
            yield db
    except (sqlite3.Error, msgspec.DecodeError) as error:
        damaged = not isinstance(error, sqlite3.Error) or state_files.is_damage(error)
        way_out = "start the gateway, which goes on from the last good copy" if damaged else "run as the folder's owner"
        raise Failure(f"{path} cannot be read ({error}); {way_out}") from error


def rounds(db: sqlite3.Connection, clauses: str, *values: object) -> Iterator[Round]:
    return map(round_from, db.execute(f"SELECT rounds.* FROM rounds {clauses}", values))


def round_numbered(db: sqlite3.Connection, number: int) -> Round | None:
    return next(rounds(db, "WHERE number = ?", number), None)


def latest_round(db: sqlite3.Connection) -> Round | None:
    return next(rounds(db, "ORDER BY number DESC LIMIT 1"), None)


def open_rounds(db: sqlite3.Connection, most: int) -> Iterator[Round]:
    """Those with an open question, the newest first."""
    return rounds(db, "WHERE open_until IS NOT NULL ORDER BY number DESC LIMIT ?", most)


def open_questions(config: Config, task: str) -> list[public.Question]:
    with reading(config, task) as db:
        return [question_of(round, config.tasks[task]) for round in open_rounds(db, limits.OPEN_QUESTIONS)]


def named(config: Config, task: str, name: str) -> Any:
    """What the task's core has stored under this name, or None."""
    with reading(config, task) as db:
        found = db.execute("SELECT data FROM named WHERE name = ?", (name,)).fetchone()
    return found and unpack(found[0])
