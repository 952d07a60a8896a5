import signal

import pytest

from aggregator.config import load
from aggregator.queries import reading
from aggregator.running.task_runner import TaskRunner
from tests.support.programs import OFFICE
from tests.support.rooms import rows
from tests.support.status import status_of
from tests.support.waiting import wait_until

UNASKED = '[task.office]\nclasses = ["empty", "occupied"]\nbudget = "none"'
LATEST = "SELECT max(number) FROM rounds"


def test_a_task_that_has_never_run_reads_as_empty(programs):
    with reading(load(programs.write("gateway.toml", OFFICE)), "office") as db:
        assert db.execute("SELECT count(*) FROM labels").fetchone() == (0,)


def test_the_page_sees_the_batch_without_a_commit_and_a_part_does_not_wait_in_it(site):
    [runner] = (node for node in site.gateway(UNASKED).nodes if isinstance(node, TaskRunner))
    runner.set_watched(False)
    site.run(1)
    round, path = site.trigger()["round"], site.folder / "state/tasks/office.db"
    assert site.status()["decision"]["round"] == round and rows(path, LATEST) == [(None,)]
    round = site.trigger("part-1")["round"]
    site.run(0.1)
    assert rows(path, LATEST) == [(round,)]


def test_a_reader_outlasts_the_task(site):
    site.gateway(UNASKED), site.run(1)
    round = site.trigger()["round"]
    with reading(site.config, "office") as db:
        site.world.close()
        assert db.execute(LATEST).fetchone() == (round,)


@pytest.mark.parametrize("stalled", [False, True])
def test_a_command_has_the_gateway_commit_and_does_not_wait_long_for_a_stalled_one(broker, client, programs, stalled):
    gateway = programs.gateway(broker, UNASKED)
    programs.agent(broker).wait_for_log("joined")
    round = client.trigger()["round"]
    wait_until(lambda: client.trigger()["round"] > round + 1)
    assert rows(programs.folder / "state/tasks/office.db", LATEST) == [(None,)]
    if stalled:
        gateway.send_signal(signal.SIGSTOP)
    status = status_of(load(programs.folder / "gateway.toml"), "office")
    gateway.send_signal(signal.SIGCONT)
    assert status["running"] and (status["decision"] is None if stalled else status["decision"]["round"] > round)
