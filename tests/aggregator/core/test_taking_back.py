"""Labels stay true: spans are real time, and what is taken back is exactly what was meant."""

import pytest

from aggregator.core.labels import log
from aggregator.queries import reading
from aggregator.queries.spans import contents
from hb_maths import checkpoints
from protocol import limits
from protocol.public import timestamp
from tests.support.programs import DESK
from tests.support.rooms import FRESH_DESK, readings_learnt, rows

TASK = '[task.office]\nclasses = ["empty", "occupied"]\nbudget = "none"\nlearner = "uniform"\n'
TIMED = TASK + 'every = "20s"\n'
MINUTE, YEAR = 60, 365 * 86_400


def start(site, settings=TIMED):
    gateway, _ = site.gateway(settings), site.agent(FRESH_DESK)
    site.publish("room/desk", {"co2": 500})
    site.run(30)
    return gateway


def standing(site):
    return tuple(site.status()["labels_by_class"].values())


def since(start):
    return {"from": timestamp(start)}


@pytest.mark.parametrize(
    ("while_stopped", "after_start", "minutes"),
    [(0, 0, [3, 55, 57]), (-YEAR, 0, [3]), (0, -YEAR, [3, 55, 57]), (-50 * MINUTE, 50 * MINUTE, [3, 55, 57])],
    ids=["right clock", "set back while stopped", "set back later", "set right only after the start"],
)
def test_a_span_is_real_time_over_a_stop(site, while_stopped, after_start, minutes):
    gateway, opened = start(site), {}
    begun = site.world.now
    site.world.listen("hb/office/decision", lambda _: opened.update({site.last("decision")["round"]: site.world.now}))
    site.answer({"class": "occupied", "for": "60m"})
    site.run(5 * MINUTE)
    site.world.stop(gateway)
    site.run(50 * MINUTE)
    site.world.wall_at_start += while_stopped
    site.gateway(TIMED)
    site.world.wall_at_start += after_start
    site.run(20 * MINUTE)
    labelled = rows(site.folder / "state/tasks/office.db", "SELECT round FROM labels")
    assert [(opened[round] - begun) // MINUTE for (round,) in labelled] == minutes
    assert site.status()["span"] is None


@pytest.mark.parametrize(
    ("ending", "status", "labels"),
    [
        ({"stop": True}, "stopped", 3),
        ({"withdraw": True}, "withdrawn", 0),
        ({"withdraw": True, "of": "mine"}, "withdrawn", 0),
        ({"withdraw": True, "from": "2026-03-02T08:00:30"}, "withdrawn", 0),
        ({"withdraw": True, "for": "1h"}, "withdrawn", 3),
    ],
)
@pytest.mark.parametrize("minutes", [0, 6])
def test_a_running_span_shows_and_can_be_ended(site, ending, status, labels, minutes):
    start(site)
    site.answer({"round": site.last("decision")["round"], "class": "empty"})
    begun = site.world.wall()
    site.answer({"class": "occupied", "for": "20m", "id": "mine"})
    site.run(minutes * MINUTE)
    times = {"from": timestamp(begun), "to": timestamp(begun + 20 * MINUTE)}
    assert site.status()["span"] == {"id": "mine", "class": "occupied", "labels_left": 10 - minutes // 2} | times
    assert site.answer(ending)["status"] == status
    assert site.status()["span"] is None
    site.run(5 * MINUTE)
    assert standing(site) == (1, labels if minutes else 0)
    assert site.answer({"stop": True})["status"] == "repeated"


def test_a_span_that_has_not_begun_outlasts_what_is_said_of_other_times(site):
    start(site)
    site.answer({"class": "occupied", "from": "2026-03-02T08:10", "for": "10m"})
    site.answer("empty")
    site.answer({"withdraw": True, "from": "2026-03-02T09:00", "for": "10m"})
    site.run(25 * MINUTE)
    assert standing(site) == (1, 10)


def test_a_span_changes_every_label_in_it_or_is_refused(site, monkeypatch):
    start(site, TASK)
    span = since(site.world.wall())
    site.run(1)
    for _ in range(230):
        site.answer({"round": site.trigger()["round"], "class": "empty"})
    site.answer({"round": 100, "withdraw": True})
    site.run(1)
    with reading(site.config, "office") as db:
        assert contents(db, 0, site.world.wall())[:2] == ({"empty": 229}, 1)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "SPAN_CORRECTIONS", 228)
        assert "over 228 labels" in site.answer(span | {"class": "occupied"})["error"]
    assert site.answer(span | {"class": "occupied"})["replaced"] == 229
    assert standing(site) == (0, 229)  # the withdrawn one is not revived
    site.answer(span | {"withdraw": True})
    assert standing(site) == (0, 0)


def test_each_bare_withdrawal_takes_back_one_more(site):
    start(site, TASK)
    for _ in range(3):
        site.trigger(), site.answer("empty")
    assert [site.answer({"withdraw": True, "id": id})["round"] for id in (1, 1, 2, 3)] == [3, 3, 2, 1]
    assert "no label to withdraw" in site.answer({"withdraw": True})["error"]


@pytest.mark.parametrize(
    ("second", "undone", "left"),
    [
        ("empty", "ab", [(1, 0), (0, 0)]),
        ("empty", "ba", [(1, 0), (0, 0)]),
        ("occupied", "ab", [(0, 1), (0, 0)]),
        ("occupied", "ba", [(1, 0), (0, 0)]),
    ],
)
def test_of_two_answers_only_the_one_that_is_named_goes(site, second, undone, left):
    gateway = start(site, TASK)
    site.trigger()
    site.answer({"round": 1, "class": "empty", "id": "a"}), site.answer({"round": 1, "class": second, "id": "b"})
    site.world.stop(gateway)
    site.gateway(TASK)
    for id, labels in zip(undone, left, strict=True):
        before, undo = standing(site), {"withdraw": True, "of": id, "id": f"undo-{id}"}
        receipt = site.answer(undo)
        assert (receipt["status"], receipt["round"], standing(site)) == ("withdrawn", 1, labels)
        assert ("another answer" in receipt.get("warning", "")) == (labels == before)
        assert site.answer(undo) == receipt
    assert 'no answer with the id "a" stands' in site.answer({"withdraw": True, "of": "a"})["error"]


def test_an_answer_without_an_id_counts_as_somebody_elses_and_an_id_names_its_latest_answer(site):
    start(site, TASK)
    site.trigger(), site.trigger(), site.trigger()
    for round in (1, 2):
        site.answer({"round": round, "class": "empty", "id": 7})
    assert site.answer({"withdraw": True, "of": 7})["round"] == 2
    site.answer({"round": 3, "class": "occupied", "id": 8}), site.answer({"round": 3, "class": "occupied"})
    site.answer({"withdraw": True, "of": 8})
    assert standing(site) == (1, 1)


@pytest.mark.parametrize(
    "bad", [{"class": "empty", "of": 1}, {"withdraw": True, "of": 1, "round": 1}, {"stop": True, "class": "empty"}]
)
def test_of_and_stop_are_refused_in_other_company(site, bad):
    start(site, TASK)
    assert site.answer(bad)["status"] == "malformed"


def test_a_label_from_before_the_oldest_checkpoint_is_corrected_too(site, monkeypatch):
    monkeypatch.setattr(checkpoints, "SPACING", 2)
    monkeypatch.setattr(checkpoints, "REACH", 20)
    start(site, TASK)
    span = since(site.world.wall())
    site.run(1)
    for _ in range(40):
        site.trigger(), site.answer("empty")
    site.run(1)
    assert "warning" not in site.answer(span | {"class": "occupied"})
    site.world.close()
    assert len(readings_learnt(site.folder)) == 40


def test_a_label_for_a_round_of_hours_ago_goes_to_that_round(site):
    start(site, TIMED)
    site.run(125 * MINUTE)
    assert [site.answer({"round": round, "class": "empty"})["round"] for round in (4, 5, 6)] == [4, 5, 6]
    assert standing(site) == (3, 0) and site.status()["agents"]["desk"]["labels_unlearnt"] == 0


def test_a_part_never_takes_its_neighbours_label(site):
    start(site, TASK)
    site.trigger(), site.trigger()
    site.run(65 * MINUTE)
    assert site.answer({"round": 2, "class": "empty"})["status"] == "too-old"


def test_an_answer_that_no_agent_can_learn_from_is_stored_with_a_warning(site):
    site.gateway(TASK)
    agent = site.agent(DESK)
    site.trigger()
    for answer in ("empty", {"class": "empty", "for": "1h", "from": "2026-03-02T09:00"}):
        receipt = site.answer(answer)
        assert receipt["ok"] and "no agent can learn" in receipt["warning"] and "co2" in receipt["warning"]
    site.publish("room/desk", {"co2": 500})
    site.trigger(), site.trigger()
    assert "warning" not in site.answer({"round": 2, "class": "empty"})
    site.world.stop(agent)
    site.agent('state_dir = "new-card"\n' + DESK)
    site.run(5)
    assert "reset or removed" in site.answer({"round": 3, "class": "empty"})["warning"]


def test_an_answer_that_arrives_late_is_about_the_moment_it_was_given(site):
    start(site)
    given, then = timestamp(site.world.wall()), site.last("decision")["round"]
    site.run(10 * MINUTE)
    assert site.answer({"class": "empty", "given": given})["round"] in (then, then + 1)
    assert site.answer({"class": "empty", "given": timestamp(site.world.wall() - 5)})["round"] >= then + 30
    site.answer({"class": "empty", "for": "20m", "given": given})
    assert site.status()["span"]["from"] == given


def test_a_late_answer_about_now_never_goes_to_a_later_part(site):
    start(site, TASK)
    site.trigger(key="meant")
    site.run(10 * MINUTE)
    given = timestamp(site.world.wall())
    site.run(1)
    site.trigger(key="next")
    site.run(MINUTE)
    assert site.answer({"class": "empty", "given": given})["key"] == "meant"
    assert site.answer({"class": "empty", "given": "2026-01-01T00:00"})["status"] == "unknown-round"


@pytest.mark.parametrize("late", [6, 30], ids=["it still runs", "it has ended"])
def test_a_late_stop_takes_back_what_the_span_gave_meanwhile(site, late):
    start(site)
    site.answer({"class": "occupied", "for": "20m", "id": "mine"})
    site.run(6 * MINUTE)
    given = timestamp(site.world.wall())
    site.run(late * MINUTE)
    assert site.answer({"stop": True, "of": "another", "given": given})["status"] == "repeated"
    assert site.answer({"stop": True, "of": "mine", "given": given})["status"] == "stopped"
    assert (standing(site), site.status()["span"]) == ((0, 3), None)


def test_a_round_can_be_labelled_itself_where_questions_are_about_now(site):
    start(site, TASK.replace('"none"', '"all"') + 'teaching.answers = "now"')
    first, second, third = (site.trigger()["round"] for _ in range(3))
    assert site.answer({"round": first, "class": "empty", "past": True})["round"] == first
    assert site.answer({"round": second, "class": "empty"})["round"] == third


def test_a_receipt_tells_of_a_span_that_ends_and_of_withdrawn_labels(site):
    start(site, TASK)
    begun = site.world.wall()
    site.run(1), site.trigger(), site.answer("empty"), site.answer({"withdraw": True}), site.run(1)
    assert (
        "1 of these rounds had a label that was withdrawn" in site.answer(since(begun) | {"class": "empty"})["warning"]
    )
    assert "warning" not in site.answer({"class": "occupied", "for": "20m"})
    assert 'ends the span of "occupied"' in site.answer("empty")["warning"]


@pytest.mark.parametrize("ending", [{"class": "empty"}, {"class": "empty", "for": "5m"}, {"stop": True}], ids=str)
def test_to_take_back_an_answer_brings_back_the_span_that_it_ended(site, ending):
    start(site)
    site.answer({"class": "occupied", "for": "60m", "id": "first"})
    site.run(10 * MINUTE)
    site.answer(ending | {"id": "slip"})
    assert site.answer({"withdraw": True, "of": "slip"})["ok"]
    site.run(60 * MINUTE)
    assert standing(site) == (0, 10)


@pytest.mark.parametrize("said", [{"class": "empty"}, {"skip": True}], ids=str)
def test_to_take_back_an_answer_reopens_its_question_which_is_still_about_now(site, said):
    settings = TASK.replace('"none"', '"all"') + 'every = "1h"\nteaching.answers = "now"'
    start(site, settings)
    asked = site.trigger()["round"]
    site.run(MINUTE)
    first = site.answer(said | {"round": asked, "id": "slip"})
    assert site.last("questions")["open"] == 0
    assert site.answer({"withdraw": True, "of": "slip"})["ok"]
    assert site.last("questions")["latest"]["round"] == asked
    site.run(MINUTE)
    assert site.status()["open_questions"] == 1
    assert site.answer({"round": asked, "class": "occupied"})["round"] > first["round"]
    assert (standing(site), site.last("questions")["open"]) == ((0, 1), 0)


def test_a_question_stays_closed_if_somebody_else_has_answered_it_since(site):
    start(site, TASK.replace('"none"', '"all"'))
    asked = site.trigger()["round"]
    site.answer({"round": asked, "skip": True, "id": "mine"})
    site.answer({"round": asked, "class": "empty"})
    site.answer({"withdraw": True, "of": "mine"})
    assert (standing(site), site.last("questions")["open"]) == ((1, 0), 0)


def test_a_long_span_lets_rounds_by_and_keeps_answers_in_their_order(site, monkeypatch):
    monkeypatch.setattr(log, "TOGETHER", 5)
    monkeypatch.setattr(log, "SLICE", 0)
    start(site, TASK)
    span = since(site.world.wall()) | {"class": "occupied", "id": "long"}
    for _ in range(40):
        site.run(1), site.trigger(), site.answer("empty")
    for answer, labels in [(span, (1, 39)), ({"withdraw": True, "of": "long", "id": "back"}, (40, 0))]:
        site.run(1)
        before, latest = len(site.all("receipt")), site.last("decision")["round"]
        for each in (answer, answer, {"round": 40, "class": "empty"}):
            site.publish("hb/office/answer", each)
        assert site.trigger()["round"] == latest + 1 and not site.all("receipt")[before:]
        site.run(1)
        first, retry, _ = site.all("receipt")[before:]
        assert first == retry and len(first["rounds"]) == 40 and standing(site) == labels
