import math

import pytest

from edge_agent.store import MIGRATIONS
from hb_maths.checkpoints import REACH, SLICE, CheckpointedModel
from hb_maths.model import Model
from hb_runtime.environment import Environment
from hb_runtime.store.journal import Journal


class Tally(Model):
    def __init__(self):
        self.rounds, self.labels = 0, []

    def seen(self):
        return self.rounds

    def learnt(self):
        return list(self.labels)

    def load(self, seen, learnt):
        self.rounds, self.labels = seen or 0, list(learnt or [])


class Owner:
    """Drives a stored model whose every label takes `cost` seconds to learn."""

    def __init__(self, journal):
        self.journal, self.now, self.cost, self.taught = journal, 0.0, 0.001, 0
        self.start()

    def start(self):
        self.stored = CheckpointedModel(self.journal, "tally", Tally, self.teach, lambda: self.now)

    def teach(self, model, _record, truth):
        model.labels.append(truth)
        self.now, self.taught = self.now + self.cost, self.taught + 1

    def label(self, rounds, truth):
        for round in rounds:
            self.stored.write(round, round, truth)
            self.stored.catch_up()
            self.run(0.005)

    def run(self, seconds):
        """Returns the longest that other work had to wait."""
        end, longest = self.now + seconds, 0.0
        while self.stored.due <= end:
            self.now = start = max(self.now, self.stored.due)
            self.stored.learn_some()
            longest = max(longest, self.now - start)
        self.now = max(self.now, end)
        return longest


@pytest.fixture
def owner(tmp_path):
    env = Environment(None)
    with env.cleanup:
        owner = Owner(Journal(env.database(tmp_path / "model.db", MIGRATIONS)))
        owner.label(range(300), "wrong")
        yield owner


@pytest.mark.parametrize("order", [range(300), range(299, -1, -1)])
def test_a_burst_of_corrections_is_learnt_together(owner, order):
    owner.label(order, "right")
    owner.run(10)
    assert (owner.stored.model.labels, owner.stored.pending, owner.stored.due) == (["right"] * 300, 0, math.inf)
    assert owner.taught - 300 < 400  # each once, and the slice that the first correction began


def test_a_recent_correction_counts_at_once_or_by_the_next_round(owner):
    owner.label([290], "right")
    assert owner.stored.model.labels[290] == "right"
    owner.label([291], None)
    assert owner.stored.pending
    owner.stored.before_round(1.0)
    assert len(owner.stored.model.labels) == 299


def test_slow_learning_leaves_time_for_rounds_and_forgets_none_of_them(owner):
    owner.cost = 0.15
    owner.label([3], "right")
    assert owner.run(10) <= SLICE + 0.15
    assert owner.stored.model.labels == ["wrong"] * 300 and owner.stored.pending > 200
    owner.stored.model.rounds += 1
    owner.label([300], "new")
    assert owner.run(100) <= SLICE + 0.15
    assert owner.stored.model.labels == ["wrong"] * 3 + ["right"] + ["wrong"] * 296 + ["new"]
    assert owner.stored.model.rounds == 1


def test_a_restart_is_quick_and_goes_on_from_where_the_learning_had_got_to(owner):
    owner.cost = 0.15
    owner.label([3], "right")
    for _ in range(10):
        owner.stored.save()
        before = owner.now
        owner.start()
        assert owner.now - before <= SLICE + 0.15
        owner.run(10)
    assert (owner.stored.model.labels, owner.taught) == (["wrong"] * 3 + ["right"] + ["wrong"] * 296, 600)


def test_a_label_older_than_every_checkpoint_is_taken_out_of_the_model(owner):
    owner.label(range(300, 2 * REACH), "right")
    owner.label([3], None)
    owner.run(10)
    assert owner.stored.model.labels == ["wrong"] * 299 + ["right"] * (2 * REACH - 300)
