"""A new journal that starts with what another one has learnt from its labels."""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from ..errors import Failure
from . import state_files
from .journal import Journal
from .plain import is_intact, pack, unpack

log = logging.getLogger(__name__)


def is_new(journal: Journal) -> bool:
    return not journal.db.rows("SELECT 1 FROM named WHERE name != 'forgotten' UNION ALL SELECT 1 FROM entries LIMIT 1")


def copy_learnt(source: Path, journal: Journal, detach: Callable[[Any], Any] = lambda record: record) -> None:
    """Copy the log and the checkpoints of `source`, which may be in use. Raises Failure, with nothing copied.

    The entries lose their ids, which are the other's round numbers. `detach` does the same for what is inside one.
    """
    try:
        with closing(state_files.read(source)) as db:
            db.execute("BEGIN")  # both tables as they were at one moment
            entries = db.execute("SELECT position, data, value FROM entries").fetchall()
            checkpoints = db.execute("SELECT position, kind, data FROM checkpoints").fetchall()
        if not all(is_intact(cell) for row in entries + checkpoints for cell in row if isinstance(cell, bytes)):
            raise ValueError("it is damaged")
        with journal.durably(precious=True):
            for position, data, value in entries:
                journal.db.write(
                    "INSERT INTO entries VALUES (?, NULL, ?, ?)", position, pack(detach(unpack(data))), value
                )
            for checkpoint in checkpoints:
                journal.db.write("INSERT INTO checkpoints VALUES (?, ?, ?)", *checkpoint)
    except (OSError, ValueError, sqlite3.Error) as error:
        raise Failure(f"start_from: cannot copy from {source}: {error}; name another, or leave the key out") from error
    if entries:
        log.info("%s starts from a copy of what %s has learnt", journal.db.path, source)
