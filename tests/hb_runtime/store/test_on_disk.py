import os
import resource
import select
import shutil
import socket
import sqlite3
import stat
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest

from hb_runtime.errors import Failure
from hb_runtime.store import copies, journal, plain
from hb_runtime.store.database import Database
from hb_runtime.store.migrations import migrate
from hb_runtime.store.on_disk import OnDisk
from hb_runtime.store.state_files import Damaged
from tests.support.rooms import rows

FIRST = (journal.TABLES + "".join(journal.TO_FORMAT_3),)
SECOND = (*FIRST, "ALTER TABLE named ADD COLUMN note TEXT DEFAULT 'new'")
NAMES = "SELECT name FROM named WHERE name != 'progress'"


@pytest.fixture
def path(tmp_path):
    with closing(Database(OnDisk(tmp_path / "a.db", FIRST))) as db, db.durably(precious=True):
        journal.Journal(db).put("weights", np.eye(2))
    return tmp_path / "a.db"


def files(path):
    return {each.name: each.read_bytes() for each in path.parent.iterdir()}


def test_an_older_format_is_migrated_after_a_copy(path):
    with closing(Database(OnDisk(path, SECOND))) as db:
        assert db.rows("SELECT DISTINCT note FROM named") == [("new",)]
        assert journal.Journal(db).get("weights").tolist() == [[1, 0], [0, 1]]
    assert rows(path.with_name("a.db.format-1-1"), "PRAGMA user_version") == [(1,)]


def test_a_migration_that_fails_changes_nothing(path):
    with closing(
        Database(OnDisk(path, (*FIRST, "UPDATE named SET name = name || 'b'; UPDATE named SET data = NULL")))
    ) as db:
        assert "NOT NULL" in db.fault
    assert rows(path, NAMES) == [("weights",)] and rows(path, "PRAGMA user_version") == [(1,)]


def double_the_weights(db):
    for name, data in db.execute("SELECT name, data FROM named WHERE name = 'weights'").fetchall():
        db.execute("UPDATE named SET data = ? WHERE name = ?", (plain.pack(2 * plain.unpack(data)), name))


def test_a_python_step_runs_once_and_in_order_with_the_sql_steps(path):
    steps = (*SECOND, double_the_weights, "UPDATE named SET note = 'a;b'; UPDATE named SET note = note || ';c'")
    for _ in range(2):
        with closing(Database(OnDisk(path, steps))) as db:
            assert journal.Journal(db).get("weights").tolist() == [[2, 0], [0, 2]]
            assert db.rows("SELECT DISTINCT note FROM named") == [("a;b;c",)]


@pytest.mark.parametrize("step", [lambda db: 1 / 0, lambda db: db.executescript("DELETE FROM named")])
def test_a_python_step_that_fails_or_commits_undoes_the_steps_before_it(path, step):
    before = rows(path, "SELECT * FROM named")
    with closing(sqlite3.connect(path)) as db, pytest.raises((ZeroDivisionError, sqlite3.DatabaseError)):
        migrate(db, (*SECOND, double_the_weights, step))
    assert rows(path, "SELECT * FROM named") == before and rows(path, "PRAGMA user_version") == [(1,)]


def test_a_newer_format_is_refused_untouched(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    before = files(path)
    with pytest.raises(Failure, match="has format 2, and this release knows up to 1"):
        Database(OnDisk(path, FIRST))
    assert files(path) == before


def test_a_deleted_file_starts_afresh_and_its_good_copy_is_kept(path):
    path.unlink()
    with closing(Database(OnDisk(path, FIRST))) as db:
        assert db.rows("SELECT * FROM named") == []
    assert rows(path.with_name("a.db.good.orphan-1"), NAMES) == [("weights",)]


def test_a_backup_put_over_the_file_of_a_killed_program_is_not_mixed_with_its_log(path):
    backup, log = path.with_name("a.db.good").read_bytes(), path.with_name("a.db-wal")
    with closing(Database(OnDisk(path, FIRST))) as db:
        with db.durably():
            journal.Journal(db).put("later", 1)
        left_by_a_kill = log.read_bytes()
    log.write_bytes(left_by_a_kill)
    path.write_bytes(backup)
    with closing(Database(OnDisk(path, FIRST))) as db:
        assert db.from_copy and db.rows(NAMES) == [("weights",)]
    assert path.with_name("a.db-wal.orphan-1").read_bytes() == left_by_a_kill


def test_a_failed_transaction_leaves_nothing(path):
    with closing(Database(OnDisk(path, FIRST))) as db:
        with pytest.raises(OSError, match="cannot be written"), db.durably():
            db.write("DELETE FROM named")
            db.write("INSERT INTO named VALUES ('empty', NULL)")
        assert db.rows(NAMES) == [("weights",)]


def test_a_sync_reaches_the_medium_on_macos_too(path):
    with closing(Database(OnDisk(path, FIRST))) as db:
        assert db.rows("PRAGMA fullfsync") == [(1,)]


def test_the_batch_reaches_the_file_with_the_next_durable_write_even_if_that_fails(path):
    with closing(Database(OnDisk(path, FIRST))) as db:
        journal.Journal(db).hold(1, 0, "reading")
        assert journal.Journal(db).held(1) == "reading" and not rows(path, "SELECT id FROM held")
        with pytest.raises(ZeroDivisionError), db.durably():
            journal.Journal(db).hold(2, 0, 1), 1 / 0
        assert rows(path, "SELECT id FROM held") == [(1,)]


def killed_after_labels(path, labels, copied):
    """A folder as a kill leaves it, whose good copy has so many of the labels."""
    with closing(Database(OnDisk(path, FIRST))) as db:
        for label in range(1, labels + 1):
            with db.durably(precious=True):
                journal.Journal(db).append(label, "reading", "class")
            for thread in threading.enumerate():
                if thread.name == "good-copy":
                    thread.join()
            if label == copied:
                copies.checked_copy(path, path.parent / "copy", FIRST)
        killed = shutil.copytree(path.parent, path.parent / "killed")
    (killed / "copy").replace(killed / "a.db.good")
    return killed / "a.db"


@pytest.mark.parametrize(("share", "copied", "left"), [(0.0, 15, 15), (0.1, 15, 15), (0.52, 3, 10), (0.999, 15, 19)])
def test_a_flipped_bit_in_the_log_is_reported_and_costs_no_more_than_it_must(path, caplog, share, copied, left):
    path = killed_after_labels(path, 20, copied)
    log = bytearray(path.with_name("a.db-wal").read_bytes())
    log[int(share * len(log))] ^= 1
    path.with_name("a.db-wal").write_bytes(log)
    with closing(Database(OnDisk(path, FIRST))) as db:
        assert db.from_copy and db.rows("SELECT count(*) FROM entries") == [(left,)]
    assert "a.db is damaged" in caplog.text and path.with_name("a.db.damaged-1-wal").read_bytes() == log
    assert rows(path.with_name("a.db.good"), "SELECT count(*) FROM entries")[0][0] >= copied


def test_a_kill_alone_is_no_damage(path, caplog):
    with closing(Database(OnDisk(killed_after_labels(path, 5, 2), FIRST))) as db:
        assert not db.from_copy and db.rows("SELECT count(*) FROM entries") == [(5,)] and not caplog.text


def test_a_good_copy_is_never_replaced_by_one_that_holds_less(path, caplog):
    older, good = path.read_bytes(), path.with_name("a.db.good")
    killed_after_labels(path, 5, 5)
    path.write_bytes(older)
    with pytest.raises(Damaged):
        copies.renew(path, good, FIRST)
    with closing(Database(OnDisk(path, FIRST))) as db:
        assert db.rows("SELECT count(*) FROM entries") == [(0,)] and "fewer labels" in caplog.text
    assert rows(path.with_name("a.db.good.orphan-1"), "SELECT count(*) FROM entries") == [(5,)]


def test_state_is_for_its_owner_alone_also_where_an_older_release_made_it(path):
    path.chmod(0o644), path.parent.chmod(0o755)
    with closing(Database(OnDisk(path, SECOND))):
        modes = {each.name: stat.S_IMODE(each.stat().st_mode) for each in path.parent.iterdir() if each.stat().st_size}
    assert len(modes) >= 5 and set(modes.values()) == {0o600} and stat.S_IMODE(path.parent.stat().st_mode) == 0o700


def test_looking_at_a_file_in_use_leaves_its_locks_in_place(path):
    with closing(Database(OnDisk(path, FIRST))):
        with pytest.raises(Failure, match="in use"):
            Database(OnDisk(path, FIRST))
        copies.checked_copy(path, path.with_name("copy"), FIRST)
        take_over = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('PRAGMA journal_mode = DELETE')"
        assert b"locked" in subprocess.run([sys.executable, "-c", take_over, path], capture_output=True).stderr


def test_many_databases_leave_descriptors_that_select_takes(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as opened:
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, limits[1]))
        opened.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        while opened.enter_context(Path(os.devnull).open()).fileno() < 1000:
            pass
        for number in range(10):
            opened.enter_context(closing(Database(OnDisk(tmp_path / f"{number}.db", FIRST, scratch=True))))
        near, far = map(opened.enter_context, socket.socketpair())
        assert select.select([], [near, far], [], 1)[1] == [near, far]


def test_new_files_belong_to_the_owner_of_their_folder(tmp_path):
    owner = os.geteuid() or 12345  # only root can make a file in another user's private folder
    os.chown(tmp_path, owner, -1)
    Database(OnDisk(tmp_path / "a.db", FIRST)).close()
    assert {each.stat().st_uid for each in tmp_path.iterdir() if each.stat().st_size} == {owner}
