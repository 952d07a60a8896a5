"""What the adaptive learner does beyond the contract."""

import math
from random import Random
from statistics import fmean

from edge_agent.learning import Feature
from edge_agent.learning.adaptive import Adaptive
from protocol.spec import TaskSpec


def make(*features, classes=("low", "high")):
    return Adaptive(TaskSpec(classes, "adaptive"), [Feature(name) for name in features])


def play(learner, stream, every=1):
    """Each round's vote and class."""
    rounds = []
    for t, (x, y) in enumerate(stream):
        vote, memo = learner.predict(x)
        if every and t % every == 0:
            learner.learn(x, memo, y)
        rounds.append((vote, y))
    return rounds


def error(rounds):
    return fmean(vote.choice != y for vote, y in rounds)


def test_a_rare_class_is_remembered_after_the_memory_has_turned_over():
    draw, learner = Random(0), make("x")
    play(learner, [({"x": draw.gauss(8 * y, 1)}, y) for y in [0, 0, 0, 0, 1] * 8])
    play(learner, [({"x": draw.gauss(0, 1)}, 0) for _ in range(1600)])
    assert error(play(learner, [({"x": draw.gauss(8 * y, 1)}, y) for y in [0, 1] * 20], every=0)) < 0.1


def test_it_learns_a_class_that_shows_only_in_the_past_of_a_feature():
    stream = [({"level": math.sin(t / 60)}, int(math.cos(t / 60) > 0)) for t in range(3000)]  # rising or falling
    assert error(play(make("level"), stream, every=23)[1500:]) < 0.12


def test_a_vote_tells_of_a_change_and_of_a_new_place():
    draw, learner = Random(0), make("x")
    levels = [0] * 150 + [10] * 150 + [0] * 150
    [(before, _)] = play(learner, [({"x": draw.gauss(level, 0.3)}, int(level > 0)) for level in levels], every=10)[-1:]
    [(after, _)] = play(learner, [({"x": 60.0}, 1)], every=0)
    assert before.change < 0.3 < after.change
    assert before.novelty < 0.3 < after.novelty


def test_it_learns_from_more_features_than_labels():
    draw, names = Random(0), [f"f{number}" for number in range(120)]
    stream = [({name: draw.gauss(y, 1) for name in names}, y) for y in draw.choices((0, 1), k=120)]
    assert error(play(make(*names), stream, every=3)[60:]) < 0.05


def test_it_survives_readings_with_nothing_that_it_can_use():
    learner = make("x")
    rounds = play(learner, [({"x": 1e308}, 1)] * 5 + [({"x": float(y)}, y) for y in [0, 1] * 10])
    assert rounds[4][0].choice == 1
    assert error(rounds[-6:]) == 0


def test_labels_learnt_again_after_a_crash_count_although_the_rounds_are_lost():
    draw, before, after = Random(0), make("x"), make("x")
    stream = [({"x": draw.gauss(500 + 80 * y, 10)}, y) for y in draw.choices((0, 1), k=60)]
    for x, y in stream[:20]:
        after.learn(x, before.predict(x)[1], y)
    assert error(play(after, stream[20:], every=0)) == 0
