"""Labels teach about the same in any order and at any delay, as when people label whole stretches afterwards."""

from itertools import permutations
from random import Random

import pytest

from hb_lab.offline import Task

HOME = {"awake": {"bed": 0, "phone": 1}, "asleep": {"bed": 1, "phone": 1}, "away": {"bed": 0, "phone": 0}}
WATTS = {"idle": 1.0, "running": 900.0}


def stretch(task, reading, rounds=200):
    return [task.predict(reading()) for _ in range(rounds)]


def right(decisions, truth):
    return sum(decision.class_ == truth for decision in decisions) / len(decisions)


@pytest.mark.parametrize("agents", [{"home": ["bed", "phone"]}, {"bed": ["bed"], "phone": ["phone"]}], ids=len)
@pytest.mark.parametrize("order", list(permutations(HOME)), ids="-".join)
def test_stretches_taught_one_after_another_are_all_kept(order, agents):
    task = Task(list(HOME), agents, budget="none", every="1m")
    for truth in order:
        for decision in stretch(task, HOME[truth].copy)[10::20]:
            task.learn(decision, truth)
    worst = min(right(stretch(task, HOME[truth].copy), truth) for truth in HOME)
    assert worst > (0.97 if len(agents) == 1 else 0.9)


@pytest.mark.parametrize("order", ["abcd", "adbc", "cadb", "dbac"])
def test_four_classes_that_two_agents_tell_apart_only_in_pairs_are_learnt_from_blocks(order):
    task = Task(list("abcd"), {"left": ["u"], "right": ["v"]}, budget="none")

    def rounds(truth):
        return stretch(task, dict(zip("uv", divmod("abcd".index(truth), 2), strict=True)).copy, 100)

    for truth in order:
        for decision in rounds(truth)[5::10]:
            task.learn(decision, truth)
    assert min(right(rounds(truth), truth) for truth in "abcd") >= 0.9


@pytest.mark.parametrize("arrangement", ["blocks", "reversed", "shuffled"])
@pytest.mark.parametrize("labels", [10, 100])
def test_labels_that_all_come_afterwards_teach_in_any_order(arrangement, labels):
    task, draw = Task(list(WATTS), {"plug": ["power"]}, budget="none"), Random(0)

    def rounds(truth, count):
        return stretch(task, lambda: {"power": WATTS[truth] * draw.uniform(0.8, 1.2)}, count)

    held = [(decision, truth) for truth in WATTS for decision in rounds(truth, 200)[:: 200 // labels]]
    arranged = {"blocks": held, "reversed": held[::-1], "shuffled": draw.sample(held, len(held))}[arrangement]
    for decision, truth in arranged:
        task.learn(decision, truth)
    assert min(right(rounds(truth, 50), truth) for truth in WATTS) > 0.95
