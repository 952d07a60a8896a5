"""Promise 6: a disk that cannot be written, and files that are damaged."""

import ctypes
import os
import resource
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from hb_runtime.errors import Failure
from hb_runtime.store import state_files
from tests.support.programs import DESK
from tests.support.rooms import TRIGGERED, play, rows, teach_live
from tests.support.waiting import wait_until

GATEWAY, AGENT = "state/tasks/office.db", "state/agents/office/desk.db"


def limit_files(program, size):
    """As on a full disk: no write beyond `size` bytes succeeds."""
    resource.prlimit(program.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def check_refusal(client, programs, round):
    receipt = client.answer({"round": round, "class": "occupied"})
    assert (receipt["ok"], receipt["status"]) == (False, "not-stored")
    assert "full or read-only" in receipt["error"]
    decisions = [client.trigger() for _ in range(3)]
    assert all(decision["votes"] and not decision["asked"] for decision in decisions)
    status = programs.status()
    assert status["running"] and "full or read-only" in status["fault"] and status["labels"] == 1
    return decisions[-1]["round"]


def test_on_a_full_disk_answers_are_refused_and_decisions_go_on_until_there_is_room(broker, client, programs):
    gateway, agent = programs.gateway(broker), programs.agent(broker)
    programs.wait_until_online("desk")
    round = teach_live(client)
    wait_until(lambda: programs.peek()["agents"]["desk"]["labels_applied"] == 1)
    for program in (gateway, agent):
        limit_files(program, 3000)  # room for the log
    last = check_refusal(client, programs, round)
    assert gateway.log.count("cannot be written") == 1

    limit_files(gateway, resource.RLIM_INFINITY)
    assert not client.answer("occupied")["ok"]  # the latest round is lost, and an earlier one must not stand in
    assert client.answer({"round": round, "class": "occupied"})["ok"]
    assert programs.peek()["fault"] is None
    agent.wait_for_log("cannot be written")
    decision = client.trigger()
    assert decision["votes"] and decision["round"] > last

    limit_files(agent, resource.RLIM_INFINITY)
    wait_until(lambda: client.trigger() and programs.peek()["agents"]["desk"]["labels_applied"] == 2)


def no_room():
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, resource.RLIM_INFINITY))


def no_privilege():
    """Root ignores a file's permissions, unless it gives up the capability for that."""
    if os.geteuid() == 0:
        drop_capability, dac_override = 24, 1
        assert ctypes.CDLL(None).prctl(drop_capability, dac_override) == 0


def set_modes(folder, files, folders):
    for path in (folder, *folder.rglob("*")):
        path.chmod(folders if path.is_dir() else files)


@pytest.mark.parametrize(("fault", "ending"), [("full", "kill"), ("read-only", "kill"), ("read-only", "terminate")])
def test_a_gateway_starts_on_such_a_disk_with_all_that_it_knew(broker, client, programs, fault, ending):
    gateway, tasks = programs.gateway(broker), programs.folder / "state/tasks"
    programs.agent(broker)
    programs.wait_until_online("desk")
    round = teach_live(client)
    getattr(gateway, ending)()
    gateway.wait()
    (tasks / "office.db-shm").unlink(missing_ok=True)
    if fault == "read-only":
        set_modes(tasks, 0o444, 0o555)

    gateway = programs.start("hb-aggregator", preexec_fn=no_room if fault == "full" else no_privilege)
    gateway.wait_for_log("agent desk joined")
    wait_until(lambda: client.trigger()["votes"])
    assert "cannot be written" in gateway.log and "no longer has" not in gateway.log
    assert check_refusal(client, programs, round) > round

    limit_files(gateway, resource.RLIM_INFINITY)
    set_modes(tasks, 0o644, 0o755)
    assert client.answer({"round": round, "class": "occupied"})["status"] == "corrected"
    status = programs.peek()
    assert (status["labels"], status["fault"], status["running"]) == (2, None, True)


def zeroed(data):
    return bytes(len(data))


def one_bit_of_the_model(data):
    at = data.rindex(b"doubled" if b"doubled" in data else b"threshold")
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


DAMAGE = {
    "zeroed": zeroed,
    "emptied": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "text": lambda data: b"not a database\n" * 100,
    "a zeroed page": lambda data: data[:4096] + bytes(4096) + data[8192:],
    "one bit": one_bit_of_the_model,
}


def live_and_stop(site, rounds):
    site.gateway(TRIGGERED), site.agent(DESK)
    decisions = play(site, rounds)
    status = site.status()
    site.world.close()
    return decisions, status


@pytest.mark.parametrize("name", [GATEWAY, AGENT])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_set_aside_and_the_good_copy_takes_its_place(site, caplog, name, damage):
    path = site.folder / name
    live_and_stop(site, 3)
    state_files.copy(path, Path(f"{path}.good"))
    before, _ = live_and_stop(site, 2)
    state_files.copy(path, site.folder / "compact")  # so that the damage cannot fall on unused space
    damaged = DAMAGE[damage]((site.folder / "compact").read_bytes())
    path.write_bytes(damaged)
    site.world.retained.clear()

    after, status = live_and_stop(site, 1)
    assert Path(f"{path}.damaged-1").read_bytes() == damaged
    assert f"{path} is damaged" in caplog.text and "after that are lost" in caplog.text
    assert after[0]["round"] > before[-1]["round"]
    assert status["labels"] == status["agents"]["desk"]["labels_applied"] == (4 if name == GATEWAY else 6)


def test_when_the_good_copy_is_damaged_too_nothing_is_overwritten(site, caplog):
    path = site.folder / GATEWAY
    for junk in (b"first", b"second"):
        live_and_stop(site, 1)
        for suffix in ("", ".good", ".lock"):
            Path(f"{path}{suffix}").write_bytes(junk * 1000)
    assert live_and_stop(site, 1)[1]["labels"] == 1
    assert caplog.text.count("all that it held is lost") == 2
    aside = [each.read_bytes()[:5] for each in path.parent.glob("*-[12]")]
    assert sorted(aside) == [b"first", b"first", b"secon", b"secon"]


def test_good_copies_follow_labels_so_that_a_power_cut_that_zeroes_the_files_loses_little(broker, client, programs):
    started = programs.gateway(broker), programs.agent(broker)
    programs.wait_until_online("desk")
    teach_live(client)

    def copied():
        teach_live(client)
        good = [programs.folder / f"{name}.good" for name in (GATEWAY, AGENT)]
        return all(path.exists() and rows(path, "SELECT 1 FROM entries") for path in good)

    wait_until(copied)
    for program in started:
        program.kill(), program.wait()
    for path in [*programs.folder.rglob("*.db"), *programs.folder.rglob("*.db-*")]:
        path.write_bytes(zeroed(path.read_bytes()))
    assert "start the gateway" in programs.run("hb-aggregator", "status", code=1).stderr

    for program in (programs.gateway(broker), programs.agent(broker)):
        program.wait_for_log("Going on from the good copy of")
        program.wait_for_log("joined")
    labels = programs.peek()["labels"]
    assert labels >= 1
    teach_live(client)
    wait_until(lambda: programs.peek()["agents"]["desk"]["labels_applied"] == labels + 1)


def test_damage_that_shows_while_running_stops_the_program_and_is_mended_by_a_start(site):
    path = site.folder / GATEWAY
    live_and_stop(site, 2)
    state_files.copy(path, Path(f"{path}.good"))
    site.gateway(TRIGGERED)
    site.world.run(1)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE rounds SET detail = x'c1'")
    with pytest.raises(Failure, match=r"is damaged .* start again"):
        site.answer({"round": 1, "class": "empty"})
    site.world.close()
    assert live_and_stop(site, 1)[1]["labels"] == 3
