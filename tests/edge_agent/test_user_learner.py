"""A learner of one's own in a live agent, and its stored state from one version to the next."""

import sys

import pytest

from edge_agent.learning import LEARNERS
from hb_maths.checkpoints import REACH, SPACING
from protocol import codec
from protocol.spec import LEARNER_NAMES

AGENT = '[agent.desk]\ntask = "office"\nsensor.co2 = { mqtt = "room" }'
COUNTER = """
from edge_agent.learning import Learner

class Counter(Learner):
    counts = (1, 1)

    def predict(self, x, clock):
        return self.counts, "one"

    def learn(self, x, memo, y):
        self.counts = [count + (at == y) for at, count in enumerate(self.counts)]

    def learnt(self):
        return self.counts

    def load(self, seen, learnt):
        self.counts = learnt or self.counts
"""
SECOND = """
    version = 2

    def predict(self, x, clock):
        return self.counts, 2

    def learn(self, x, memo, y):
        assert memo == EXPECTED
        self.counts = [count + (at == y) for at, count in enumerate(self.counts)]

    def learnt(self):
        return {"counts": self.counts}

    def load(self, seen, learnt):
        self.counts = learnt["counts"] if learnt else self.counts
"""
UPGRADES = """
    def upgrade(self, version, seen, learnt):
        return seen, learnt and {"counts": learnt}

    def upgrade_memo(self, version, memo):
        return {(1, "one"): 2}[version, memo]
"""


def start(site, learner):
    site.gateway(f'[task.office]\nclasses = ["empty", "occupied"]\nbudget = "none"\nlearner = "{learner}"')
    return site.agent(AGENT)


def write(site, text):
    (site.folder / "mine.py").write_text(text)
    for name in [name for name in sys.modules if name.startswith("mine_")]:  # as a new process would start
        del sys.modules[name]


def play(site, truth=None):
    site.publish("room", "500")
    decision = site.trigger()
    assert truth is None or site.answer(truth)["ok"]
    return decision


def next_vote(site):
    heard = []
    site.world.listen("hb/office/from/desk", heard.append)
    play(site)
    return codec.from_agent(heard[0]).vote.probs


def test_the_gateway_knows_the_name_of_every_learner():
    assert set(LEARNERS) == set(LEARNER_NAMES)


@pytest.mark.parametrize("upgrades", [True, False])
def test_a_new_version_gets_old_state_and_memos_only_through_its_upgrades(site, caplog, upgrades):
    write(site, COUNTER)
    running, labels = start(site, "mine:Counter"), REACH + 2 * SPACING
    for _ in range(labels):
        latest = play(site, "occupied")["round"]
    site.world.stop(running)
    write(site, COUNTER + SECOND.replace("EXPECTED", "2" if upgrades else "None") + UPGRADES * upgrades)
    running, known = site.agent(AGENT), labels
    assert next_vote(site)[0] == pytest.approx(1 / (known + 2))
    site.answer({"round": latest - REACH + 1, "class": "empty"})
    site.world.stop(running)
    site.agent(AGENT)
    assert next_vote(site)[0] == pytest.approx(2 / (known + 2))
    assert "failed" not in caplog.text


@pytest.mark.parametrize("said", ["1 / 0", "(1, 2, 3), None", "(-1, 2), None", "(1, 2), object()", "'ab', None"])
def test_a_learner_that_fails_is_logged_and_prefers_no_class(site, caplog, said):
    write(site, COUNTER.replace('self.counts, "one"', said))
    start(site, "mine:Counter")
    assert next_vote(site) == (0.5, 0.5) and "learner Counter failed to vote" in caplog.text


@pytest.mark.parametrize("name", ["mine:main", "absent:Counter", "subprocess:Popen"])
def test_a_name_from_the_broker_runs_only_that_class_beside_the_config(site, caplog, name):
    write(site, f"open({str(site.folder / 'ran')!r}, 'w').close()\ndef main(): ...")
    start(site, name)
    assert not (site.folder / "ran").exists() and play(site)["reason"] == "no agent is online"
    assert "agent desk cannot take part: the learner needs a file" in caplog.text


def test_a_file_that_comes_late_is_found(site):
    start(site, "mine:Counter")
    write(site, COUNTER)
    site.world.run(35)
    assert list(play(site)["votes"]) == ["desk"]
