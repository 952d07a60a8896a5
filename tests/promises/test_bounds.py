"""Promise 7: memory and disk are bounded, and an idle agent spares its SD card."""

import gc
import sys
from dataclasses import replace
from itertools import pairwise

from edge_agent import config as agent_config
from edge_agent import run as agent
from hb_runtime.store.on_disk import OnDisk
from tests.support.rooms import FRESH_DESK, play, rows

HOUR = 3600
TASK = '[task.office]\nclasses = ["empty", "occupied"]\nlearner = "uniform"\nfuser = "hedge"\nbudget = "none"\n'


def test_old_decisions_are_thinned_and_dropped_and_labels_stay(site):
    site.gateway(TASK + 'every = "20s"\nkeep = "30m"\nteaching.keep_timed = "1h"'), site.agent(FRESH_DESK)
    labelled = play(site, 1)[0]["round"]
    assert site.answer({"round": labelled, "class": "empty"})["ok"]
    gateway, sizes = site.folder / "state/tasks/office.db", []
    for _ in range(2):
        site.world.run(1.5 * HOUR)
        files = (gateway, site.folder / "state/agents/office/desk.db")
        sizes.append([rows(path, "PRAGMA page_count")[0][0] for path in files])
    assert all(later <= earlier + 2 for earlier, later in zip(*sizes, strict=True))
    ages = rows(gateway, "SELECT number, (SELECT max(at) FROM rounds) - at FROM rounds")
    assert [number for number, age in ages if age > HOUR + 120] == [labelled]
    assert site.status()["labels"] == 1


def test_after_a_day_one_decision_a_minute_is_left(site):
    site.gateway(TASK + 'teaching.keep_timed = "1m"')
    for _ in range(60):
        site.trigger()
        site.world.run(10)
    site.world.run(24 * HOUR + 120)
    assert rows(site.folder / "state/tasks/office.db", "SELECT count(*) FROM rounds") in ([(10,)], [(11,)])
    assert site.status()["rounds"] == 60


def test_memory_does_not_grow_with_the_rounds(site):
    site.gateway('[task.office]\nclasses = ["empty", "occupied"]\nbudget = "none"'), site.agent(FRESH_DESK)

    def allocated_after(rounds):
        for _ in range(rounds):
            site.publish("room/desk", {"co2": 500 + site.world.now % 100})
            site.publish("hb/office/trigger", {"key": f"part-{site.world.now}"})
            site.world.run(1)
        gc.collect()
        return sys.getallocatedblocks() - sum(len(site.all(leaf)) for leaf in ("decision", "state", "trigger"))  # kept

    warm = allocated_after(200)
    assert allocated_after(1200) - warm < 600  # one object left behind by each round would show


def test_an_agent_with_ten_second_rounds_syncs_once_in_five_minutes(site):
    statements = []

    class Traced(OnDisk):
        def open(self):
            db = super().open()
            db.set_trace_callback(lambda sql: statements.append((sql, site.world.now)))
            return db

    site.gateway(TASK + 'every = "10s"')
    (site.folder / "agent.toml").write_text(FRESH_DESK)
    config = agent_config.load(site.folder / "agent.toml")
    site.world.start(lambda env: agent.assemble(config, replace(env, medium=Traced)))
    site.publish("room/desk", {"co2": 500})
    site.world.run(HOUR / 2)
    level, saves = None, []
    for sql, at in statements:
        level = sql.split()[-1] if "synchronous" in sql else level
        saves += [at] if (sql, level) == ("COMMIT", "FULL") and at > 10 else []
    assert len(saves) == 5 and {at for sql, at in statements if sql == "COMMIT" and at > 10} == set(saves)
    assert min(later - earlier for earlier, later in pairwise(saves)) >= 300
