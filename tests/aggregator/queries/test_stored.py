import sqlite3

from aggregator.config import load
from aggregator.queries import reading
from tests.support.programs import OFFICE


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
