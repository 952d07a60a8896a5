import random

import pytest

from aggregator import queries
from aggregator.queries import labels
from aggregator.queries.advice import advise

TASK = '[task.press]\nclasses = ["fine", "worn", "fault"]\nbudget = "all"\nclusters = "off"\n'


def advice_after(site, rounds, sensors):
    """`sensors` gives each agent's signal, in units of its noise."""
    site.gateway(TASK)
    site.agent("".join(f'[agent.{name}]\ntask = "press"\nsensor.x = {{ mqtt = "{name}" }}\n' for name in sensors))
    draw = random.Random(0)
    for _ in range(rounds):
        worn = draw.random() < 0.4
        for name, signal in sensors.items():
            site.publish(name, str(draw.gauss(signal * worn, 1)))
        site.answer({"round": site.trigger()["round"], "class": "worn" if worn else "fine"})
    site.run(1)
    status = queries.status_of(site.config, "press")
    with queries.reading(site.config, "press") as db:
        return [each.text for each in advise(status, labels.recent(db))]


def test_an_agent_of_noise_and_a_missing_class_are_named(site):
    missing, useless = advice_after(site, 100, {"bearing": 6, "hall": 0})
    assert missing.startswith("No example of `fault` yet")
    assert useless.startswith("`hall` has added nothing in 100 labels")


@pytest.mark.parametrize(
    ("rounds", "sensors"),
    [(30, {"bearing": 6, "hall": 0}), (80, {"bearing": 6, "spare": 6}), (80, {"cellar": 0, "hall": 0})],
    ids=["too few labels", "each could stand in for the other", "nobody knows better"],
)
def test_no_agent_is_blamed_without_evidence(site, rounds, sensors):
    assert not [text for text in advice_after(site, rounds, sensors) if "added nothing" in text]


def test_an_agent_without_a_reading_is_a_problem_with_its_reason(site):
    site.gateway(TASK)
    site.agent('[agent.hall]\ntask = "press"\nsensor.lux = { mqtt = "hall", health = false }')
    site.trigger()
    site.world.run(2)
    problem, hint = advise(queries.status_of(site.config, "press"), [])
    assert problem.level == "problem" and problem.text.startswith("`hall` is not voting (lux: ")
    assert hint.text.startswith("No labels yet")
