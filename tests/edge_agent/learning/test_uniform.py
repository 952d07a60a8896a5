import math
import random

import pytest

from edge_agent.learning import Feature, iup
from edge_agent.learning.uniform import Uniform
from protocol.spec import TaskSpec, UniformSettings

UNIT = [Feature("x", (0.0, 1.0))]


def make(features=UNIT, seed=0, **settings):
    return Uniform(TaskSpec(("a", "b"), "uniform", UniformSettings(**settings), seed), features)


def step(learner, x, y):
    reading = x if isinstance(x, dict) else {"x": x}
    vote, memo = learner.predict(reading)
    learner.learn(reading, memo, y)
    return vote


def look(learner, x):
    return learner.predict(x if isinstance(x, dict) else {"x": x})[0]


@pytest.mark.parametrize("seed", range(4))
def test_a_trace_of_figure_2(seed):
    """m = 2 and D = 0. After two rounds of class b, whichever came first, rule a stands at 0/1 and rule b at 1/1."""
    learner = make(seed=seed, m=2, control=0, update="chosen")
    first, second = step(learner, 0.1, 1), step(learner, 0.4, 1)
    assert first.exploring and second.exploring
    assert {first.choice, second.choice} == {0, 1}
    for y in (0, 0, 0):  # b falls to 1/2, 1/3 and 1/4, and stays ahead: a is not chosen, so it stays at 0/1
        vote = step(learner, 0.2, y)
        assert (vote.probs, vote.exploring) == ((0.0, 1.0), False)
    assert step(learner, 0.5, 0).exploring  # the other cube
    assert step(learner, 1.0, 0).exploring  # exactly 1 is in the last cube
    vote = step(learner, 0.7, 0)
    assert (vote.probs, vote.exploring) == ((1.0, 0.0), False)


@pytest.mark.parametrize("update", ["chosen", "all"])
def test_every_round_follows_the_formulas_of_theorem_1(update):
    """T = 3000, d = 2 and alpha = 1/2 give m = ceil(3000 ** (2/7)) = 10 and D(t) = t ** (2/7) * ln t."""
    learner = make([Feature(name, (0.0, 1.0)) for name in "uv"], horizon=3000, alpha=0.5, update=update, guess="random")
    draw, N, pi_hat, phases = random.Random(0), {}, {}, set()
    for t in range(1, 1501):
        u, v = draw.uniform(0.25, 0.45), draw.uniform(0.9, 1.0)
        y, p = int(draw.random() < 0.2 + 0.6 * (u > 0.4)), (int(u * 10), int(v * 10))
        vote = step(learner, {"u": u, "v": v}, y)
        under_explored = [f for f in (0, 1) if N.get((f, p), 0) <= t ** (2 / 7) * math.log(t)]
        assert vote.exploring == bool(under_explored)
        if under_explored:
            assert vote.choice in under_explored
        else:
            assert pi_hat[vote.choice, p] >= pi_hat[1 - vote.choice, p] - 1e-12
        for f in [vote.choice] if update == "chosen" else [0, 1]:
            n = N.get((f, p), 0)
            pi_hat[f, p], N[f, p] = (pi_hat.get((f, p), 0) * n + (f == y)) / (n + 1), n + 1
        phases.add((vote.exploring, vote.choice))
    assert len(phases) == 4


def test_an_exploring_choice_is_random_and_depends_on_the_seed():
    choices = [
        [look(learner, 0.5).choice for _ in range(200)] for learner in (make(seed=s, update="chosen") for s in (0, 1))
    ]
    assert choices[0] != choices[1]
    assert all(75 < sum(each) < 125 for each in choices)


def test_a_label_updates_all_rules_by_default():
    learner = make(m=2, control=0)
    step(learner, 0.1, 1)
    vote = look(learner, 0.1)
    assert (vote.choice, vote.exploring) == (1, False)


def test_control_scale_multiplies_d():
    learner = make(m=1, control=2, control_scale=2)
    assert [step(learner, 0.5, 0).exploring for _ in range(7)] == [True] * 5 + [False] * 2


def test_a_late_label_updates_the_cell_and_the_rule_of_its_own_round():
    learner = make(m=2, control=0, update="chosen")
    early, memo = learner.predict({"x": 0.1})
    for _ in range(5):
        step(learner, 0.9, 0)
    learner.learn({"x": 0.1}, memo, 1)
    assert {look(learner, 0.1).choice for _ in range(20)} == {1 - early.choice}  # the one rule still to be explored


def test_without_a_horizon_the_grid_gets_finer_and_keeps_its_labels():
    """With d = 1, m is 2 up to T = 16, and 3 from T = 32."""
    learner = make(control=0)
    for _ in range(5):
        for x, y in ((0.1, 0), (0.1, 0), (0.4, 1)):
            step(learner, x, y)
    assert look(learner, 0.4).choice == 0
    step(learner, 0.9, 0)
    assert [(vote.choice, vote.exploring) for vote in (look(learner, 0.1), look(learner, 0.4))] == [(0, 0), (1, 0)]


def test_each_category_has_its_own_cell():
    learner = make([Feature("x")], m=1, control=0)
    for door, y in (("open", 1), ("shut", 0), ("ajar", 1)):
        assert step(learner, door, y).exploring
    votes = [look(learner, door) for door in ("open", "shut", "ajar")]
    assert [(vote.choice, vote.exploring) for vote in votes] == [(1, False), (0, False), (1, False)]


def test_a_declared_range_clamps():
    learner = make([Feature("x", (400.0, 1200.0))], m=2, control=0)
    step(learner, 500.0, 0)
    step(learner, 1100.0, 1)
    assert [(vote.choice, vote.exploring) for vote in (look(learner, -1e9), look(learner, 1e9))] == [(0, 0), (1, 0)]


def test_a_frozen_range_is_learnt_again_when_the_readings_leave_it():
    learner, draw = make([Feature("x")], m=4, control=0), random.Random(0)
    for _ in range(1100):
        step(learner, draw.random(), 0)
    assert look(learner, 100.0).exploring
    for _ in range(200):
        x = draw.choice([60.0, 100.0])
        step(learner, x, int(x > 80))
    assert (look(learner, 60.0).choice, look(learner, 100.0).choice) == (0, 1)


def test_an_empty_cell_borrows_its_guess_from_the_nearest():
    learner = make(m=10, control=0)
    step(learner, 0.05, 0)
    step(learner, 0.95, 1)
    assert [(vote.choice, vote.exploring) for vote in (look(learner, 0.3), look(learner, 0.7))] == [(0, 1), (1, 1)]


def test_cells_are_kept_sparsely_and_the_busiest_stay(monkeypatch):
    monkeypatch.setattr(iup, "MOST_CELLS", 50)
    names, draw = [f"x{i}" for i in range(30)], random.Random(0)
    learner = make([Feature(name, (0.0, 1.0)) for name in names], m=1000, control=0, guess="random")
    busy = dict.fromkeys(names, 0.5)
    for x in [busy, busy, *({name: draw.random() for name in names} for _ in range(300))]:
        step(learner, x, 1)
    assert len(learner.learnt()["features"]["x0"]["places"]) <= 50
    assert not look(learner, busy).exploring


def test_the_interval_holds_the_accuracy_of_the_chosen_rule_and_narrows():
    missed, widths = 0, []
    for seed in range(100):
        learner, draw = make(seed=seed, m=1), random.Random(seed)
        votes = [step(learner, 0.5, int(draw.random() < 0.6)) for _ in range(101)]
        assert votes[0].interval == (0.0, 1.0)
        low, high = votes[100].interval
        missed += not low <= (0.4, 0.6)[votes[100].choice] <= high
        widths.append(high - low)
    assert missed <= 10
    assert widths == pytest.approx([2 * math.sqrt(math.log(40) / 200)] * 100)


def test_it_follows_readings_that_move_but_not_a_change_of_meaning():
    learner = make(m=2, control=0)
    for _ in range(50):
        step(learner, 0.1, 0)
    assert [step(learner, 0.9, 1).choice for _ in range(5)][1:] == [1] * 4
    assert [step(learner, 0.1, 1).choice for _ in range(50)] == [0] * 50
