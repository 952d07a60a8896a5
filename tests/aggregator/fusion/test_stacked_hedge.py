from random import Random
from statistics import fmean

import pytest

from aggregator.fusion.stacked_hedge import StackedHedge
from protocol.spec import TaskSpec
from protocol.votes import Vote

SPEC = TaskSpec(("low", "high"), "adaptive")


def play(fuser, accuracies, count, every=1, seed=0, wrong=0.0):
    """Each round's result and class. An agent is right as often as it says, and independently of the others."""
    draw, rounds = Random(seed), []
    for t in range(count):
        y, votes = draw.randrange(2), {}
        for agent, accuracy in accuracies.items():
            sure = max(accuracy, 0.8)
            says = y if draw.random() < accuracy else 1 - y
            votes[agent] = Vote((1 - sure, sure) if says else (sure, 1 - sure), False)
        fused, memo = fuser.fuse(votes)
        if every and t % every == 0:
            fuser.learn(memo, 1 - y if draw.random() < wrong else y)
        rounds.append((fused, y))
    return rounds


def error(rounds):
    return fmean(fused.choice != y for fused, y in rounds)


def test_five_fair_agents_together_beat_each():
    assert error(play(StackedHedge(SPEC), dict.fromkeys("abcde", 0.8), 1500, every=10)[500:]) < 0.1


def test_agents_that_see_only_noise_lose_their_say():
    rounds = play(StackedHedge(SPEC), {"good": 0.95, "x": 0.5, "y": 0.5, "z": 0.5}, 1000, every=10)
    assert error(rounds[400:]) < 0.07
    assert rounds[-1][0].weights["good"] > 0.6
    assert sum(rounds[-1][0].weights.values()) == pytest.approx(1)


def test_an_agent_that_joins_late_is_heard_once_it_has_earned_it():
    fuser = StackedHedge(SPEC)
    play(fuser, {"old": 0.8}, 60)
    both = {"new": 0.99, "old": 0.8}
    assert play(fuser, both, 1, every=0)[0][0].weights["new"] < 0.05
    play(fuser, both, 60, seed=1)
    assert error(play(fuser, both, 300, every=0, seed=2)) < 0.04


def test_strangers_are_heard_when_nobody_else_votes():
    fuser = StackedHedge(SPEC)
    play(fuser, {"old": 0.8}, 60)
    assert error(play(fuser, {"new": 0.99}, 200, every=0)) < 0.04


def test_an_absent_agent_comes_back_with_the_say_that_it_had():
    fuser, everyone = StackedHedge(SPEC), {"coin": 0.5, "good": 0.9}
    play(fuser, everyone, 100)
    play(fuser, {"good": 0.9}, 100, seed=1)
    assert play(fuser, everyone, 1, every=0)[0][0].weights["coin"] < 0.2


def test_wrong_answers_do_not_unseat_a_good_agent():
    assert error(play(StackedHedge(SPEC), {"good": 0.99, "coin": 0.5}, 400, wrong=0.15)[200:]) < 0.04
