"""Theorems 1 and 2 and the paper's extensions, on a problem whose accuracies are known."""

from functools import cache
from random import Random

import pytest

from edge_agent.learning import Feature
from hb_lab.offline import Task
from hb_lab.paper import regret
from hb_maths import bounds

SHORT, LONG = 600, 6000
PLAIN = ("budget=all", "fusion.active=false")  # as the theorems have it; the preset is the two extensions

run = cache(regret.run)


def check(overrides, **labels):
    short, long = run(0, SHORT, overrides, **labels), run(0, LONG, overrides, **labels)
    for found in (short, long):
        assert found.agent <= found.theorem_1 and found.ensemble <= found.theorem_2
    assert long.agent < 0.75 * short.agent and long.ensemble < 0.75 * short.ensemble, "average regret did not fall"
    assert long.exploring < 0.75 * short.exploring


def test_regret_stays_under_the_theorems_and_falls():
    check(PLAIN)


def test_that_check_fails_for_a_learner_that_never_exploits():
    with pytest.raises(AssertionError, match="average regret did not fall"):
        check((*PLAIN, "uniform.control=1e15"))


def test_the_ensemble_adds_no_more_regret_than_hedge_may():
    found = run(0, LONG, PLAIN)
    assert found.ensemble - found.agent <= bounds.hedge_regret(LONG, len(regret.SLOPES)) / LONG


@pytest.mark.parametrize(("overrides", "holds"), [(PLAIN, True), ((), False)])
def test_hedges_bound_needs_every_label_and_every_agent(overrides, holds):
    """Both agents' cells fill in step, so under the preset they explore together and neither is ever charged."""
    agents = {name: [Feature(name, (0, 1))] for name in ("good", "weak")}
    uniform = {"horizon": LONG, "control": 20}
    task, draw, excess = Task(["a", "b"], agents, preset="paper", uniform=uniform, overrides=overrides), Random(0), 0
    for _ in range(LONG // 2):
        flipped = draw.random() < 0.3
        for y, label in enumerate("ab"):
            decision = task.predict({"good": y, "weak": y ^ flipped})
            excess += (decision.class_ != label) - (decision.votes["good"].choice != y)
            if decision.asked:
                task.learn(decision, label)
    assert (excess <= bounds.hedge_regret(LONG, len(agents))) == holds


def test_labels_of_exploring_rounds_are_enough():
    check(())
    assert run(0, LONG, ()).agent < 1.1 * run(0, LONG, PLAIN).agent


def test_missing_labels_cost_at_most_a_factor_of_one_over_q():
    check(PLAIN, labelled=0.7)
    full = run(0, LONG, PLAIN).agent
    assert full < run(0, LONG, PLAIN, labelled=0.7).agent <= 1.1 * full / 0.7


def test_wrong_labels_do_not_stop_it():
    check(PLAIN, wrong=0.15)
