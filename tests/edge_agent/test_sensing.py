"""A value that was reported once, and not retained, outlasts the agent."""

import shutil

from tests.support.programs import DESK, OFFICE

BROKER = 'broker = "mqtt://localhost"\n'


def test_after_a_clean_stop(site):
    site.gateway(BROKER + OFFICE)
    agent = site.agent(BROKER + DESK)
    site.publish("room/desk", {"co2": 900})
    site.world.stop(agent)
    site.agent(BROKER + DESK)
    assert list(site.trigger()["votes"]) == ["desk"]


def test_after_a_crash_a_minute_later(site):
    site.gateway(BROKER + OFFICE)
    agent = site.agent(BROKER + DESK)
    site.publish("room/desk", {"co2": 900})
    site.world.run(61)
    shutil.copytree(site.folder / "state", site.folder / "crashed")
    site.world.stop(agent)
    site.agent(BROKER + 'state_dir = "crashed"' + DESK)
    assert list(site.trigger()["votes"]) == ["desk"]


def test_after_a_crash_of_an_agent_that_votes(site):
    site.gateway(BROKER + OFFICE + 'every = "1m"')
    agent = site.agent(BROKER + DESK)
    site.world.run(1000)
    site.publish("room/desk", {"co2": 900})
    site.world.run(362)
    shutil.copytree(site.folder / "state", site.folder / "crashed")
    site.world.stop(agent)
    site.agent(BROKER + 'state_dir = "crashed"' + DESK)
    assert list(site.trigger()["votes"]) == ["desk"]
