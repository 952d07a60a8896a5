import random

import pytest

from edge_agent.learning import Feature
from edge_agent.learning.episodes import Appliance, Home, Room
from edge_agent.learning.user_rules import RuleSettings, bind_rules, parse_rule
from protocol.spec import TaskSpec

WASH = ("idle", "running", "finished")


def play(learner, steps):
    """Each step is so many minutes of one reading. Returns the rounds, each as its class, its reading and its memo."""
    rounds = []
    for minutes, reading in steps:
        for minute in range(minutes):
            x = reading(minute) if callable(reading) else reading
            vote, memo = learner.predict(x)
            rounds.append((learner.spec.classes[vote.choice], x, memo))
    return rounds


def said(rounds):
    return [name for name, _, _ in rounds]


def teach(learner, rounds, name):
    for _, x, memo in rounds[2:-2:2]:
        learner.learn(x, memo, learner.spec.classes.index(name))


def watts(level):
    return lambda minute: {"power": level * (1 + minute % 3 / 20)}


def appliance(classes=WASH, feature="power"):
    return Appliance(TaskSpec(classes), [Feature(feature)])


@pytest.mark.parametrize("standby", [0.4, 15])
def test_a_soak_is_learnt_without_a_label_and_the_end_is_not_kept_waiting(standby):
    washer, rest = appliance(), [(200, watts(standby))]
    before, spin = [(15, watts(2000)), (20, watts(150))], [(20, watts(150)), (8, watts(450))]
    play(washer, rest)
    assert "finished" in said(play(washer, [*before, (12, watts(standby)), *spin]))
    play(washer, rest)
    assert set(said(play(washer, [*before, (16, watts(standby)), *spin]))) == {"running"}
    assert said(play(washer, rest)).index("finished") <= 3


def test_labels_say_that_tumbles_come_after_the_end():
    dryer, tumbles = appliance(), [(9, watts(1)), (1, watts(200))] * 4
    play(dryer, [(200, watts(1))])
    for is_taught in (False, False, True):
        play(dryer, [(50, watts(2200))])
        after = play(dryer, [*tumbles, (200, watts(1))])
        if is_taught:
            assert said(after).index("finished") > 9
            teach(dryer, after[:60], "finished")
    play(dryer, [(50, watts(2200))])
    assert said(play(dryer, tumbles))[4:] == ["finished"] * 36


def test_a_rising_total_is_read_as_its_rate():
    plug, total = appliance(("idle", "running"), "energy"), [412.0]

    def use(kilowatts):
        def reading(_minute):
            total[0] += kilowatts / 60
            return {"energy": round(total[0], 2)}

        return reading

    play(plug, [(120, use(0.001)), (60, use(1.5)), (120, use(0.001))])
    assert set(said(play(plug, [(60, use(1.5))]))[3:]) == {"running"}
    assert set(said(play(plug, [(120, use(0.001))]))[8:]) == {"idle"}


def test_labels_show_that_a_plug_reports_in_kilowatts():
    washer = appliance()
    play(washer, [(100, watts(0.001))])
    teach(washer, play(washer, [(40, watts(2))]), "running")
    play(washer, [(200, watts(0.001))])
    assert set(said(play(washer, [(40, watts(2))]))) == {"running"}


def test_the_parts_of_a_run_are_learnt():
    washer = appliance(("idle", "heating", "spinning", "finished"))
    for _ in range(2):
        play(washer, [(200, watts(1))])
        teach(washer, play(washer, [(20, watts(2000))]), "heating")
        teach(washer, play(washer, [(20, watts(300))]), "spinning")
    rounds = said(play(washer, [(200, watts(1)), (20, watts(2000)), (20, watts(300)), (10, watts(1))]))
    assert rounds[199::10] == ["idle", "heating", "heating", "spinning", "spinning", "finished"]


def test_one_wrong_stretch_among_right_ones_does_little_harm():
    home, draw = Home(TaskSpec(("kitchen", "study")), [Feature("rssi")]), random.Random(0)

    def stay(room):
        return play(home, [(40, lambda _: {"rssi": draw.gauss(-55 if room == "kitchen" else -75, 4)})])

    for room in ("kitchen", "study") * 3:
        teach(home, stay(room), room)
    teach(home, stay("kitchen"), "study")
    stay("study")
    assert said(stay("kitchen")).count("kitchen") >= 38


def test_someone_who_sits_still_behind_a_shut_door_is_still_in():
    room = Room(TaskSpec(("empty", "occupied")), [Feature("motion"), Feature("shut")])
    still, moving, passing = {"motion": 0, "shut": 1}, {"motion": 1, "shut": 1}, {"motion": 1, "shut": 0}
    stay = [(1, passing), (1, still), *[(1, moving), (25, still)] * 3]
    play(room, [(60, still)])
    assert "empty" in said(play(room, stay))
    for _ in range(3):
        teach(room, play(room, [(1, passing), (60, still)]), "empty")
        teach(room, play(room, stay), "occupied")
    assert set(said(play(room, [(1, passing), (60, still)]))[12:]) == {"empty"}
    assert set(said(play(room, stay))) == {"occupied"}


@pytest.mark.parametrize("kind", [Home, Room, Appliance])
def test_a_users_rule_is_followed_before_any_label(kind):
    rule = parse_rule(RuleSettings(when="co2 > 730", then="high", otherwise="low"), ["co2"], None)
    learner = kind(TaskSpec(("high", "low")), [Feature("co2")], bind_rules({"stuffy": rule}, ("high", "low")))
    assert said(play(learner, [(1, {"co2": 900.0}), (1, {"co2": 500.0})])) == ["high", "low"]


def test_the_hour_is_learnt_where_the_sensors_say_nothing():
    home = Home(TaskSpec(("day", "night"), every=600), [Feature("door"), Feature("hour", period=24)])

    def hours(start, count):
        return play(home, [(6 * count, lambda step: {"door": 0, "hour": (start + step / 6) % 24})])

    for _ in range(3):
        teach(home, hours(7, 15), "day")
        teach(home, hours(22, 9), "night")
    assert set(said(hours(7, 15))[12:-12]) == {"day"}
    assert set(said(hours(22, 9))[12:-12]) == {"night"}
