"""Each part of the default fuser against a result that does not come from its own code."""

import math

import numpy as np
import pytest
from scipy.special import softmax

from aggregator.fusion import temporal_filter
from aggregator.fusion.stacker import Prior, Stacker
from aggregator.fusion.temporal_filter import TemporalFilter
from aggregator.fusion.usual_votes import UsualVotes


def test_the_filter_is_the_forward_algorithm_of_a_hidden_markov_model():
    draw, filter, belief = np.random.default_rng(0), TemporalFilter("abc"), np.full(3, 1 / 3)
    for probs, hazard in zip(draw.dirichlet([1, 1, 1], 50), draw.uniform(0, 0.1, 50), strict=True):
        filter.follow(probs.tolist(), hazard)
        switch = temporal_filter.SWITCH * (1 - math.exp(-hazard))
        transitions = (1 - switch) * np.eye(3) + switch / 3
        belief = np.diag((probs + temporal_filter.FLOOR) ** temporal_filter.EVIDENCE) @ transitions @ belief
    assert filter.belief == pytest.approx(belief / belief.sum())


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
        usual.scores("gauge", [0.8, 0.2], untaught=True)
    ok, bad = usual.scores("gauge", [0.4, 0.6], untaught=False)
    assert math.exp(bad - ok) == pytest.approx(6, rel=0.1)
