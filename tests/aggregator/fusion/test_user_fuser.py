import logging
import sys

import numpy as np
import pytest

from aggregator.fusion import Fused, make_ensemble, own_fuser
from hb_runtime.store.plain import pack, unpack
from protocol.spec import TaskSpec
from protocol.votes import Vote

SPEC = TaskSpec(("a", "b"))
VOTES = {"one": Vote((1.0, 0.0), False), "two": Vote((0.4, 0.6), False)}


class LastLabel:
    def __init__(self, spec):
        self.last = 0

    def fuse(self, votes):
        return [3 * (self.last == 0), 3 * (self.last == 1)], (np.int64(1), "memo")

    def learn(self, memo, y):
        assert memo == [1, "memo"]
        self.last = y

    def learnt(self):
        return {"last": self.last}

    def load(self, seen, learnt):
        self.last = learnt["last"]


def make(cls=LastLabel, **methods):
    return make_ensemble(SPEC, own_fuser(type("Mine", (cls,), methods), SPEC), "off")


def test_it_decides_learns_and_survives_a_restart():
    ensemble, restarted = make(), make()
    fused, memo = ensemble.decide(VOTES)
    assert fused.probs.tolist() == [1, 0]
    ensemble.learn(unpack(pack(memo)), 1)
    restarted.load(*unpack(pack([ensemble.seen(), ensemble.learnt()])))
    assert restarted.decide(VOTES)[0].choice == 1


def test_it_may_name_its_own_choice_and_weights():
    fused, _ = make(fuse=lambda self, votes: (Fused(np.array([0.9, 0.1]), 1, {"two": 1.0}), None)).decide(VOTES)
    assert (fused.choice, fused.weights) == (1, {"two": 1.0})


@pytest.mark.parametrize(
    "fuse",
    [
        lambda self, votes: 1 / 0,
        lambda self, votes: sys.exit(1),
        lambda self, votes: None,
        lambda self, votes: [0.1, 0.9],
        lambda self, votes: ([0.1, 0.2, 0.7], None),
        lambda self, votes: ([float("nan"), 1], None),
        lambda self, votes: ([0, 0], None),
        lambda self, votes: (Fused(np.array([0.5, 0.5]), 2), None),
    ],
)
def test_a_round_that_it_cannot_fuse_gets_the_mean(fuse, caplog):
    ensemble = make(fuse=fuse)
    with caplog.at_level(logging.WARNING):
        fused, memo = ensemble.decide(VOTES)
    ensemble.learn(memo, 1)
    assert fused.probs.tolist() == pytest.approx([0.7, 0.3])
    assert "fuser Mine failed to fuse" in caplog.text


def test_what_is_not_plain_data_never_reaches_the_disk(caplog):
    ensemble = make(fuse=lambda self, votes: ([0, 1], object()), learnt=lambda self: {1, 2})
    with caplog.at_level(logging.WARNING):
        fused, memo = ensemble.decide(VOTES)
        pack([memo, ensemble.learnt()])
    assert fused.choice == 1
    assert caplog.text.count("is not plain data") == 2


@pytest.mark.parametrize(
    ("cls", "problem"),
    [
        (len, "is not a fuser"),
        (dict, "is not a fuser"),
        (type("NoSpec", (LastLabel,), {"__init__": lambda self: None}), "cannot make a NoSpec"),
        (type("Broken", (LastLabel,), {"__init__": lambda self, spec: 1 / 0}), "ZeroDivisionError"),
    ],
)
def test_what_is_no_fuser_is_refused_with_the_way_out(cls, problem):
    with pytest.raises(ValueError, match=f"{problem}.*write a class with"):
        own_fuser(cls, SPEC)
