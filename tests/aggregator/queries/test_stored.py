import signal
import sqlite3
import time
from contextlib import closing

import pytest

from aggregator.config import load
from aggregator.queries import reading
from hb_runtime.store import redo, state_files
from tests.support.programs import OFFICE
from tests.support.rooms import rows
from tests.support.waiting import wait_until


def test_a_store_that_is_created_while_it_is_being_opened_reads_as_empty(site, programs, monkeypatch):
    config, connect = load(programs.write("gateway.toml", OFFICE)), sqlite3.connect

    def connect_as_the_gateway_starts(*arguments, **options):
        monkeypatch.undo()
        site.gateway(OFFICE)
        assert (config.state_dir / "tasks" / "office.db").exists()
        return connect(*arguments, **options)

    monkeypatch.setattr(sqlite3, "connect", connect_as_the_gateway_starts)
    with reading(config, "office") as db:
        assert db.execute("SELECT count(*) FROM labels").fetchone() == (0,)


@pytest.mark.parametrize("state", ["running", "stalled", "killed"])
def test_a_reader_sees_the_rounds_that_a_gateway_has_not_committed(broker, client, programs, state):
    gateway = programs.gateway(broker, '[task.office]\nclasses = ["empty", "occupied"]\nbudget = "none"')
    path = programs.folder / "state/tasks/office.db"
    programs.agent(broker).wait_for_log("joined")

    def held_back():
        client.publish("room/desk", {"co2": 500})
        assert client.answer({"round": client.trigger()["round"], "class": "empty"})["ok"]
        key = f"part-{time.monotonic()}"
        client.trigger(key=key)
        wait_until(lambda: key in str(pending()) or rows(path, f"SELECT 1 FROM rounds WHERE key = '{key}'"))
        return key in str(pending()) and key

    def pending():
        with closing(state_files.read(path)) as db:
            return redo.pending(db, redo.read(path))

    key = wait_until(held_back)
    if state == "stalled":
        gateway.send_signal(signal.SIGSTOP)
    elif state == "killed":
        gateway.kill(), gateway.wait()
    assert programs.peek()["decision"]["key"] == key
