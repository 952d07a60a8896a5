"""A part passes only on what was measured of that very part."""

import pytest

TASK = '[task.line]\nclasses = ["ok", "bad"]\nnormal = "ok"\nbudget = "none"\n'
GAUGE = """
    [agent.gauge]
    task = "line"
    key = "id"
    sensor.bore = { mqtt = "bore", field = "mm" }
    sensor.length = { mqtt = "length", field = "mm" }
    rule.wide = { when = "bore > 13", then = "bad", else = "ok", always = true }
"""
SCALE = '[agent.scale]\ntask = "line"\nkey = "id"\nsensor.mass = { mqtt = "mass", field = "mm" }'
WHOLE = {"bore": 12, "length": 80, "mass": 250}


def part(site, key, **measured):
    for topic, value in measured.items():
        site.publish(topic, {"id": key, "mm": value})
    site.trigger(key), site.run(5)
    return site.last("decision")["class"], site.last("decision")["code"]


@pytest.fixture
def scale(site):
    site.gateway(TASK), site.agent(GAUGE)
    return site.agent(SCALE)


@pytest.mark.parametrize("skipped", ["length", "mass"])
def test_a_part_passes_once_every_sensor_has_measured_it(site, scale, skipped):
    assert part(site, "a", **{name: WHOLE[name] for name in WHOLE if name != skipped}) == (None, "unmeasured")
    assert part(site, "a", **{skipped: WHOLE[skipped]}) == ("ok", "rule")
    assert part(site, "b", **WHOLE | {skipped: None}) == (None, "unmeasured")


def test_a_station_that_is_offline_passes_no_part_and_keeps_none_from_being_rejected(site, scale):
    site.world.stop(scale)
    assert part(site, "a", **WHOLE) == (None, "unmeasured")
    assert part(site, "b", bore=14) == ("bad", "rule")


def test_requires_can_excuse_a_station_that_takes_only_samples(site):
    site.gateway(TASK + 'requires.ok = ["gauge"]'), site.agent(GAUGE), site.agent(SCALE)
    assert part(site, "a", bore=12, length=80)[0] == "ok"


@pytest.mark.parametrize(("first", "later"), [(WHOLE, 20), (WHOLE, 3 * 86_400), ({"mass": 250}, 2 * 3600)])
def test_a_key_that_is_used_again_needs_new_measurements(site, scale, first, later):
    part(site, "a", **first), site.run(later)
    assert part(site, "a", bore=12, length=80) == (None, "unmeasured")
    assert part(site, "a", mass=251)[0] == "ok"


def test_a_part_may_wait_for_days_between_stations_and_its_trigger_may_come_twice(site, scale):
    site.publish("mass", {"id": "a", "mm": 250}), site.run(3 * 86_400)
    site.publish("bore", {"id": "a", "mm": 12}), site.publish("length", {"id": "a", "mm": 80})
    assert [site.trigger("a")["class"], site.trigger("a")["class"]] == ["ok", "ok"]
