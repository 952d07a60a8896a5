"""What a task claims to know: nothing that was not taught, and always what the user said is certain."""

from random import Random

import pytest

BROKER = 'broker = "mqtt://localhost"\n'
PARTS = BROKER + '[task.parts]\nclasses = ["ok", "bad", "rework"]\nbudget = "none"\n'
GAUGE = '[agent.gauge]\ntask = "parts"\nsensor.width = { mqtt = "gauge", max_age = "30s" }\n'
CAMERA = '[agent.camera]\ntask = "parts"\nsensor.shine = { mqtt = "camera" }\n'


def part(site, label=None, **values):
    site.run(1)
    for topic, value in values.items():
        site.publish(topic, value)
    decision = site.trigger()
    if label:
        assert site.answer({"round": decision["round"], "class": label})["ok"]
    return decision


@pytest.mark.parametrize("learner", ["adaptive", "uniform"])
def test_the_state_is_unknown_until_something_is_taught(site, learner):
    site.gateway(PARTS + f'learner = "{learner}"'), site.agent(BROKER + GAUGE)
    decisions = [part(site, gauge=width) for width in range(20)]
    assert {each["code"] for each in decisions} == {"untaught"}
    assert learner == "uniform" or {(each["class"], each["confidence"]) for each in decisions} == {(None, 0)}
    assert set(site.all("state")) <= {"unknown"}
    part(site, "bad", gauge=5)
    for width in range(-50, 50, 5):
        part(site, gauge=width)
    assert set(site.all("state")) - {"unknown"} == {"bad"}


def test_a_rule_teaches_its_class_and_no_other(site):
    site.gateway(PARTS), site.agent(BROKER + GAUGE + 'rule.wide = { when = "width > 10", then = "rework" }')
    part(site, gauge=3)
    assert site.last("state") in (None, "unknown")
    part(site, gauge=12)
    assert site.last("state") == "rework"


@pytest.mark.parametrize(("always", "decided"), [("true", "bad"), ("false", "ok")])
def test_a_rule_that_always_holds_is_not_outvoted_by_labels_or_agents_and_does_not_wait(site, always, decided):
    rule = f'rule.wide = {{ when = "width > 10", then = "bad", always = {always} }}\n'
    site.gateway(PARTS + 'output = { hold = "1h" }'), site.agent(BROKER + GAUGE + rule + CAMERA)
    part(site, "ok", gauge=5, camera=1), site.run(3600), part(site), site.run(3600)
    for _ in range(30):
        part(site, "ok", gauge=12, camera=1), part(site, "ok", gauge=5, camera=1)
    decision = part(site, gauge=12, camera=1)
    assert (decision["class"], site.last("state")) == (decided, decided)
    assert (decision.get("reason") == "the rule wide of gauge always holds") == (always == "true")


def test_a_class_is_not_decided_while_an_agent_that_it_requires_is_silent(site):
    site.gateway(PARTS + 'requires = { ok = ["gauge"] }\noutput = { hold = "1h" }')
    site.agent(BROKER + GAUGE + CAMERA)
    for _ in range(10):
        part(site, "ok", gauge=5, camera=1), part(site, "bad", gauge=5, camera=9)
    assert part(site, gauge=5, camera=1)["class"] == "ok"
    site.run(60)
    blind = part(site, camera=1)
    assert (blind["class"], site.last("state")) == (None, "unknown")
    assert "requires a vote from gauge" in blind["reason"]
    assert part(site, camera=9)["class"] == "bad"


def test_the_accuracy_names_the_classes_that_no_answer_has_checked(site):
    site.gateway(PARTS.replace('"none"', '"100%"') + "spot_checks = 1"), site.agent(BROKER + GAUGE)
    for _ in range(15):
        part(site, "ok", gauge=5), part(site, "bad", gauge=12)
    site.run(5)
    assert site.status()["accuracy"]["unchecked"] == ["rework"]


def test_a_task_that_changes_its_learner_does_as_well_as_one_that_began_with_it(site):
    draw, widths = Random(1), {"ok": 400, "bad": 900, "rework": 1400}

    def parts(count, taught):
        truths = draw.choices(list(widths), k=count)
        return [part(site, taught and each, gauge=draw.gauss(widths[each], 60))["class"] == each for each in truths]

    gateway = site.gateway(PARTS)
    site.agent(BROKER + GAUGE)
    parts(450, taught=True)
    site.world.stop(gateway)
    site.gateway(PARTS + 'learner = "uniform"'), site.run(5)
    assert sum(parts(100, taught=False)) >= 90
