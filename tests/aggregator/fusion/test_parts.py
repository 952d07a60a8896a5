"""Each part of the default fuser against a result that does not come from its own code."""

import math

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import softmax

from aggregator.fusion.persistence import Persistence
from aggregator.fusion.stacker import Prior, Stacker
from aggregator.fusion.usual_votes import UsualVotes


def test_persistence_is_the_autocorrelation_of_the_rounds():
    persistence, draw = Persistence("ab", gain=1.0, rate=0.0), np.random.default_rng(0)
    for p in 0.5 + 0.05 * lfilter([1], [1, -0.7], draw.normal(size=3000)):
        persistence.follow([p, 1 - p], counts=True)
    assert persistence.rho == pytest.approx(0.7, abs=0.04)


def test_the_stacker_finds_the_weights_that_made_the_labels():
    draw, stacker, weights = np.random.default_rng(0), Stacker("abc", 0.0), []
    for name in ("strong", "weak", "noise"):
        stacker.enrol(name, Prior(0.5, 0.5), 0.5)
    for rows in draw.normal(size=(3000, 3, 3)):
        y = draw.choice(3, p=softmax(np.array([1.5, 0.5, 0.0]) @ rows))
        stacker.learn(list(stacker.weights), rows.tolist(), y, 1.0)
        weights.append(list(stacker.weights.values()))
    assert np.mean(weights[1000:], axis=0) == pytest.approx([1.5, 0.5, 0.0], abs=0.25)


def test_dividing_by_the_usual_vote_leaves_the_likelihood_ratio():
    """By Bayes' rule, a vote of 60 % for a class with a share of 20 % means a ratio of (60 / 40) / (20 / 80) = 6."""
    usual = UsualVotes(["ok", "bad"], power=1.0)
    for _ in range(200):
        usual.scores("gauge", [0.8, 0.2], counts=True)
    ok, bad = usual.scores("gauge", [0.4, 0.6], counts=False)
    assert math.exp(bad - ok) == pytest.approx(6, rel=0.1)
