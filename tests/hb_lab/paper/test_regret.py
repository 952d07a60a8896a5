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


def cost_of_exploring(T):
    """Theorem 1's first term, for the cells that this problem fills: each tries its worse rule D(T) + 1 times at most.

    The theorem's own sum is above any possible regret until T is in the billions, so no run could break it.
    """
    gaps = abs(2 * regret.LEVELS - 1)
    return gaps.sum() * (bounds.control(T, regret.FEATURES, alpha=1) + 1) / T


def check(overrides, labelled=1.0, **labels):
    short, long = (run(0, T, overrides, labelled, **labels) for T in (SHORT, LONG))
    assert long.agent <= cost_of_exploring(LONG) / labelled * (1 if labelled == 1 else 1.1), "it explored too much"
    assert long.agent < 0.75 * short.agent and long.ensemble < 0.75 * short.ensemble
    assert long.exploring < 0.75 * short.exploring


def test_regret_is_the_cost_of_exploring_and_falls():
    check(PLAIN)


def test_that_check_fails_for_a_learner_that_explores_a_fifth_more():
    with pytest.raises(AssertionError, match="it explored too much"):
        check((*PLAIN, "uniform.control_scale=1.2"))


@pytest.mark.parametrize(("overrides", "holds"), [(PLAIN, True), ((*PLAIN, "fusion.kappa=1"), False)])
def test_the_ensemble_adds_no_more_regret_than_hedge_may(overrides, holds):
    found = run(0, LONG, overrides, 1.0)
    assert (found.ensemble - found.agent <= bounds.hedge_regret(LONG, len(regret.SLOPES)) / LONG) == holds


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
    assert run(0, LONG, (), 1.0).agent < 1.1 * run(0, LONG, PLAIN, 1.0).agent


def test_missing_labels_cost_at_most_a_factor_of_one_over_q():
    check(PLAIN, labelled=0.7)
    full = run(0, LONG, PLAIN, 1.0).agent
    assert full < run(0, LONG, PLAIN, 0.7).agent <= 1.1 * full / 0.7


def test_wrong_labels_do_not_stop_it():
    check(PLAIN, wrong=0.15)
