import math
from random import Random
from statistics import fmean

import numpy as np
import pytest

from aggregator.fusion import Fused
from aggregator.fusion.threshold import Threshold
from hb_runtime.store.plain import pack, unpack
from protocol.spec import TaskSpec

SPEC = TaskSpec(("ok", "failure"))


def play(threshold, count, labelled=lambda p: True, stretch=1.0, seed=0):
    """Each round's choice and class. One in twenty is a failure, and lies two deviations from the rest."""
    draw, rounds = Random(seed), []
    for _ in range(count):
        y = int(draw.random() < 0.05)
        p = 1 / (1 + math.exp(-stretch * (2 * draw.gauss(2 * y, 1) - 2 - math.log(19))))
        choice, memo = threshold.choose(Fused(np.array([1 - p, p]), int(p > 0.5)))
        if labelled(p):
            threshold.learn(unpack(pack(memo)), y)
        rounds.append((choice, y))
    return rounds


def rates(rounds):
    return fmean(not choice for choice, y in rounds if y), fmean(choice for choice, y in rounds if not y)


@pytest.mark.parametrize("stretch", [0.5, 1, 1.5], ids=["timid", "calibrated", "rash"])
def test_it_holds_the_miss_rate_with_few_false_alarms(stretch):
    misses, false_alarms = rates(play(Threshold(SPEC, {"failure": 0.2}), 5000, stretch=stretch)[1500:])
    assert misses <= 0.22
    assert false_alarms < 0.25  # the best possible at this limit is 0.12


def test_it_holds_the_miss_rate_when_mostly_suspect_rounds_are_labelled():
    draw = Random(1)
    rounds = play(Threshold(SPEC, {"failure": 0.2}), 8000, lambda p: p > 0.2 or draw.random() < 0.05)
    misses, false_alarms = rates(rounds[2000:])
    assert misses <= 0.28
    assert false_alarms < 0.25


def test_without_a_limit_or_an_example_the_likeliest_class_stands():
    plain = play(Threshold(SPEC, {}), 2000)
    assert rates(plain)[0] > 0.5
    assert play(Threshold(SPEC, {"failure": 0.2}), 2000, lambda p: False) == plain


def test_labels_for_rounds_from_before_the_agents_knew_anything_do_not_mislead_it():
    threshold = Threshold(SPEC, {"failure": 0.2})
    for t in range(500):
        threshold.learn(threshold.choose(Fused(np.array([0.5, 0.5]), 0))[1], int(t % 10 == 0))
    misses, false_alarms = rates(play(threshold, 3000, lambda p: False))
    assert misses < 0.3
    assert false_alarms < 0.3


def test_it_says_when_there_are_too_few_examples():
    threshold = Threshold(SPEC, {"failure": 0.2})
    examples = sum(y for _, y in play(threshold, 100))
    assert threshold.report() == {"failure": {"limit": 0.2, "examples": examples, "enough": False}}
    play(threshold, 400, seed=1)
    assert threshold.report()["failure"]["enough"]


def test_a_loaded_dump_behaves_the_same():
    original, copy = Threshold(SPEC, {"failure": 0.2}), Threshold(SPEC, {"failure": 0.2})
    play(original, 400)
    copy.load(*unpack(pack([original.seen(), original.learnt()])))
    assert play(copy, 400, seed=1) == play(original, 400, seed=1)


def test_a_class_with_no_probability_is_never_called():
    threshold = Threshold(SPEC, {"failure": 0.03})
    for t in range(100):
        choice, memo = threshold.choose(Fused(np.array([1.0, 0.0]), 0))
        threshold.learn(memo, int(t % 4 == 0))
        assert choice == 0
