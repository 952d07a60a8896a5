"""Promise 6, bit by bit: damage is noticed or harmless, and never reaches the good copy."""

import random
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

import edge_agent.store
from aggregator.store import MIGRATIONS, TaskStore
from hb_runtime.errors import Failure
from hb_runtime.store import copies
from hb_runtime.store.database import Database
from hb_runtime.store.on_disk import OnDisk
from hb_runtime.store.state_files import Damaged
from tests.support.programs import DESK, OFFICE
from tests.support.rooms import rows

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1/state/tasks/office.db"
TABLES = ("rounds", "labels", "receipts", "named", "held", "entries", "checkpoints")


@pytest.fixture
def path(tmp_path):
    path = Path(shutil.copy(FORMAT_1, tmp_path))
    Database(OnDisk(path, MIGRATIONS)).close()
    return path


def content(path):
    with closing(Database(OnDisk(path, MIGRATIONS, scratch=True))) as db:
        assert not db.fault
        return [db.rows(f"SELECT * FROM {table}") for table in TABLES]


def flipped(data, at, bit):
    return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]


def test_no_flipped_bit_stops_a_start_or_changes_what_is_stored(path):
    data, whole, draw = path.read_bytes(), content(path), random.Random(0)
    places = [*range(16, 72), *draw.sample([at for at, byte in enumerate(data) if byte], 200)]
    cases = [(at, draw.randrange(8)) for at in places] + [(63, bit) for bit in range(1, 8)]
    for at, bit in cases:
        if (at, bit) != (63, 0):  # the next format, which is refused
            path.write_bytes(flipped(data, at, bit))
            assert content(path) == whole, (at, bit)
    assert len(list(path.parent.glob("*.damaged-*"))) > 150


def test_damage_while_running_leaves_the_good_copy_alone_and_stops_the_program(path):
    whole, good = content(path), Path(f"{path}.good")
    before = good.read_bytes()
    with closing(Database(OnDisk(path, MIGRATIONS))) as db, pytest.raises(Failure, match="is damaged"):
        db.write("UPDATE labels SET truth = 'mccupied' WHERE number = 3")
        for _ in range(2):
            with db.durably(precious=True):
                TaskStore(db).put("later", 1)
            for thread in threading.enumerate():
                if thread.name == "good-copy":
                    thread.join()
    assert good.read_bytes() == before and content(path) == whole


def test_no_flipped_bit_reaches_the_good_copy_or_takes_rows_out_of_it(path):
    good, data, draw = Path(f"{path}.good"), path.read_bytes(), random.Random(1)
    before, refused = [rows(good, f"SELECT * FROM {table}") for table in TABLES], 0
    row_counts = [(page + 4, bit) for page in range(4096, len(data), 4096) for bit in (0, 3)]  # in each page's header
    primary_key = data.index(b"PRIMARY KEY, kind"), 4
    anywhere = [(at, 0) for at in draw.sample([at for at, byte in enumerate(data) if byte], 50)]
    for at, bit in [*row_counts, primary_key, *anywhere]:
        path.write_bytes(flipped(data, at, bit))
        try:
            copies.renew(path, good, MIGRATIONS)
        except Damaged:
            refused += 1
        assert [rows(good, f"SELECT * FROM {table}") for table in TABLES] == before, (at, bit)
    assert refused > 50


def test_a_good_copy_is_renewed_in_place_unless_it_is_damaged_itself(path):
    good = Path(f"{path}.good")
    for in_place in (True, False):
        with closing(Database(OnDisk(path, MIGRATIONS, scratch=True))) as db, db.durably():
            TaskStore(db).put("later", in_place), TaskStore(db).close_question(24), TaskStore(db).release(1e9)
        if not in_place:
            good.write_bytes(flipped(data := good.read_bytes(), data.index(b"CREATE INDEX rounds_wall") + 8, 7))
        before = good.stat().st_ino
        copies.renew(path, good, MIGRATIONS)
        assert (good.stat().st_ino == before) == in_place
        assert [rows(good, f"SELECT * FROM {table}") for table in TABLES] == content(path)


def test_a_decision_that_was_damaged_in_format_1_costs_no_label(tmp_path):
    path = Path(shutil.copy(FORMAT_1, tmp_path))
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE rounds SET detail = x'c1' WHERE number = 24")
    with closing(Database(OnDisk(path, MIGRATIONS))) as db:
        assert TaskStore(db).last_label() == 24
        assert "lost" in TaskStore(db).open_questions(1)[0].detail.reason


def test_a_label_that_is_no_longer_text_in_format_1_does_not_stop_the_upgrade(tmp_path):
    path = Path(shutil.copy(FORMAT_1, tmp_path))
    shutil.copy(path, f"{path}.good")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE labels SET truth = CAST(x'e56d707479' AS TEXT) WHERE number = 3")
    with closing(Database(OnDisk(path, MIGRATIONS))) as db:
        assert not db.fault and TaskStore(db).last_label() == 24
    assert Path(f"{path}.damaged-1").exists()


def test_a_good_copy_takes_in_parts_labels_and_a_decision_a_minute_but_not_every_timed_round(site):
    site.gateway(OFFICE.replace('"all"', '"none"')), site.agent(DESK)
    files = {"tasks/office.db": MIGRATIONS, "agents/office/desk.db": edge_agent.store.MIGRATIONS}

    def renewed():
        for name, migrations in files.items():
            copies.renew(site.folder / "state" / name, site.folder / Path(name).name, migrations)
        return [site.folder / Path(name).name for name in files]

    renewed()
    site.publish("room/desk", {"co2": 500})
    sample, _passing, labelled, part = (site.trigger(key)["round"] for key in (None, None, None, "part-1"))
    assert site.answer({"round": labelled, "class": "empty"})["ok"]
    gateway, agent = renewed()
    assert rows(gateway, "SELECT number FROM rounds ORDER BY 1") == [(sample,), (labelled,), (part,)]
    for copy in (gateway, agent):
        assert rows(copy, "SELECT id FROM held ORDER BY 1") == [(labelled,), (part,)]
