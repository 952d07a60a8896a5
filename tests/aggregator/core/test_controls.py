"""The topics `set`, `asking` and `change`."""

import pytest

from tests.support.fake_agent import FakeAgent
from tests.support.programs import DESK, OFFICE

BROKER = 'broker = "mqtt://localhost"\n'


def start(site, budget="all"):
    site.world.close()
    site.gateway(BROKER + OFFICE.replace('"all"', f'"{budget}"'))


def test_a_paused_task_decides_and_learns_but_asks_nothing_even_after_a_restart(site):
    start(site)
    site.publish("hb/office/set", {"paused": True})
    start(site)
    site.agent(BROKER + DESK)
    site.publish("room/desk", {"co2": 900})
    assert site.last("asking") == {"paused": True, "budget": "all", "per_day": None}
    assert not site.trigger()["asked"]
    assert site.answer("occupied")["status"] == "learnt"
    assert site.status()["paused"]
    site.publish("hb/office/set", {"paused": False})
    assert site.trigger()["asked"]


def test_a_new_budget_sets_the_rate_at_which_questions_come_back(site):
    start(site, "1/week")
    site.agent(BROKER + DESK)
    for co2 in range(400, 1400, 10):
        site.publish("room/desk", {"co2": co2})
        site.answer({"round": site.trigger()["round"], "class": ["empty", "occupied"][co2 // 10 % 2]})
    left = site.status()["budget_left"]
    assert left <= 18  # so that two more fit
    site.publish("hb/office/set", {"budget": "1/minute", "paused": True})
    site.run(120)
    site.trigger()
    assert site.status()["budget_left"] == left + 2


def test_of_a_budget_that_was_set_and_that_in_the_config_the_later_counts(site):
    start(site, "20/day")
    site.publish("hb/office/set", {"budget": "7/week"})
    start(site, "20/day")
    assert (site.last("asking")["per_day"], site.status()["budget"]) == (1, "7/week")
    for configured in ("5/day", "20/day"):
        start(site, configured)
        assert site.last("asking")["budget"] == site.status()["budget"] == configured


@pytest.mark.parametrize("bad", ["", "on", {"pause": True}, {"paused": True, "budget": "lots"}, {"budget": 5}])
def test_a_bad_setting_changes_nothing(site, bad):
    start(site)
    site.publish("hb/office/set", bad)
    status = site.status()
    assert (status["paused"], status["budget"], status["dropped"]) == (False, "all", {"malformed": 1})


def test_each_change_of_class_is_told_once_whatever_comes_between(site):
    changes = []

    def decide(*votes):
        start(site)
        agent = FakeAgent(site, "desk")
        for vote in votes:
            site.publish("hb/office/trigger", b"")
            agent.vote(vote) if vote else site.run(31)

    site.world.listen("hb/office/change", changes.append)
    decide((1, 0), (1, 0), None, (1, 0), None)
    decide((1, 0), None, (0, 1))
    assert changes == [b'{"class":"empty","previous":null}', b'{"class":"occupied","previous":"empty"}']
