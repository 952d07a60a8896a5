import json

import pytest
from click.testing import CliRunner

from aggregator.core.labels.spans import Spans
from aggregator.core.rounds.collector import VoteCollector
from aggregator.core.rounds.numbers import RoundNumbers
from aggregator.core.rounds.questions import Questions
from aggregator.core.session import membership
from aggregator.core.session.election import GatewayElection
from aggregator.store import TaskStore
from edge_agent.core import agent
from edge_agent.core.stored_learner import StoredLearner
from hb_lab.simulate.cli import command
from hb_lab.simulate.scenario import simulate
from hb_maths import checkpoints
from hb_runtime.store.database import Database
from hb_runtime.store.journal import Journal

SEEDS = 24


def test_every_promise_holds_and_every_fault_occurs():
    done = CliRunner().invoke(command, ["--seeds", str(SEEDS), "--json"])
    found = json.loads(done.stdout)
    assert (found["failures"], found["ok"], done.exit_code) == ([], True, 0)
    assert len(found["counts"]) == 30 and min(found["counts"].values()) > 0


def test_an_agent_that_is_suspended_while_its_rule_hangs_does_not_vote_late():
    outcome = simulate(821)
    story = "\n".join(outcome.story)
    assert outcome.failure is None and story.index("hall has a rule that hangs") < story.index("hall is suspended")


@pytest.mark.parametrize(("seed", "program"), [(358, "desk"), (679, "gateway"), (714, "gateway")])
def test_a_start_on_a_full_disk_loses_nothing_once_there_is_room_and_confirms_nothing_before(seed, program):
    outcome = simulate(seed)
    assert outcome.failure is None and f"{program} has a full disk" in "\n".join(outcome.story)


def test_a_part_that_went_to_the_disk_with_the_timed_save_is_not_synced_again():
    assert simulate(133).failure is None


def test_an_agent_keeps_the_labels_that_went_with_the_second_of_two_restores():
    outcomes = map(simulate, range(SEEDS))
    twice = next(each for each in outcomes if sum("gateway is restored" in line for line in each.story) > 1)
    assert twice.failure is None


def test_a_seed_repeats_in_another_process(programs):
    done = programs.run("hb-lab", "simulate", "--seed", 3, "--story")
    assert done.stderr.splitlines()[1:] == simulate(3).story != simulate(4).story
    assert "Every promise held in seed 3." in done.stdout


def nothing(*_arguments, **_options):
    return None


def append_unmarked(journal, _round, record, truth, append=Journal.append):
    append(journal, None, record, truth)


BREAKAGES = {
    "a commit does not wait for the disk": (
        1,
        Database,
        "_set_syncing",
        lambda db, _: db.rows("PRAGMA synchronous = 1"),
    ),
    "an agent does not keep the reading of a question": (1, StoredLearner, "keep", nothing),
    "a second truth does not replace the first": (1, Journal, "amend", nothing),
    "a span goes by running time": (1, Spans, "_follow_wall_clock", nothing),
    "a learnt reading is not marked with its round": (1, Journal, "append", append_unmarked),
    "round numbers are not reserved": (2, RoundNumbers, "_reserve", nothing),
    "an agent saves every twenty minutes": (2, agent, "SAVE_EVERY", 1200),
    "an agent keeps a part in its batch": (2, agent, "SYNC_PART", 300),
    "a gateway keeps a part in its batch": (2, Database, "sync", nothing),
    "a silent agent is waited for ever": (3, membership, "MISSES", 1000),
    "a stall is not allowed for": (3, VoteCollector, "allow_for_stall", nothing),
    "learning is not done in slices": (3, checkpoints, "SLICE", 1000),
    "a rule is waited for ever": (3, agent, "TRAVEL", -1000),
    "an agent votes on its backlog": (4, agent, "CLOCK_DRIFT", 1),
    "the budget is not stored": (5, Questions, "save", nothing),
    "a full disk is not reported": (6, TaskStore, "fault", property(nothing)),
    "nothing that is held is ever released": (7, Journal, "release", nothing),
    "an agent saves every round": (7, agent, "SAVE_EVERY", 1),
    "a second gateway is not contested": (8, GatewayElection, "contest", nothing),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_broken_safeguard_is_caught(monkeypatch, breakage):
    promise, *replacement = BREAKAGES[breakage]
    monkeypatch.setattr(*replacement)
    failures = (simulate(seed).failure or "" for seed in range(200))  # another promise may be broken first in some
    assert any(f"promise {promise} is broken" in failure for failure in failures)


def test_a_failure_names_its_seed(monkeypatch):
    monkeypatch.setattr(GatewayElection, "contest", nothing)
    done = CliRunner().invoke(command, ["--seed", "5"])
    assert done.exit_code == 1 and "FAILED seed 5: " in done.stdout and "hb-lab simulate --seed 5" in done.stdout
