import os
import shutil
from contextlib import closing

import pytest

from hb_runtime.store import copies, journal, state_files
from hb_runtime.store.database import Database
from hb_runtime.store.on_disk import OnDisk
from tests.support.rooms import rows

STEPS = (journal.TABLES,)
HELD = "SELECT id FROM held"


@pytest.fixture
def store(tmp_path):
    """Item 1 is committed, item 2 is synced to the redo log, and item 3 is only appended to it."""
    with closing(Database(OnDisk(tmp_path / "live/a.db", STEPS))) as db:
        store = journal.Journal(db)
        for item in (1, 2):
            with db.durably(routine=True):
                store.hold(item, 0, item)
        store.hold(3, 0, 3)
        db.flush(routine=True)
        yield store


def after_a_crash(store, change=lambda log: log, steps=STEPS):
    folder = store.db.path.parent.with_name("crashed")
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(store.db.path.parent, folder, ignore=shutil.ignore_patterns("*.good*", "*.lock"))
    (folder / "a.db-redo").write_bytes(change((folder / "a.db-redo").read_bytes()))
    with closing(Database(OnDisk(folder / "a.db", steps))) as db:
        return [item for (item,) in db.rows(HELD)]


def test_routine_writes_are_not_committed_and_outlast_a_kill(store):
    assert rows(store.db.path, HELD) == [(1,)]
    assert after_a_crash(store) == [1, 2, 3]


def test_a_torn_or_damaged_record_ends_the_log(store):
    assert after_a_crash(store, lambda log: log[:-3]) == [1, 2]
    assert after_a_crash(store, lambda log: log + bytes(100)) == [1, 2, 3]
    assert after_a_crash(store, lambda log: log[:20] + bytes([log[20] ^ 4]) + log[21:]) == [1]


def test_a_log_is_not_replayed_on_a_later_state(store):
    old = store.db.path.with_name("a.db-redo").read_bytes()
    with store.durably():
        store.release(1)
    assert after_a_crash(store, lambda log: old) == []


def test_the_log_is_replayed_before_a_migration(store):
    assert after_a_crash(store, steps=(*STEPS, "ALTER TABLE held ADD COLUMN note TEXT")) == [1, 2, 3]


@pytest.mark.parametrize("routine", [False, True])
def test_a_failed_transaction_does_not_take_the_logged_writes_with_it(store, routine):
    with pytest.raises(OSError), store.durably(routine=routine):
        store.release(1)
        store.db.write("INSERT INTO named VALUES ('empty', NULL)")
    assert store.db.rows(HELD) == [(1,), (2,), (3,)]
    with store.durably(routine=True):
        store.hold(4, 0, 4)
    assert not store.db.fault and after_a_crash(store) == [1, 2, 3, 4]


def test_a_full_log_is_committed_and_begun_again(store):
    for item in range(4, 40):
        with store.durably(routine=True):
            store.hold(item, 0, os.urandom(20_000))
    assert len(rows(store.db.path, HELD)) > 20 and store.db.path.with_name("a.db-redo").stat().st_size < 300_000
    assert after_a_crash(store) == list(range(1, 40))


def test_a_backup_has_what_the_log_holds(store, tmp_path):
    copies.checked_copy(store.db.path, tmp_path / "b.db", STEPS)
    assert rows(tmp_path / "b.db", HELD) == [(1,), (2,), (3,)]


def test_a_start_on_a_disk_that_cannot_be_written_has_what_the_log_holds(store, tmp_path, monkeypatch):
    def no_room(path):
        raise OSError("No space left on device")

    folder = shutil.copytree(
        store.db.path.parent, tmp_path / "full", ignore=shutil.ignore_patterns("*.good*", "*.lock")
    )
    monkeypatch.setattr(state_files, "lock", no_room)
    with closing(Database(OnDisk(folder / "a.db", STEPS))) as db:
        with pytest.raises(OSError), db.durably():
            journal.Journal(db).hold(4, 0, 4)
        assert db.rows(HELD) == [(1,), (2,), (3,)]
        monkeypatch.undo()
        with db.durably():
            journal.Journal(db).hold(5, 0, 5)
    assert rows(folder / "a.db", HELD) == [(1,), (2,), (3,), (5,)]
