import pytest

AGENT = """
    [agent.desk]
    task = "office"
    sensor.co2 = { mqtt = "co2" }
    rule.stuffy = { when = "co2 > 800", then = "occupied", else = "empty" }
"""


@pytest.fixture
def room(site):
    def start(settings):
        site.gateway(f'[task.office]\nclasses = ["empty", "occupied"]\nevery = "10s"\nbudget = "none"\n{settings}')
        site.agent(AGENT)

    return start


def hold(site, co2, seconds):
    site.publish("co2", co2)
    site.world.run(seconds)
    return site.last("decision")["class"], site.last("state")


def test_a_blip_shows_in_the_decision_and_not_in_the_state(site, room):
    room('output.hold = "1m"')
    assert hold(site, 400, 30) == ("empty", "empty")
    assert hold(site, 900, 50) == ("occupied", "empty")
    assert hold(site, 400, 20) == ("empty", "empty")
    assert hold(site, 900, 80) == ("occupied", "occupied")
    assert hold(site, "unavailable", 80) == (None, "unknown")
    assert site.all("state") == ["unknown", "empty", "occupied", "unknown"]
    assert site.world.retained["hb/office/state"] == b"unknown"


def test_a_doubtful_decision_is_unknown(site, room):
    room("output.min_confidence = 1")
    assert hold(site, 400, 30) == ("empty", "unknown")


def test_a_costly_class_is_never_held_back(site, room):
    room('output.hold = "1h"\nmax_miss_rate.occupied = 0.1')
    assert hold(site, 400, 30) == ("empty", "empty")
    assert hold(site, 900, 20) == ("occupied", "occupied")
