"""A label goes to the moment that it is about, or the answer is refused."""

import pytest

from protocol.public import timestamp

TASK = '[task.office]\nclasses = ["empty", "occupied"]\nevery = "10s"\nbudget = "none"\n'
DESK = """
    [agent.desk]
    task = "office"
    sensor.lux = { mqtt = "lux" }
    rule.lit = { when = "lux > 100", then = "occupied", else = "empty", always = true }
"""


@pytest.fixture
def gateway(site):
    running = site.gateway(TASK)
    site.agent(DESK), site.publish("lux", 5), site.run(25)
    return running


def decided(site, receipt):
    return next(each["class"] for each in site.all("decision") if each["round"] == receipt["round"])


def test_now_has_the_readings_of_the_tap_and_a_double_tap_counts_once(site, gateway):
    first = site.answer("empty")
    site.publish("lux", 400)
    second = site.answer("occupied")
    assert (decided(site, first), decided(site, second), second["status"]) == ("empty", "occupied", "learnt")
    assert site.answer("occupied")["status"] == "repeated"


def test_a_time_beside_a_change_stays_on_its_side(site, gateway):
    site.trigger(), site.publish("lux", 400), site.run(2)
    then = timestamp(site.world.wall())
    site.run(60)
    assert decided(site, site.answer({"time": then, "class": "occupied"})) == "occupied"


def test_a_tap_while_no_round_ran_is_refused_and_replaces_no_label(site, gateway):
    site.answer("empty"), site.world.stop(gateway), site.run(20)
    tap = {"class": "occupied", "given": timestamp(site.world.wall())}
    site.run(20), site.gateway(TASK)
    assert site.answer(tap)["status"] == "too-old"
    assert site.status()["labels_by_class"] == {"empty": 1, "occupied": 0}


def test_a_withdrawal_that_comes_twice_takes_back_one_label(site, gateway):
    for _ in range(4):
        site.answer("empty"), site.run(10)
    statuses = [site.answer({"withdraw": True})["status"] for _ in range(2)]
    statuses.append(site.answer({"withdraw": True, "id": 1})["status"])
    site.run(120)
    assert [*statuses, site.answer({"withdraw": True})["status"]] == ["withdrawn", "repeated", "withdrawn", "withdrawn"]
    assert site.status()["labels_by_class"]["empty"] == 1
