"""An agent that judges a machine only while it runs."""

from random import Random

import pytest

from hb_runtime.errors import BadInput

GATEWAY = """
    [task.pump]
    classes = ["ok", "failing"]
    normal = "ok"
"""
AGENT = """
    [agent.motor]
    task = "pump"
    only_when = "running == on"
    sensor.running = { mqtt = "running" }
    sensor.amps = { mqtt = "amps" }
"""


def decide(site, running, amps):
    site.publish("running", running)
    site.publish("amps", amps)
    return site.trigger()


def test_a_stopped_machine_is_not_judged_and_does_not_become_normal(site):
    site.gateway(GATEWAY)
    site.agent(AGENT)
    random = Random(0)
    for _ in range(2):
        for _ in range(100):
            stopped = decide(site, "OFF", 0)
            assert (stopped["class"], stopped["asked"]) == (None, False)
        for _ in range(100):
            decide(site, "ON", random.gauss(12, 0.1))
    assert stopped["abstained"] == {"motor": "only_when does not hold"}
    assert [decide(site, "ON", amps)["class"] for amps in (12, 10)] == ["ok", "failing"]
    assert decide(site, "unavailable", 12)["abstained"] == {"motor": "only_when lacks a sensor's value"}
    assert site.last("state") == "unknown"


def test_a_mistake_is_named(site):
    with pytest.raises(BadInput, match=r"agent\.motor\.only_when: this agent has no feature 'runing'"):
        site.agent(AGENT.replace("running ==", "runing =="))
