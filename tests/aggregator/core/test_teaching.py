from datetime import datetime

import pytest

from protocol.public import timestamp
from tests.support.programs import DESK

TASK = '[task.office]\nclasses = ["empty", "occupied"]\n'
HOUR = 3600


@pytest.fixture
def office(site):
    def start(settings='budget = "none"', co2=500):
        programs = site.gateway(TASK + settings), site.agent(DESK)
        site.publish("room/desk", {"co2": co2})
        return programs

    return start


def decide(site, co2, key=None):
    site.publish("room/desk", {"co2": co2})
    return site.trigger(key)


def learnt(site):
    """Labels by class, once the agent has them all."""
    status = site.status()
    assert status["agents"]["desk"]["labels_applied"] == status["labels"]
    assert status["agents"]["desk"]["labels_unlearnt"] == 0
    return tuple(status["labels_by_class"].values())


def test_each_form_of_answer_finds_its_round(site, office):
    office()
    for key in ("part-1", "part-2", None):
        site.trigger(key)
    assert site.answer({"round": 1, "class": "empty", "id": "x"}) == {
        "ok": True, "status": "learnt", "round": 1, "key": "part-1", "id": "x",
    }  # fmt: skip
    assert site.answer({"key": "part-2", "class": " Occupied "})["round"] == 2
    assert site.answer("occupied")["round"] == 3
    assert learnt(site) == (1, 2)


def test_the_same_answer_counts_once_and_a_retry_stays_with_its_round(site, office):
    office()
    site.trigger()
    first = site.answer({"class": "empty", "id": 7})
    site.trigger()
    assert site.answer({"class": "empty", "id": 7}) == first
    assert site.answer({"round": 1, "class": "empty"}) == {"ok": True, "status": "repeated", "round": 1}
    assert learnt(site) == (1, 0)
    assert site.answer({"round": 2, "class": "occupied", "id": 7})["status"] == "learnt"


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        ("full", "unknown-class", 'unknown class "full"; choose from empty, occupied'),
        ({"round": 99, "class": "empty", "id": "q"}, "unknown-round", "unknown round 99"),
        ({"key": "nope", "class": "empty"}, "unknown-round", 'unknown key "nope"'),
        ({"rund": 1, "class": "empty"}, "malformed", 'unknown field "rund"'),
        (r'{"class": "\ud800", "id": "\ud800"}', "malformed", "not valid Unicode"),
        ({"round": 1}, "malformed", '"class" is missing'),
        ('{"round": 1, "class"', "malformed", "JSON"),
        ({"class": "empty", "time": "1999-01-01T00:00:00Z"}, "too-old", "no readings are kept"),
        ({"class": "empty", "time": "2999-01-01T00:00:00Z"}, "unknown-round", "in the future"),
        ({"class": "empty", "time": "noon"}, "malformed", '"time" is not a time'),
        ({"class": "empty", "time": "2026-03-02T08:00", "for": "1h"}, "malformed", 'needs "from" and "to"'),
        ({"withdraw": True}, "unknown-round", "no label to withdraw"),
        ({"class": "empty", "for": "soon"}, "malformed", "not a length of time"),
        ({"class": "empty", "from": "2026-03-02T09:00:00", "to": "2026-03-02T08:00:00"}, "malformed", "ends before"),
    ],
)
def test_a_bad_answer_gets_a_receipt_that_says_so(site, office, answer, status, words):
    office()
    site.trigger()
    receipt = site.answer(answer)
    assert (receipt["ok"], receipt["status"]) == (False, status)
    assert words in receipt["error"]
    assert receipt.get("id") == (answer.get("id") if isinstance(answer, dict) else None)
    assert learnt(site) == (0, 0)


@pytest.mark.parametrize("mend", [{"class": "empty"}, {"withdraw": True}])
def test_after_a_correction_the_models_are_as_if_the_slip_never_happened(site, mend):
    site.gateway(TASK + 'budget = "none"\n' + TASK.replace("office", "twin") + 'budget = "none"')
    site.agent(DESK)
    site.agent(DESK.replace("office", "twin"))
    twin = []
    site.world.listen("hb/twin/decision", twin.append)
    rounds = [(450, "empty"), (900, "occupied"), (470, "empty"), (880, "occupied"), (460, "empty")]
    for co2, _ in rounds:
        decide(site, co2)
        site.publish("hb/twin/trigger")
    for number, (_, truth) in enumerate(rounds, 1):
        site.answer({"round": number, "class": "occupied" if number == 3 else truth})
        if number != 3 or "class" in mend:
            site.publish("hb/twin/answer", {"round": number, "class": truth})
    assert site.answer({"round": 3} | mend)["status"] == ("corrected" if "class" in mend else "withdrawn")
    mended = decide(site, 470)
    site.publish("hb/twin/trigger")
    assert f'"confidence":{mended["confidence"]},'.encode() in twin[-1]


def test_a_label_is_withdrawn_as_the_latest_or_by_its_time(site, office):
    office('every = "10s"\nbudget = "none"')
    site.world.run(60)
    first = site.answer("empty")
    site.world.run(300)
    second = site.answer("occupied")
    site.world.run(60)
    assert site.answer({"withdraw": True}) == second | {"status": "withdrawn"}
    assert site.answer({"round": second["round"], "withdraw": True})["status"] == "repeated"
    assert site.answer({"withdraw": True, "time": "2026-03-02 08:02"}) == first | {"status": "withdrawn"}
    assert learnt(site) == (0, 0)


def test_a_past_time_is_learnt_from_the_reading_of_that_time(site, office):
    office('every = "10s"\nbudget = "none"', co2=450)
    site.world.run(2 * HOUR)
    site.publish("room/desk", {"co2": 950})
    site.world.run(2 * HOUR)
    site.publish("room/desk", {"co2": 700})
    site.world.run(2 * HOUR)
    for hour, truth in ((8, "empty"), (9, "empty"), (10, "occupied"), (11, "occupied")):
        assert site.answer({"class": truth, "time": f"2026-03-02T{hour:02}:30:00"})["ok"]
    assert learnt(site) == (2, 2)
    assert [decide(site, co2)["class"] for co2 in (455, 940)] == ["empty", "occupied"]


def test_a_span_gives_a_few_spread_out_labels_and_can_be_taken_back(site, office):
    office('every = "10s"\nbudget = "none"')
    site.world.run(4 * HOUR)
    span = {"from": "2026-03-02T09:00:00", "to": "2026-03-02T12:00:00"}
    rounds = site.answer(span | {"class": "occupied"})["rounds"]
    assert (len(rounds), learnt(site)) == (10, (0, 10))
    assert 360 <= rounds[0] < 450 and 1350 < rounds[-1] <= 1441
    assert site.answer(span | {"class": "occupied"})["status"] == "repeated"
    assert site.answer(span | {"class": "empty"})["status"] == "corrected"
    assert learnt(site) == (10, 0)
    assert site.answer(span | {"withdraw": True})["status"] == "withdrawn"
    assert learnt(site) == (0, 0)


def test_a_span_ahead_is_labelled_as_it_goes_also_over_a_restart(site, office):
    settings = 'every = "10s"\nbudget = "none"'
    gateway, _ = office(settings)
    assert site.answer({"class": "occupied", "for": "20m"})["status"] == "planned"
    site.world.run(600)
    assert learnt(site) == (0, 5)
    site.world.stop(gateway)
    site.gateway(TASK + settings)
    site.world.run(HOUR)
    assert learnt(site) == (0, 10)


def test_saying_otherwise_ends_a_span(site, office):
    office('every = "10s"\nbudget = "none"')
    site.answer({"class": "occupied", "for": "20m"})
    site.world.run(240)
    site.answer("empty")
    site.world.run(HOUR)
    assert learnt(site) == (1, 2)


def test_readings_are_kept_as_long_as_the_settings_say(site, office):
    office('budget = "none"\nteaching = { keep_timed = "2h", keep_keyed = "5h" }')
    for key in (None, "a", "b"):
        site.trigger(key)
    site.world.run(4 * HOUR)
    site.trigger()
    site.world.run(120)
    assert site.answer({"round": 1, "class": "empty"})["status"] == "too-old"
    assert site.answer({"key": "a", "class": "empty"})["ok"]
    site.world.run(2 * HOUR)
    assert site.answer({"key": "b", "class": "empty"})["status"] == "too-old"
    assert learnt(site) == (1, 0)


def test_a_question_can_be_skipped_and_expires(site, office):
    office('budget = "all"\nteaching = { expire = "3h", keep_timed = "1h" }')
    for _ in range(3):
        site.trigger()
    assert site.last("question").items() >= {"round": 3, "why": "all", "classes": ["empty", "occupied"]}.items()
    assert site.answer({"round": 3, "skip": True})["status"] == "skipped"
    site.world.run(2 * HOUR)
    assert (site.last("questions")["open"], site.last("questions")["latest"]["round"]) == (2, 2)
    assert site.answer({"round": 2, "class": "empty"})["ok"]
    site.world.run(2 * HOUR)
    assert site.last("questions") == {"open": 0, "latest": None}
    assert site.answer({"round": 1, "class": "empty"})["status"] == "too-old"
    assert learnt(site) == (1, 0)


@pytest.mark.parametrize("answers", ["asked", "now"])
def test_a_late_tap_labels_the_moment_that_the_setting_names(site, office, answers):
    office(f'every = "10s"\nteaching.answers = "{answers}"')
    site.world.run(HOUR)
    question, latest = site.all("question")[0], site.last("decision")["round"]
    tap = {"round": question["round"], "class": "occupied"}
    assert site.answer(tap)["round"] == (latest + 1 if answers == "now" else question["round"])
    site.world.run(60)
    assert site.answer(tap)["status"] == "repeated"
    assert learnt(site) == (0, 1)


def test_an_answer_about_now_gets_a_fresh_reading_when_rounds_are_rare(site, office):
    office('every = "10m"\nbudget = "none"')
    site.world.run(300)
    assert site.answer("empty")["round"] == 2
    assert site.last("decision")["time"] == timestamp(site.world.wall())


def test_another_devices_sensor_teaches(site, office):
    source = '{ mqtt = "radar", field = "presence", map = { true = "occupied", false = "empty" }, max_age = "10m" }'
    office(f'every = "10s"\nteaching.answers_from = {source}')
    for co2, presence in [(450, False), (950, "ON")] * 3:
        site.publish("room/desk", {"co2": co2})
        site.publish("radar", {"presence": presence})
        site.publish("radar", {"battery": 80})
        site.world.run(120)
    assert min(learnt(site)) >= 3
    assert site.last("questions")["open"] == 0
    site.world.run(HOUR)  # the sensor has gone back to its owner
    taught = learnt(site)
    assert [decide(site, co2)["class"] for co2 in (455, 455, 455, 940, 940, 940)][2::3] == ["empty", "occupied"]
    assert learnt(site) == taught


def test_a_test_rig_teaches_by_key(site, office):
    office(
        'budget = "none"\nteaching.answers_from = { mqtt = "rig", field = "r", key = "id", map = { NOK = "empty" } }'
    )
    site.trigger("7")
    site.trigger("8")
    site.publish("rig", {"id": 7, "r": "nok"})
    site.publish("rig", {"id": 8, "r": "maybe"})
    assert (site.last("receipt")["key"], learnt(site)) == ("7", (1, 0))
    assert site.status()["dropped"] == {"unknown-class": 1}


def test_quiet_hours_move_the_budget_into_the_waking_day(site, office):
    office(
        'every = "2m"\nlearner = "uniform"\nbudget = "60/day"\nspot_checks = 1\nteaching.quiet_hours = "20:00-08:00"'
    )
    for _ in range(48):
        site.world.run(HOUR)
        site.answer({"class": "empty"})  # or the questions would stop
    hours = [datetime.fromisoformat(each["time"]).astimezone().hour for each in site.all("question")]
    assert all(8 <= hour < 20 for hour in hours)
    assert 100 <= len(hours) <= 20 + 120
    assert 0.35 < sum(hour < 14 for hour in hours) / len(hours) < 0.65


def test_yesterday_morning_can_be_corrected_tonight(site, office):
    office('budget = "none"\nevery = "10m"\nlearner = "uniform"')
    site.run(39 * HOUR)
    receipt = site.answer({"class": "occupied", "from": "2026-03-02T08:00:00", "to": "2026-03-02T10:00:00"})
    assert (receipt["status"], learnt(site)) == ("learnt", (0, 10))
