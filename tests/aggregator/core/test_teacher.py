"""A teaching device gives labels only while it is known to live."""

import pytest

TASK = """
    [task.office]
    classes = ["empty", "occupied"]
    every = "1m"
    budget = "all"
    teaching.answers_from = { mqtt = "zigbee2mqtt/radar", map = { true = "occupied", false = "empty" } }
"""
DESK = '[agent.desk]\ntask = "office"\nsensor.hour = { clock = "hour" }'


def labels_in(site, minutes):
    before = site.status()["labels"]
    site.run(60 * minutes)
    return site.status()["labels"] - before


def problems(site):
    return [each["kind"] for each in site.last("health")["problems"]]


@pytest.fixture
def gateway(site):
    running = site.gateway(TASK)
    site.agent(DESK)
    for _ in range(20):
        site.publish("zigbee2mqtt/radar", True), site.run(60)
    assert (site.status()["labels"], problems(site)) == (20, [])
    return running


def test_one_that_misses_a_report_teaches_no_more_and_is_soon_a_problem(site, gateway, caplog):
    assert labels_in(site, 10) <= 1
    assert problems(site) == ["teacher"] and "the teaching device gives no labels" in caplog.text
    site.world.stop(gateway), site.publish("zigbee2mqtt/radar", True, retain=True), site.gateway(TASK)
    assert (labels_in(site, 10), problems(site)) == (0, ["teacher"])
    site.publish("zigbee2mqtt/radar", False)
    assert labels_in(site, 1.2) and not problems(site)


def test_one_that_is_said_to_be_offline_stops_at_once(site, gateway):
    site.publish("zigbee2mqtt/radar", False), site.publish("zigbee2mqtt/radar/availability", "offline")
    assert (labels_in(site, 2), problems(site)) == (0, ["teacher"])


def test_one_that_speaks_only_of_changes_is_believed_for_an_hour(site):
    site.gateway(TASK), site.agent(DESK), site.publish("zigbee2mqtt/radar", True)
    assert (labels_in(site, 90), problems(site)) == (60, [])
