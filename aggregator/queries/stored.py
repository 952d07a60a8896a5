"""Opening a task's store, and its rounds and questions."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from aggregator.config import Config
from aggregator.core.records import Round
from aggregator.core.rounds.questions import question_of
from aggregator.core.settings import TaskSettings
from aggregator.store import MIGRATIONS, path_of, round_from
from hb_runtime.errors import Failure
from hb_runtime.store import readers, state_files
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


def open_questions(
    db: sqlite3.Connection, settings: TaskSettings, most: int = limits.OPEN_QUESTIONS
) -> list[public.Question]:
    """The newest first."""
    found = rounds(db, "WHERE open_until IS NOT NULL ORDER BY number DESC LIMIT ?", most)
    return [question_of(round, settings) for round in found]


def round_numbered(db: sqlite3.Connection, number: int) -> Round | None:
    return next(rounds(db, "WHERE number = ?", number), None)
