"""What every fuser that learns whom to trust must do, under each way of clustering."""

import random

import pytest

from aggregator.fusion import FUSERS, make_ensemble
from hb_runtime.store.plain import pack, unpack
from protocol.spec import TaskSpec
from protocol.votes import Vote

LEARNING = [name for name in FUSERS if name != "episodes"]  # which takes no labels, and has its own tests
pytestmark = [
    pytest.mark.parametrize("fuser", LEARNING),
    pytest.mark.parametrize("mode", ["errors", "instances", "off"]),
]

CLASSES = ("low", "high")
ACCURACY = {"coin": 0.5, "fair": 0.6, "sure": 1.0}


@pytest.fixture
def make(fuser, mode):
    def make(classes=CLASSES):
        return make_ensemble(TaskSpec(classes, seed=3), FUSERS[fuser], mode)

    return make


def rounds(count, seed=0, classes=CLASSES, agents=ACCURACY):
    """`twin` always says what `fair` does."""
    draw = random.Random(seed)
    for _ in range(count):
        y, votes = draw.randrange(2), {}
        for agent, accuracy in agents.items():
            said = y if draw.random() < accuracy else 1 - y
            shares = {CLASSES[said]: 0.875, CLASSES[1 - said]: 0.125}
            votes[agent] = Vote(tuple(shares.get(name, 0.0) for name in classes), False, None, {"x": accuracy})
        if "fair" in votes:
            votes["twin"] = votes["fair"]
        yield dict(sorted(votes.items())), classes.index(CLASSES[y])


def teach(ensemble, stream, every=1):
    """Returns each round's choice, probabilities and weights."""
    results = []
    for t, (votes, y) in enumerate(stream):
        fused, memo = ensemble.decide(votes)
        assert fused.probs.sum() == pytest.approx(1) and fused.probs.min() >= 0
        assert fused.weights.keys() <= votes.keys()
        results.append((fused.choice, fused.probs.tolist(), fused.weights))
        if every and t % every == 0:
            ensemble.learn(unpack(pack(memo)), y)
    return results


def accuracy(ensemble, stream):
    stream = list(stream)
    results = teach(ensemble, stream, every=0)
    return sum(choice == y for (choice, _, _), (_, y) in zip(results, stream, strict=True)) / len(stream)


def moved(source, target):
    target.load(*unpack(pack([source.seen(), source.learnt()])))
    return target


@pytest.fixture
def taught(make):
    ensemble = make()
    teach(ensemble, rounds(100))
    return ensemble


def test_it_follows_a_lone_agent_before_any_label(make):
    assert accuracy(make(), rounds(20, agents={"sure": 1.0})) == 1


def test_it_learns_whom_to_trust(taught):
    assert accuracy(taught, rounds(60, seed=1)) >= 0.95


def test_a_seed_repeats(make):
    assert teach(make(), rounds(50), every=3) == teach(make(), rounds(50), every=3)


@pytest.mark.parametrize("before", [0, 45])
def test_a_loaded_dump_behaves_the_same(make, before):
    original = make()
    teach(original, rounds(before), every=2)
    copy = moved(original, make())
    assert teach(copy, rounds(50, seed=1), every=2) == teach(original, rounds(50, seed=1), every=2)


def test_deciding_and_learning_each_change_their_own_half(taught):
    learnt = pack(taught.learnt())
    [(votes, y)] = rounds(1, seed=1)
    _, memo = taught.decide(votes)
    assert pack(taught.learnt()) == learnt
    seen = pack(taught.seen())
    taught.learn(memo, y)
    assert pack(taught.seen()) == seen


def test_labels_may_come_late_and_in_any_order(make):
    ensemble = make()
    held = [(ensemble.decide(votes)[1], y) for votes, y in rounds(100)]
    random.Random(0).shuffle(held)
    for memo, y in held:
        ensemble.learn(memo, y)
    assert accuracy(ensemble, rounds(60, seed=1)) >= 0.95


@pytest.mark.parametrize("classes", [CLASSES[::-1], ("added", *CLASSES)], ids=str)
def test_classes_may_be_added_vanish_or_be_reordered(make, taught, classes):
    changed = moved(taught, make(classes))
    assert accuracy(changed, rounds(40, seed=1, classes=classes)) >= 0.95
    teach(changed, rounds(10, seed=2, classes=classes))
    assert accuracy(moved(changed, make()), rounds(40, seed=3)) >= 0.95


@pytest.mark.parametrize("agents", [{"sure": 1.0, "coin": 0.5}, {"added": 0.5, **ACCURACY}], ids=["vanish", "join"])
def test_agents_may_vanish_or_join(taught, agents):
    teach(taught, rounds(10, seed=1, agents=agents))
    assert accuracy(taught, rounds(60, seed=2, agents=agents)) >= 0.95


def test_a_wiped_agent_loses_its_weight(taught):
    [(votes, _)] = rounds(1, seed=1)
    taught.forget("sure")
    assert b"sure" not in pack(taught.learnt())
    assert taught.decide(votes)[0].probs.sum() == pytest.approx(1)


def test_memory_is_bounded(make):
    ensemble, sizes = make(), []
    for seed in range(2):
        teach(ensemble, rounds(300, seed))
        sizes.append(len(pack([ensemble.seen(), ensemble.learnt()])))
    assert sizes[1] <= 1.1 * sizes[0] + 16
