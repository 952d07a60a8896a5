"""Bad votes, unwanted agents, and what is past a limit."""

import math

import pytest

from protocol import limits
from protocol.messages import Open, Refused, Welcome
from tests.support.fake_agent import FakeAgent
from tests.support.programs import DESK
from tests.support.rooms import TRIGGERED


@pytest.mark.parametrize(
    ("vote", "reason"),
    [
        ({"probs": (math.nan, 1.0)}, "malformed"),
        ({"probs": (math.inf, 0.0)}, "malformed"),
        ({"probs": (-0.5, 1.5)}, "malformed"),
        ({"probs": ("asleep", 1.0)}, "malformed"),
        ({"probs": (1.0,)}, "bad-vote"),
        ({"probs": (0.0, 0.0, 1.0)}, "bad-vote"),
        ({"probs": (0.0, 0.0)}, "bad-vote"),
        ({"probs": (0.0, 1.0), "instance": {"co2": math.nan}}, "bad-vote"),
        ({"probs": (0.0, 1.0), "round": 2}, "future-round"),
    ],
)
def test_a_bad_vote_is_dropped_and_counted(site, vote, reason):
    site.gateway(TRIGGERED), site.agent(DESK)
    rogue = FakeAgent(site, "rogue")
    site.publish("room/desk", {"co2": 500})
    site.publish("hb/office/trigger")
    rogue.vote(**vote)
    site.world.run(1.1)
    assert list(site.last("decision")["votes"]) == ["desk"]
    assert site.status()["dropped"] == {reason: 1}


def test_a_task_accepts_only_the_agents_that_it_lists(site, caplog):
    site.gateway(TRIGGERED + 'agents = ["hall"]'), site.agent(DESK)
    FakeAgent(site, "hall")
    site.publish("room/desk", {"co2": 500})
    site.publish("hb/office/trigger")
    site.world.run(1.1)
    assert site.last("decision")["votes"] == {} and list(site.status()["agents"]) == ["hall"]
    assert 'desk: the gateway refuses this agent: "desk" is not in the list `agents`' in caplog.text


@pytest.mark.parametrize("name", ["..", "$SYS", "a\\b", "x" * 65, "bell\a", ""])
def test_an_agent_with_an_unfit_name_cannot_join(site, name):
    site.gateway(TRIGGERED)
    assert FakeAgent(site, name).heard == []
    status = site.status()
    assert (status["agents"], status["dropped"]) == ({}, {"bad-name": 1})


def test_an_agent_cannot_use_up_the_round_numbers(site):
    site.gateway(TRIGGERED)
    rogue = FakeAgent(site, "rogue", last_round=2**53)
    site.publish("hb/office/trigger")
    assert rogue.latest(Open).round == 1


def test_past_the_limit_of_agents_only_one_that_is_offline_makes_room(site, monkeypatch):
    monkeypatch.setattr(limits, "AGENTS", 2)
    site.gateway(TRIGGERED)
    desk, _, late = site.agent(DESK), FakeAgent(site, "hall"), FakeAgent(site, "late")
    assert "2 agents, which is the limit" in late.latest(Refused).reason
    site.world.stop(desk)
    late.hello()
    assert late.latest(Welcome) and list(site.status()["agents"]) == ["hall", "late"]


def test_past_the_limit_of_open_rounds_a_trigger_is_dropped(site):
    site.gateway(TRIGGERED.replace('"all"', '"none"'))
    FakeAgent(site, "mute")
    for _ in range(limits.OPEN_ROUNDS + 5):
        site.publish("hb/office/trigger")
    site.world.run(1.1)
    status = site.status()
    assert (status["rounds"], status["dropped"]) == (limits.OPEN_ROUNDS, {"busy": 5})


def test_refusals_and_hellos_are_limited_and_good_answers_are_not(site, monkeypatch):
    monkeypatch.setattr(limits, "BURST", 20)
    site.gateway(TRIGGERED)
    round, talker = site.trigger()["round"], FakeAgent(site, "talker")
    for _ in range(100):
        site.publish("hb/office/answer", "junk")
        talker.hello()
    assert 20 <= len(site.all("receipt")) <= 21 and 20 <= len(talker.heard) <= 21
    assert site.answer({"round": round, "class": "empty"})["ok"]
    assert site.status()["dropped"]["too-many"] >= 159
    assert site.answer("junk")["status"] == "unknown-class"


@pytest.mark.parametrize(
    ("payload", "words"),
    [(b" " * (limits.MESSAGE_BYTES + 1), "the limit is"), (b'{"a":' * 5000 + b"1" + b"}" * 5000, "nested")],
    ids=["big", "deep"],
)
def test_an_answer_past_a_limit_is_told_so(site, payload, words):
    site.gateway(TRIGGERED)
    assert words in site.answer(payload)["error"]
