"""Renaming a class, with `formerly`."""

import json
import math

import pytest

from aggregator import queries
from hb_runtime.errors import BadInput
from tests.support.site import Site

GATEWAY = """
    [task.office]
    classes = ["{}", "{}"]
    every = "1m"
    budget = "none"
    max_miss_rate."{}" = 0.2
    {}
"""
AGENTS = """
    [agent.desk]
    task = "office"
    sensor.co2 = { mqtt = "desk" }
    [agent.hall]
    task = "office"
    sensor.light = { mqtt = "hall" }
"""
RULES = """
    rule.dark = { when = "light < 25", then = "empty", always = true }
    rule.glare = { when = "light > 90", then = "vacant", always = true }
"""


def gateway(site, low="empty", high="occupied", formerly=""):
    return site.gateway(GATEWAY.format(low, high, high, formerly and f"formerly = {{ {formerly} }}"))


def play(site, minutes, low="empty", high="occupied"):
    """Returns each round's probability of the class `high`."""
    shares = []
    for minute in minutes:
        level = math.sin(minute / 3)
        site.publish("desk", str(700 + 300 * level))
        site.publish("hall", str(50 + 40 * math.sin(minute / 3 + 0.5)))
        site.run(60)
        decision = site.last("decision")
        shares.append(decision["probabilities"].get(high))
        if minute % 2:
            assert site.answer({"round": decision["round"], "class": high if level > 0 else low})["ok"]
    return shares


@pytest.mark.parametrize(
    ("low", "high", "formerly"),
    [
        ("vacant", "in use", 'vacant = "empty", "in use" = "occupied"'),
        ("occupied", "empty", 'occupied = "empty", empty = "occupied"'),
    ],
)
def test_a_renamed_task_decides_and_learns_exactly_like_one_that_was_not(tmp_path, low, high, formerly):
    def story(folder, *names):
        folder.mkdir()
        site = Site(folder)
        first, _ = gateway(site), site.agent(AGENTS)
        play(site, range(40))
        early = site.last("decision")["round"]
        site.world.stop(first)
        gateway(site, *names)
        site.run(2)
        assert site.answer({"round": early, "withdraw": True})["ok"]  # so that the stored log is learnt again
        shares, status = play(site, range(40, 60), *names[:2]), site.status()
        site.close()
        return shares, list(status["labels_by_class"].values()), list(status["max_miss_rate"].values())

    plain = story(tmp_path / "plain")
    assert story(tmp_path / "renamed", low, high, formerly) == plain
    assert max(plain[0]) > 0.8 and min(plain[0]) < 0.2


def test_nothing_that_people_read_has_the_old_name_and_it_can_be_had_back(site):
    program, _ = gateway(site), site.agent(AGENTS)
    play(site, range(26))
    assert site.answer({"class": "occupied", "for": "1h"})["ok"]
    counts = list(site.status()["labels_by_class"].values())
    for name, formerly, old in (("busy", 'busy = "occupied"', "occupied"), ("occupied", "", "busy")):
        site.world.stop(program)
        program = gateway(site, "empty", name, formerly)
        site.run(1)
        status = site.status()
        assert status["labels_by_class"] == dict(zip(("empty", name), counts, strict=True))
        assert site.last("state") == status["span"]["class"] == name
        with queries.reading(site.config, "office") as db:
            stored = [db.execute(f"SELECT * FROM {table}").fetchall() for table in ("rounds", "labels", "answers")]
        assert old not in json.dumps(status) + str(stored)


def test_a_rule_may_use_either_name(site):
    gateway(site, "vacant", "occupied", 'vacant = "empty"')
    site.agent(AGENTS + RULES)
    for light in ("10", "95"):
        site.publish("hall", light)
        site.run(60)
        assert site.last("decision")["class"] == "vacant"


@pytest.mark.parametrize(
    ("low", "high", "formerly", "way_out"),
    [
        ("vacant", "occupied", "", 'write formerly."vacant" = "empty"'),
        ("away", "occupied", "", 'rename it with formerly.NEW = "empty"'),
        ("away", "occupied", 'away = "vacant"', 'rename it with formerly.NEW = "empty"'),
        ("vacant", "empty", 'vacant = "empty"', 'add "empty" = "empty 2"'),
        ("vacant", "occupied", 'vacnat = "empty"', 'did you mean "vacant"'),
    ],
)
def test_a_rename_that_would_lose_labels_is_refused(site, low, high, formerly, way_out):
    program, _ = gateway(site, "vacant", "occupied", 'vacant = "empty"'), site.agent(AGENTS)
    play(site, range(14), "vacant")
    site.world.stop(program)
    with pytest.raises(BadInput) as refusal:
        gateway(site, low, high, formerly)
    assert way_out in refusal.value.message


def test_a_class_named_unknown_is_refused_and_can_be_renamed(site):
    with pytest.raises(BadInput, match=r'formerly.NEW = "Unknown"'):
        gateway(site, low="Unknown")
    gateway(site, low="stranger", formerly='stranger = "Unknown"'), site.agent(AGENTS)
    play(site, range(30), low="stranger")
    assert "stranger" in site.all("state")


def test_an_order_of_classes_that_would_change_a_plc_s_numbers_is_refused(site):
    task = '[task.pump]\nclasses = {}\nplc.modbus = "tcp://127.0.0.1"\nplc.state = 1\n'
    for classes in (["ok", "fault"], ["ok", "fault", "dry"]):
        running = site.gateway(task.format(classes))
        site.trigger(), site.world.stop(running)
    with pytest.raises(BadInput, match="PLC") as refusal:
        site.gateway(task.format(["fault", "ok", "dry"]))
    codes = refusal.value.message.partition("add ")[2]
    assert codes == 'plc.codes = { "ok" = 1, "fault" = 2, "dry" = 3 }'
    site.gateway(task.format(["fault", "ok", "dry"]) + codes)
