"""Where a task's state lives, and its format."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from hb_runtime.store import journal, state_files
from hb_runtime.store.checks import checksum, verified, with_checksum
from hb_runtime.store.migrations import Migrations
from protocol.messages import Label
from protocol.public import Receipt

from .core.records import AlarmStep, Detail, Kept, Round

T = TypeVar("T")

_TABLES = """
CREATE TABLE rounds (
    number INTEGER PRIMARY KEY, run INTEGER NOT NULL, count INTEGER NOT NULL, at REAL NOT NULL, wall REAL NOT NULL,
    key TEXT, kept INTEGER NOT NULL, decision TEXT, confidence REAL NOT NULL, detail BLOB NOT NULL,
    why TEXT, open_until REAL, moved_to INTEGER
);
CREATE INDEX rounds_age ON rounds (kept, at);
CREATE INDEX rounds_wall ON rounds (wall);
CREATE INDEX rounds_key ON rounds (key) WHERE key IS NOT NULL;
CREATE INDEX rounds_open ON rounds (number) WHERE open_until IS NOT NULL;
CREATE TABLE labels (
    number INTEGER PRIMARY KEY, run INTEGER NOT NULL, round INTEGER NOT NULL, opened_by INTEGER NOT NULL, truth TEXT,
    replaces INTEGER, wall REAL NOT NULL, spot_check INTEGER NOT NULL
);
CREATE INDEX labels_round ON labels (round);
CREATE INDEX labels_run ON labels (run);
CREATE VIEW standing_labels AS SELECT * FROM labels AS this WHERE truth IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM labels WHERE round = this.round AND number > this.number);
CREATE TABLE receipts (answer_id TEXT PRIMARY KEY, receipt BLOB NOT NULL)
"""
_ANSWERS = (
    "CREATE TABLE answers (serial INTEGER PRIMARY KEY, id TEXT, round INTEGER NOT NULL, was TEXT)",
    "CREATE INDEX answers_id ON answers (id) WHERE id IS NOT NULL",
    "CREATE INDEX answers_round ON answers (round, was)",  # an index of `was` lets SQLite notice damage to it
)


def _to_format_2(db: sqlite3.Connection) -> None:
    """Adds checksums. A decision's details that are already unreadable are blanked, so that they cost no label."""

    def readable(detail: bytes) -> bytes:
        try:
            _DETAIL.decode(detail)
        except (ValueError, TypeError, msgspec.DecodeError):
            return _encode(Detail((), (), {}, {}, [], "the details were lost to a damaged disk"))
        return detail

    db.create_function("readable", 1, readable)
    db.create_function("checksum_of", -1, lambda *values: checksum(values))
    db.execute("UPDATE rounds SET detail = readable(detail) WHERE detail IS NOT readable(detail)")
    for table in ("rounds", "labels", "receipts"):
        columns = ", ".join(each[1] for each in db.execute(f"PRAGMA table_info({table})"))
        db.execute(f"ALTER TABLE {table} ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0")
        db.execute(f"UPDATE {table} SET checksum = checksum_of({columns})")
    for statement in (journal.INDEX_CHECKPOINTS, *_ANSWERS):
        db.execute(statement)


def _to_format_3(db: sqlite3.Connection) -> None:
    for statement in journal.TO_FORMAT_3:
        db.execute(statement)
    for table, kept in (("rounds", Kept.TIMED), ("held", Kept.SAMPLE)):
        db.execute(f"CREATE VIEW passing_{table} AS SELECT number FROM rounds WHERE kept <= {kept:d} AND why IS NULL")
    db.execute("CREATE TABLE label_notes (number INTEGER PRIMARY KEY, by TEXT, baseline TEXT, checksum INTEGER)")
    db.execute("CREATE TABLE alarm_steps (wall REAL, event TEXT, state TEXT, by TEXT, text TEXT, round INTEGER)")


MIGRATIONS: Migrations = (journal.TABLES + _TABLES, _to_format_2, _to_format_3)

DROP_AT_ONCE = 20_000  # rounds; more would hold up a decision
RECEIPTS = 20_000  # answers whose retry is recognised by its id

_ROUND_COLUMNS = (
    *("number", "run", "count", "at", "wall", "key", "kept", "decision", "confidence", "detail"),
    *("why", "open_until", "moved_to"),
)
_encode = msgspec.msgpack.Encoder().encode
_DETAIL = msgspec.msgpack.Decoder(Detail)


def path_of(state_dir: Path, task: str) -> Path:
    return state_files.path_for(state_dir / "tasks", task)


def round_from(row: Any) -> Round:
    """A row of `SELECT rounds.*`. Raises msgspec.DecodeError if it is damaged."""
    number, run, count, at, wall, key, kept, decision, confidence, detail, *question = verified(row)
    return Round(number, run, count, at, wall, key, Kept(kept), decision, confidence, _DETAIL.decode(detail), *question)


class TaskStore(journal.Journal):
    """Reads and writes one task's rounds, questions, labels and receipts in its SQLite file."""

    _newest = 0  # the number of the latest round, even if a full disk has lost it
    has_new_parts = False  # which are not to wait in the batch

    @property
    def fault(self) -> str:
        return self.db.fault

    @property
    def from_copy(self) -> bool:
        return self.db.from_copy

    def adopt(self) -> None:
        self.db.adopt()

    def put_round(self, round: Round) -> None:
        self._newest = max(self._newest, round.number)
        self.has_new_parts |= round.key is not None
        row = with_checksum(
            *(round.number, round.run, round.count, round.at, round.wall, round.key, int(round.kept), round.decision),
            *(round.confidence, _encode(round.detail), round.why, round.open_until, round.moved_to),
        )
        self.db.write("INSERT INTO rounds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *row)

    def round(self, number: int) -> Round | None:
        return self._first("WHERE number = ?", number)

    def latest_round(self, key: str | None = None) -> Round | None:
        if key is None:
            return self._first("WHERE number >= ? ORDER BY number DESC", self._newest)
        return self._first("WHERE key = ? ORDER BY number DESC", key)

    def earlier_part(self, key: str, decided_by: float, opened_by: float) -> Round | None:
        """The latest round with this key that had a decision by one running time, or was opened by the other."""
        where = "WHERE key = ? AND at <= iif(decision IS NULL, ?, ?) ORDER BY number DESC"
        return self._first(where, key, opened_by, decided_by)

    def latest_round_by(self, wall: float) -> Round | None:
        return self._first("WHERE wall <= ? ORDER BY wall DESC", wall)

    def teachable_near(self, wall: float, start: float, end: float, now: float) -> Round | None:
        held = "WHERE wall BETWEEN ? AND ? AND (decision NOTNULL OR confidence > 0)"
        held += " AND (SELECT until FROM held WHERE id = number) >= ?"
        sides = (
            self._first(f"{held} ORDER BY wall DESC", start, wall, now),
            self._first(f"{held} ORDER BY wall", wall, end, now),
        )
        return min(filter(None, sides), key=lambda round: abs(round.wall - wall), default=None)

    def samples_since(self, at: float) -> list[Round]:
        """About one round a minute, and those with a label."""
        return self._rounds("WHERE kept IN (?, ?) AND at >= ? ORDER BY at", int(Kept.SAMPLE), int(Kept.LABELLED), at)

    def drop_rounds(self, kept: Kept, before: float) -> None:
        old = "SELECT number FROM rounds WHERE kept = ? AND at < ? AND number NOT IN (SELECT id FROM held) LIMIT ?"
        self.db.write(f"DELETE FROM rounds WHERE number IN ({old})", int(kept), before, DROP_AT_ONCE)

    def open_questions(self, limit: int) -> list[Round]:
        return self._rounds("WHERE open_until IS NOT NULL ORDER BY number DESC LIMIT ?", limit)[::-1]

    def open_question(self, round: Round) -> None:
        self._change_round(round.number, why=round.why, open_until=round.open_until, detail=_encode(round.detail))

    def close_question(self, number: int, moved_to: int | None = None) -> None:
        self._change_round(number, open_until=None, **({} if moved_to is None else {"moved_to": moved_to}))

    def reopen_question(self, round: Round) -> None:
        self._change_round(round.number, open_until=round.open_until, moved_to=None)

    def add_label(
        self, label: Label, replaces: int | None, wall: float, spot_check: bool, by: str | None = None
    ) -> None:
        row = with_checksum(*msgspec.structs.astuple(label)[:5], replaces, wall, spot_check)
        self.db.write("INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *row)
        if by or label.baseline:
            self.db.write(
                "INSERT INTO label_notes VALUES (?, ?, ?, ?)", *with_checksum(label.number, by, label.baseline)
            )
        self._change_round(label.round, kept=int(Kept.LABELLED))

    def label_of(self, round: int) -> tuple[Label, bool] | None:
        found = self._read(verified, "SELECT * FROM labels WHERE round = ? ORDER BY number DESC LIMIT 1", round)
        return (Label(*found[0][:5]), bool(found[0][-1])) if found else None

    def labelled_between(self, start: float, end: float, limit: int) -> list[Round]:
        stands = "(SELECT truth FROM labels WHERE round = rounds.number ORDER BY number DESC LIMIT 1) IS NOT NULL"
        where = f"WHERE wall BETWEEN ? AND ? AND +kept = ? AND {stands} LIMIT ?"
        return self._rounds(where, start, end, int(Kept.LABELLED), limit)

    def latest_standing_label(self) -> Label | None:
        found = self.db.rows("SELECT number FROM standing_labels ORDER BY number DESC LIMIT 1")
        return self.labels_after(found[0][0] - 1, 1)[0] if found else None

    def labels_after(self, number: int, limit: int) -> list[Label]:
        found = self._read(verified, "SELECT * FROM labels WHERE number > ? ORDER BY number LIMIT ?", number, limit)
        notes = self._read(verified, "SELECT * FROM label_notes WHERE number > ? ORDER BY 1 LIMIT ?", number, limit)
        baselines = {number: baseline for number, _, baseline in notes}
        return [Label(*(*row[:5], baselines.get(row[0], ""))) for row in found]

    def last_label(self, run: int | None = None) -> int:
        where, values = ("", ()) if run is None else ("WHERE run = ?", (run,))
        return self.db.rows(f"SELECT max(number) FROM labels {where}", *values)[0][0] or 0

    def labelled_classes(self) -> list[str]:
        return [truth for (truth,) in self.db.rows("SELECT DISTINCT truth FROM standing_labels")]

    def rename_classes(self, new: Mapping[str, str]) -> None:
        """In all that people read. `new` has the new names by the old ones, and two may change places."""

        def renamed(name: Any) -> Any:
            return new.get(name, name)

        last = 0
        while new and (rounds := self._rounds("WHERE number > ? ORDER BY number LIMIT 1000", last)):
            for round in rounds:
                round.detail.classes, last = tuple(map(renamed, round.detail.classes)), round.number
                self._change_round(last, decision=renamed(round.decision), detail=_encode(round.detail))
        for row in self._read(verified, "SELECT * FROM labels"):
            if row[4] in new:
                check = checksum([*row[:4], new[row[4]], *row[5:]])
                self.db.write("UPDATE labels SET truth = ?, checksum = ? WHERE number = ?", new[row[4]], check, row[0])
        for serial, was in self.db.rows("SELECT serial, was FROM answers"):
            self.db.write("UPDATE answers SET was = ? WHERE serial = ?", renamed(was), serial)
        if steady := self.get("steady"):
            self.put("steady", [renamed(steady[0]), *steady[1:]])
        if last_class := self.get("last_class"):
            self.put("last_class", renamed(last_class))
        if span := self.get("plan"):
            self.put("plan", span | {"truth": renamed(span["truth"])})

    def note_answer(self, id: str | None, round: int, was: str | None, *, changed: bool) -> None:
        """Each answer about a round is noted with the label that it found, so that it can be taken back alone."""
        latest = self.db.rows("SELECT id FROM answers WHERE round = ? ORDER BY serial DESC LIMIT 1", round)
        if changed or id is not None or latest not in ([], [(None,)]):
            self.db.write("INSERT INTO answers VALUES (NULL, ?, ?, ?)", id, round, was)
            self.db.write("DELETE FROM answers WHERE serial <= last_insert_rowid() - ?", RECEIPTS)

    def free_answer_id(self, id: str) -> None:
        """An id that is used again names the newer answer."""
        self.db.write("UPDATE answers SET id = NULL WHERE id = ?", id)

    def answered_rounds(self, id: str) -> list[Round]:
        return self._rounds("WHERE number IN (SELECT round FROM answers WHERE id = ?) ORDER BY number", id)

    def take_back(self, id: str, round: int, label: str | None) -> str | None:
        """Forget an answer about a round. Returns the label that it found, or `label` if a later answer stands."""
        for serial, was in self.db.rows("SELECT serial, was FROM answers WHERE round = ? AND +id = ?", round, id):
            [(later,)] = self.db.rows("SELECT min(serial) FROM answers WHERE round = ? AND serial > ?", round, serial)
            if later is None:
                label = was
            else:
                self.db.write("UPDATE answers SET was = ? WHERE serial = ?", was, later)
            self.db.write("DELETE FROM answers WHERE serial = ?", serial)
        return label

    def add_alarm_step(self, step: AlarmStep) -> None:
        self.db.write("INSERT INTO alarm_steps VALUES (?, ?, ?, ?, ?, ?)", *msgspec.structs.astuple(step))

    def receipt(self, answer_id: str) -> Receipt | None:
        found = self._read(verified, "SELECT * FROM receipts WHERE answer_id = ?", answer_id)
        return msgspec.json.decode(found[0][1], type=Receipt) if found else None

    def put_receipt(self, answer_id: str, receipt: Receipt) -> None:
        self.db.write("REPLACE INTO receipts VALUES (?, ?, ?)", *with_checksum(answer_id, msgspec.json.encode(receipt)))
        self.db.write("DELETE FROM receipts WHERE rowid <= last_insert_rowid() - ?", RECEIPTS)

    def _change_round(self, number: int, **changes: object) -> None:
        for row in self._read(verified, "SELECT * FROM rounds WHERE number = ?", number):
            changed = dict(zip(_ROUND_COLUMNS, row, strict=True)) | changes
            sql = f"UPDATE rounds SET {' = ?, '.join(changes)} = ?, checksum = ? WHERE number = ?"
            self.db.write(sql, *changes.values(), checksum([*changed.values()]), number)

    def _rounds(self, clauses: str, *values: object) -> list[Round]:
        return self._read(round_from, f"SELECT * FROM rounds {clauses}", *values)

    def _read(self, convert: Callable[[Sequence[Any]], T], sql: str, *values: object) -> list[T]:
        try:
            return [convert(row) for row in self.db.rows(sql, *values)]
        except (ValueError, msgspec.DecodeError) as error:
            raise self.db.damaged(error) from error

    def _first(self, clauses: str, *values: object) -> Round | None:
        return next(iter(self._rounds(f"{clauses} LIMIT 1", *values)), None)
