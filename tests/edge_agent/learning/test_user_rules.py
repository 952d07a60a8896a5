import logging
import random
import sys

import numpy as np
import pytest

from edge_agent.learning import LEARNERS, Feature
from edge_agent.learning.user_rules import RuleSettings, bind_rules, parse_rule
from protocol.spec import TaskSpec

CLASSES = ("empty", "occupied")
FEATURES = ["co2", "door", "room temp"]
FOR_SEPARATE_ROUNDS = ["adaptive", "uniform"]  # here no round follows from the one before


def threshold(when, then="occupied", **more):
    return parse_rule(RuleSettings(when, then, **more), FEATURES, load=None)


def said(rule, x, classes=CLASSES):
    probs = bind_rules({"mine": rule}, classes)["mine"](x)
    return None if probs is None else classes[probs.argmax()]


@pytest.mark.parametrize(
    ("when", "x", "expected"),
    [
        ("co2 > 800", {"co2": 801.0}, "occupied"),
        ("co2 > 800", {"co2": 800.0}, "empty"),
        ("co2>=8e2", {"co2": 800.0}, "occupied"),
        ("room temp < -2.5", {"room temp": -3.0}, "occupied"),
        ("door == 'wide open'", {"door": "wide open"}, "occupied"),
        ("door != open", {"door": "open"}, "empty"),
        ("door == Open", {"door": "open"}, "occupied"),
        ("door == no", {"door": 0.0}, "occupied"),
        ("door == on", {"door": 1.0}, "occupied"),
        ("co2 > 800 and door == open", {"co2": 900.0, "door": "shut"}, "empty"),
        ("co2 > 800 and door == open or co2 > 2000", {"co2": 2001.0, "door": "shut"}, "occupied"),
        ("co2 > 800 or door == open", {"door": "open"}, "occupied"),
        ("co2 > 800 or door == open", {"door": "shut"}, None),
        ("co2 > 800", {}, None),
        ("co2 > 800", {"co2": "warming up"}, None),
    ],
)
def test_a_threshold(when, x, expected):
    assert said(threshold(when), x) == expected


def test_the_letter_case_of_a_class_does_not_matter():
    assert [said(threshold("co2 > 800", "Occupied"), {"co2": co2}) for co2 in (500.0, 900.0)] == list(CLASSES)


def test_with_more_classes_a_threshold_is_silent_unless_it_has_an_else():
    classes = (*CLASSES, "crowded")
    assert said(threshold("co2 > 800"), {"co2": 0.0}, classes) is None
    assert said(threshold("co2 > 800", otherwise="empty"), {"co2": 0.0}, classes) == "empty"


@pytest.mark.parametrize(
    ("when", "problem"),
    [
        ("", "cannot read"),
        ("co2 = 800", "cannot read"),
        ("co2 > 800 and", "cannot read"),
        ("400 < co2 < 800", "cannot read"),
        ("co2 > 400 + 400", "cannot read"),
        ("__import__('os').getcwd() > 0", "has no feature"),
        ("c02 > 800", "choose from co2, door"),
        ("co2 > high", "is not a number"),
        ("co2 > 1,000", "cannot read"),
        ("door == unknown", "missing value"),
        ("co2 > nan", "is not a number"),
    ],
)
def test_a_bad_threshold_is_refused_with_the_way_out(when, problem):
    with pytest.raises(ValueError, match=problem):
        threshold(when)


@pytest.mark.parametrize("keys", [{}, {"when": "co2 > 1"}, {"python": "a:b", "then": "empty"}])
def test_a_rule_is_of_one_kind(keys):
    with pytest.raises(ValueError, match="write either"):
        parse_rule(RuleSettings(**keys), FEATURES, load=None)


def test_a_callable_may_give_a_class_or_shares_and_cannot_spoil_the_reading():
    x = {"co2": 1.0}
    assert said(lambda x: x.clear() or np.str_("occupied"), x) == "occupied"
    assert x == {"co2": 1.0}
    assert bind_rules({"r": lambda x: {"empty": 1, "occupied": 3}}, CLASSES)["r"](x).tolist() == [0.25, 0.75]


BROKEN = {
    "raises": lambda x: x["nothing"],
    "exits": lambda x: sys.exit(1),
    "no class": lambda x: "busy",
    "a number": lambda x: 0.7,
    "NaN": lambda x: {"empty": float("nan"), "occupied": 1},
    "negative": lambda x: {"empty": -1, "occupied": 2},
    "zeros": lambda x: {"empty": 0},
    "text for a share": lambda x: {"empty": "much"},
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_callable_is_left_out_and_logged(fault, caplog):
    with caplog.at_level(logging.WARNING):
        assert said(BROKEN[fault], {"co2": 1.0}) is None
    assert "rule mine is left out of this round" in caplog.text


def play(kind, rules, truth, count):
    """Whether each vote was right. Every round is labelled."""
    learner = LEARNERS[kind](TaskSpec(CLASSES, kind), [Feature("co2", (400, 1200))], bind_rules(rules, CLASSES))
    draw, right = random.Random(0), []
    for _ in range(count):
        x = {"co2": draw.uniform(400, 1200)}
        vote, memo = learner.predict(x)
        right.append(vote.choice == truth(x["co2"]))
        learner.learn(x, memo, int(truth(x["co2"])))
    return right


@pytest.mark.parametrize("kind", FOR_SEPARATE_ROUNDS)
def test_a_good_rule_is_right_from_the_first_round_beside_a_broken_one(kind):
    rules = {"stuffy": threshold("co2 > 730"), "broken": BROKEN["raises"]}
    right = play(kind, rules, lambda co2: co2 > 730, 100)
    assert all(right[:20])
    assert sum(right) >= 98
    assert sum(play(kind, {}, lambda co2: co2 > 730, 100)) < sum(right)


@pytest.mark.parametrize("kind", FOR_SEPARATE_ROUNDS)
def test_it_learns_where_each_rule_is_right(kind):
    """The class flips too fast for any cell to follow, and each rule knows it in one half of the range only."""

    def truth(co2):
        return int(co2 * 10) % 2

    rules = {
        "low": lambda x: CLASSES[truth(x["co2"]) ^ (x["co2"] >= 800)],
        "high": lambda x: CLASSES[truth(x["co2"]) ^ (x["co2"] < 800)],
    }
    assert sum(play(kind, rules, truth, 400)[-200:]) >= 170


def test_a_bad_rule_is_given_up():
    assert all(play("uniform", {"backwards": threshold("co2 < 800")}, lambda co2: co2 > 800, 250)[-100:])
