"""What is made of a recorded history: a chart, the cycles that make a plug worth a task, and a taught task."""

import shutil
import time
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest

from edge_agent.config import parse_agent
from hb_hub.chart import series
from hb_hub.config_files import Draft
from hb_hub.history import Mark, learnt, recorded_entities
from hb_hub.proposals import count_cycles
from hb_lab.site import Site

DAY = 86_400
WASHER = '[task.washer]\nclasses = ["idle", "running"]\nevery = "1m"\n'
PLUG = """
home_assistant = { url = "URL", token_file = "token" }
[agent.plug]
task = "washer"
sensor.kw = { entity = "sensor.plug", scale = 0.001 }
"""
FUSER = """
class First:
    def __init__(self, spec): pass
    def fuse(self, votes): return next(iter(votes.values())).probs, None
    def learn(self, memo, y): pass
"""


def test_a_chart_keeps_a_short_peak_and_none_of_the_rows():
    tracemalloc.start()
    found = series(((at, "2000" if at == 500 else str(at % 7)) for at in range(40_000)), 0, 40_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.steps[3:6], found.scale) == ([(0, 6), (0, 2000), (0, 6)], "0 to 2000")
    assert peak < 1_000_000


@pytest.mark.parametrize(
    ("on", "every", "watts", "cycles"),
    [
        (5400, 2 * DAY, 2000, 5),
        (180, DAY / 4, 2000, 0),
        (1500, 4500, 300, 0),
        (10_000, DAY, 90, 0),
        (DAY / 2, DAY, 900, 0),
    ],
    ids=["washer", "kettle", "freezer", "television", "heater"],
)
def test_only_an_appliance_with_cycles_has_any(on, every, watts, cycles):
    states = [(at, str(watts if at % every < on else 1.5)) for at in range(0, 10 * DAY, 60)]
    assert count_cycles(series(states, 0, 10 * DAY).steps) == cycles


@pytest.mark.parametrize("own_fuser", [False, True])
def test_a_history_is_learnt_with_the_keys_that_were_written_by_hand(tmp_path, home_assistant, own_fuser):
    now = time.time()
    for ago in range(120, 0, -2):
        home_assistant.set("sensor.plug", 1500 if ago > 60 else 2, now - 60 * ago)
    (tmp_path / "token").write_text(home_assistant.token)
    (tmp_path / "mine.py").write_text(FUSER)
    (tmp_path / "gateway.toml").write_text(WASHER + 'fuser = "mine:First"' * own_fuser)
    (tmp_path / "agent.toml").write_text(PLUG.replace("URL", home_assistant.url))
    marks = [Mark("running", now - 7000, now - 3700), Mark("idle", now - 3500, now - 100)]
    with learnt(Draft(tmp_path).check(), "washer", marks, lambda share: None) as found:
        shutil.copytree(found.folder / "state", tmp_path / "state")
    with closing(Site(tmp_path, now + 60)) as site:
        site.gateway((tmp_path / "gateway.toml").read_text())
        site.agent('[agent.plug]\ntask = "washer"\nsensor.kw = { mqtt = "kw" }')
        for kilowatts, name in ((1.5, "running"), (0.002, "idle")):
            site.publish("kw", kilowatts)
            site.run(300)
            assert site.last("decision")["votes"] == {"plug": name}


def test_the_state_of_an_entity_does_not_stand_in_for_its_attribute():
    sensors = {"plug": {"entity": "sensor.plug"}, "volts": {"entity": "sensor.plug", "query": "voltage"}}
    agent = parse_agent("plug", {"task": "washer", "sensor": sensors}, Path())
    assert recorded_entities(agent) == {"plug": "sensor.plug"}
