"""Promise 1: an answer with a receipt is never lost, and is learnt exactly once."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from hb_maths import checkpoints
from protocol.messages import Labels, Progress, Welcome
from tests.support.fake_agent import FakeAgent
from tests.support.programs import DESK
from tests.support.rooms import FRESH_DESK, TRIGGERED, play, readings_learnt

DAY = 86_400


def test_random_kills_of_every_process_lose_and_double_nothing():
    script = Path(__file__).parents[2] / "benchmarks/kills.py"
    done = subprocess.run([sys.executable, script, "--kills", "4"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    found = json.loads(done.stdout)
    assert found["kills"] == {"gateway": 1, "desk": 1, "hall": 1, "broker": 1}
    assert (found["lost"], found["doubled"]) == (0, 0)
    assert found["receipts"] >= 8 and found["owed_to_agents"] >= 8


def test_an_agent_that_is_away_for_days_learns_every_label_once(site):
    site.gateway(TRIGGERED + 'teaching = { keep_timed = "1h", expire = "1d" }')
    agent, rounds = site.agent(DESK), []
    for co2 in range(500, 540):  # more than one batch
        site.publish("room/desk", {"co2": co2})
        rounds.append(site.trigger()["round"])
    site.world.stop(agent)
    site.world.run(0.9 * DAY)
    for round in rounds * 2:
        assert site.answer({"round": round, "class": "empty"})["ok"]
    site.world.run(1.5 * DAY)

    for _ in range(2):
        agent = site.agent(DESK)
        site.trigger()
        shown = site.status()["agents"]["desk"]
        assert (shown["labels_applied"], shown["labels_unlearnt"]) == (40, 0)
        site.world.stop(agent)
    assert readings_learnt(site.folder) == list(range(500, 540))


def test_labels_are_sent_again_from_where_an_agent_says_that_it_is(site):
    site.gateway(TRIGGERED)
    for _ in range(3):
        assert site.answer({"round": site.trigger()["round"], "class": "empty"})["ok"]
    agent = FakeAgent(site, "desk")
    for applied in (3, 1):
        agent.say(Progress(1, agent.latest(Welcome).run, applied, 0))
    assert [label.number for label in agent.latest(Labels).labels] == [2, 3]


def test_a_wiped_agent_catches_up_and_counts_what_it_cannot_learn(site):
    site.gateway(TRIGGERED)
    agent = site.agent(DESK)
    site.publish("room/desk", {"co2": 500})
    assert site.answer({"round": site.trigger()["round"], "class": "empty"})["ok"]
    site.world.stop(agent)
    (site.folder / "state/agents").rename(site.folder / "elsewhere")
    site.agent(DESK)
    shown = site.status()["agents"]["desk"]
    assert (shown["online"], shown["labels_applied"], shown["labels_unlearnt"]) == (True, 1, 1)


def test_results_loaded_again_after_a_restore_are_not_learnt_twice(site, monkeypatch):
    monkeypatch.setattr(checkpoints, "SPACING", 2)
    monkeypatch.setattr(checkpoints, "REACH", 4)
    tasks, backup = site.folder / "state/tasks", site.folder / "backup"
    site.gateway(TRIGGERED), site.agent(FRESH_DESK)
    rounds = [decision["round"] for decision in play(site, 20, answer=False)]
    site.world.close()
    shutil.copytree(tasks, backup)
    for _ in range(2):
        shutil.rmtree(tasks)
        shutil.copytree(backup, tasks)
        site.gateway(TRIGGERED), site.agent(FRESH_DESK)
        assert {site.answer({"round": round, "class": "empty"})["status"] for round in rounds} == {"learnt"}
        assert site.status()["agents"]["desk"].items() >= {"labels_applied": 20, "labels_unlearnt": 0}.items()
        site.world.close()
        assert len(readings_learnt(site.folder)) == 20
