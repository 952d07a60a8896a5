"""What every learner of classes must do."""

import math
import random

import pytest

from edge_agent.learning import LEARNERS, Feature
from edge_agent.learning.user_rules import bind_rules
from hb_runtime.store.plain import pack, unpack
from protocol.spec import TaskSpec

pytestmark = pytest.mark.parametrize("kind", ["adaptive", "uniform"])

CLASSES = ("low", "high")
FEATURES = ("level", "noise", "door")


def make(kind, classes=CLASSES, features=FEATURES, rules=None, seed=0):
    spec = TaskSpec(classes, kind, seed=seed)
    return LEARNERS[kind](spec, [Feature(name) for name in features], bind_rules(rules or {}, classes), "desk")


def rounds(count, seed=0):
    draw = random.Random(seed)
    for _ in range(count):
        level = draw.choice([0, 6]) + 4 * draw.random()
        yield {"level": level, "noise": draw.random(), "door": draw.choice(["open", "shut"])}, CLASSES[level > 5]


def teach(learner, stream, every=1):
    """Returns the votes."""
    votes, names = [], {feature.name for feature in learner.features}
    for t, (x, label) in enumerate(stream):
        x = {name: value for name, value in x.items() if name in names}
        vote, memo = learner.predict(x, t / 10)
        votes.append(vote)
        if every and t % every == 0:
            learner.learn(x, unpack(pack(memo)), learner.spec.classes.index(label))
    return votes


def accuracy(learner, stream):
    stream = list(stream)
    votes = teach(learner, stream, every=0)
    return sum(learner.spec.classes[v.choice] == label for v, (_, label) in zip(votes, stream, strict=True)) / len(
        votes
    )


def moved(source, target):
    target.load(*unpack(pack([source.seen(), source.learnt()])))
    return target


@pytest.fixture
def taught(kind):
    learner = make(kind)
    teach(learner, rounds(150))
    return learner


def test_it_explores_before_its_first_label(kind):
    [vote] = teach(make(kind), rounds(1))
    assert vote.exploring
    assert sum(vote.probs) == pytest.approx(1)


def test_it_learns(taught):
    assert accuracy(taught, rounds(100, seed=1)) >= 0.9


def test_a_seed_repeats(kind):
    assert teach(make(kind, seed=3), rounds(80), every=3) == teach(make(kind, seed=3), rounds(80), every=3)


@pytest.mark.parametrize("before", [0, 1, 70])
def test_a_loaded_dump_behaves_the_same(kind, before):
    original = make(kind)
    teach(original, rounds(before), every=2)
    copy = moved(original, make(kind))
    assert teach(copy, rounds(80, seed=1), every=2) == teach(original, rounds(80, seed=1), every=2)


def test_predicting_and_learning_each_change_their_own_half(taught):
    learnt = pack(taught.learnt())
    [(x, label)] = rounds(1, seed=1)
    _, memo = taught.predict(x)
    taught.asked(x, memo)
    assert pack(taught.learnt()) == learnt
    seen = pack(taught.seen())
    taught.learn(x, memo, CLASSES.index(label))
    assert pack(taught.seen()) == seen
    assert pack(taught.learnt()) != learnt


def test_labels_may_come_late_in_any_order_and_without_a_memo(kind):
    learner = make(kind)
    held = [(x, learner.predict(x)[1], CLASSES.index(label)) for x, label in rounds(150)]
    random.Random(0).shuffle(held)
    for i, (x, memo, y) in enumerate(held):
        learner.learn(x, memo if i % 2 else None, y)
    assert accuracy(learner, rounds(100, seed=1)) >= 0.9


@pytest.mark.parametrize(
    "change",
    [
        {"features": FEATURES[::-1]},
        {"features": ("level",)},
        {"features": ("added", *FEATURES)},
        {"classes": CLASSES[::-1]},
        {"classes": ("added", *CLASSES)},
        {"rules": {"added": lambda x: None}},
    ],
    ids=["features reordered", "features gone", "feature added", "classes reordered", "class added", "rule added"],
)
def test_what_was_learnt_survives_a_change_of_names(kind, taught, change):
    changed = moved(taught, make(kind, **change))
    assert accuracy(changed, rounds(100, seed=1)) >= 0.9
    teach(changed, rounds(20, seed=2))
    assert accuracy(changed, rounds(100, seed=3)) >= 0.9


def test_a_class_and_a_rule_may_vanish(kind):
    before = make(kind, classes=("gone", *CLASSES), rules={"gone": lambda x: "gone"})
    teach(before, [({"level": 20.0 + i, "noise": 0.5, "door": "open"}, "gone") for i in range(3)])
    teach(before, rounds(150))
    assert accuracy(moved(before, make(kind)), rounds(100, seed=1)) >= 0.9


def test_a_feature_may_be_missing_from_readings(taught):
    assert accuracy(taught, (({"level": x["level"]}, label) for x, label in rounds(100, seed=1))) >= 0.9


def test_wild_readings_leave_it_sane(taught):
    wild = [1e308, -1e308, 5e-324, 1.7e9, "text", ""]
    votes = teach(taught, [({"level": value, "noise": value, "door": value}, "high") for value in wild])
    assert all(math.isclose(sum(vote.probs), 1, abs_tol=1e-6) and min(vote.probs) >= 0 for vote in votes)
    teach(taught, rounds(100, seed=1))
    assert accuracy(taught, rounds(100, seed=2)) >= 0.9


def test_memory_is_bounded(kind):
    learner, sizes = make(kind), []
    for seed in range(2):
        teach(learner, rounds(1100, seed))
        sizes.append(len(pack([learner.seen(), learner.learnt()])))
    assert sizes[1] < 1.25 * sizes[0]
