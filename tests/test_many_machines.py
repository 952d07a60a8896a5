"""One table for many like machines, and a new machine that starts from what another has learnt."""

import json
import tomllib
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from aggregator import config as gateway_config
from edge_agent import config as agent_config
from hb_runtime.errors import BadInput, Failure
from tests.support.site import Site

GATEWAY = """
    [task."{name}"]
    each = MACHINES
    classes = ["ok", "worn"]
    budget = "none"
"""
AGENT = """
    [agent.motor]
    each = MACHINES
    task = "{name}"
    sensor.amps = { mqtt = "plant/{name}/amps" }
"""


def agents(text):
    return agent_config.parse(tomllib.loads(text), Path("agent.toml")).agents


def start(site, machines, more=""):
    site.gateway(GATEWAY.replace("MACHINES", json.dumps(machines)) + more)
    site.agent(AGENT.replace("MACHINES", json.dumps(machines)) + more)


def decide(site, amps):
    site.publish(f"plant/{next(iter(site.config.tasks))}/amps", amps)
    site.run(60)
    return site.trigger()


def teach(site, labels):
    random = Random(0)
    for _ in range(labels):
        truth = random.choice(["ok", "worn"])
        round = decide(site, random.gauss(10 if truth == "ok" else 20, 1))["round"]
        assert site.answer({"round": round, "class": truth})["status"] == "learnt"


def test_placeholders_are_filled_and_keep_their_type():
    found = agents("""
        [agent."{name}-motor"]
        each = [{ name = "a", top = 10 }, { name = "b", top = 20 }]
        task = "{name}"
        sensor.x = { command = ["awk", "{{print}}", "{name}-{top}"], pattern = '\\d{3}', range = [0, "{top}"] }
    """)
    assert [(name, each.task) for name, each in found.items()] == [("a-motor", "a"), ("b-motor", "b")]
    options = found["b-motor"].sensors["x"].options
    assert (options.command, options.pattern, options.range) == (("awk", "{print}", "b-20"), r"\d{3}", (0, 20))


@pytest.mark.parametrize(
    ("machines", "message"),
    [
        ("[]", "agent.motor.each: expected a list of machines"),
        ('"a"', "agent.motor.each: expected a list of machines"),
        ('["a", "a"]', '"a/motor" is there twice'),
        ('[{ name = "a" }, { nmae = "b" }]', 'agent.motor.task: the machine \'b\' in "each" has no "name"'),
        ('["a/b"]', "cannot be a name"),
    ],
)
def test_a_mistake_in_the_list_is_named(machines, message):
    with pytest.raises(BadInput, match=message):
        agents(AGENT.replace("MACHINES", machines))


def test_tasks_must_differ_in_name():
    table = tomllib.loads(GATEWAY.replace("MACHINES", '["a", "b"]').replace('"{name}"', "pump"))
    with pytest.raises(BadInput, match=r'"pump" is there twice; .*\[task."\{name\}"\]'):
        gateway_config.parse(table, Path("gateway.toml"))


def test_each_machine_decides_on_its_own_sensors(site):
    start(site, ["p1", "p2"], 'start_from = "p2"')  # with both new, there is nothing to copy
    site.publish("plant/p2/amps", 10)
    assert list(site.trigger()["abstained"]) == ["motor"]
    assert decide(site, 10)["abstained"] == {}


def test_a_new_machine_starts_from_a_copy_and_then_goes_its_own_way(tmp_path):
    with closing(Site(tmp_path)) as site:
        start(site, ["old"])
        teach(site, 60)
    with closing(Site(tmp_path)) as site:
        start(site, ["new", "old"], 'start_from = "old"')
        for amps, truth in (20, "worn"), (10, "ok"):
            decision = [decide(site, amps) for _ in range(3)][-1]
            assert (decision["class"], decision["votes"]) == (truth, {"motor": truth})
            assert decision["confidence"] > 0.7
        for _ in range(15):  # under round numbers that the old machine has used too
            round = decide(site, 3)["round"]
            for truth in "ok", "worn":
                site.answer({"round": round, "class": truth})
    for first, truth in ("new", "worn"), ("old", "ok"):
        with closing(Site(tmp_path)) as site:
            start(site, [first], 'start_from = "old"')
            assert [decide(site, 3) for _ in range(3)][-1]["votes"] == {"motor": truth}
            assert [decide(site, 20) for _ in range(3)][-1]["votes"] == {"motor": "worn"}


def test_a_copy_from_nowhere_is_refused_until_it_is_mended(site):
    with pytest.raises(BadInput, match='start_from: there is no task "p3"'):
        start(site, ["p1"], 'start_from = "p3"')
    agent = AGENT.replace("MACHINES", '["p1"]')
    with pytest.raises(BadInput, match=r"start_from: there is no .*motor\.db"):
        site.agent(agent + 'start_from = "p3"')
    (site.folder / "other.db").write_text("no database" * 100)
    with pytest.raises(Failure, match=r"cannot copy from .*other\.db"):
        site.agent(agent + 'start_from = "other.db"')
