"""Backing up a whole site while it runs, and restoring it on new disks, as docs/reliability.md tells it."""

import os
import shutil
from pathlib import Path
from urllib.parse import quote

import pytest

from aggregator.store import path_of
from tests.support.programs import DESK, OFFICE
from tests.support.rooms import rows
from tests.support.waiting import wait_until


def test_a_site_is_restored_from_backups_that_were_made_while_it_ran(broker, client, programs):
    running = programs.gateway(broker), programs.agent(broker)
    programs.wait_until_online("desk")

    def round_with(co2):
        client.publish("room/desk", {"co2": co2})
        return client.trigger()

    for co2, truth in [(420, "empty"), (950, "occupied")] * 4:
        assert client.answer({"round": round_with(co2)["round"], "class": truth})["ok"]
    unanswered = round_with(940)["round"]
    wait_until(
        lambda: rows(programs.folder / "state/agents/office/desk.db", f"SELECT 1 FROM held WHERE id = {unanswered}")
    )
    for program in ("edge-agent", "hb-aggregator"):
        assert "Wrote monday/" in programs.run(program, "backup", "--to", "monday").stdout
    assert "exists" in programs.run("edge-agent", "backup", "--to", "monday", code=2).stderr
    last = round_with(430)["round"]
    for program in running:
        program.kill(), program.wait()

    shutil.rmtree(programs.folder / "state")
    shutil.copytree(programs.folder / "monday", programs.folder / "state")
    for program in (programs.gateway(broker), programs.agent(broker)):
        program.wait_for_log("joined")
    assert client.answer({"round": unanswered, "class": "occupied"})["status"] == "learnt"
    wait_until(lambda: programs.peek()["agents"]["desk"]["labels_applied"] == 9)
    assert programs.peek()["agents"]["desk"]["labels_unlearnt"] == 0
    decisions = [round_with(co2) for co2 in (425, 945)]
    assert [each["votes"]["desk"] for each in decisions] == ["empty", "occupied"] and decisions[0]["round"] > last


def teach(site):
    for co2, truth in [(420, "empty"), (950, "occupied")] * 4:
        site.publish("room/desk", {"co2": co2})
        assert site.answer({"round": site.trigger()["round"], "class": truth})["ok"]


def test_one_command_backs_up_the_agents_on_this_machine_and_names_the_others(site, programs):
    site.gateway(OFFICE), site.agent('state_dir = "hall"\n' + DESK.replace("agent.desk", "agent.hall"))
    site.agent('state_dir = "apart"\n' + DESK)
    teach(site)
    shutil.rmtree(site.folder / "hall")
    said = programs.run("hb-aggregator", "backup", "--to", "monday").stdout
    assert rows(site.folder / "monday/agents/office/desk.db", "SELECT count(*) FROM entries") == [(8,)]
    assert "agent hall of office is not in this backup" in said and "agent desk" not in said
    assert not [path for path in (site.folder / "monday").rglob("*.db") if path.stat().st_mode & 0o077]


def test_both_backup_commands_fill_one_folder_and_an_old_backup_is_not_overwritten(site, programs):
    site.gateway(OFFICE), site.agent(DESK)
    for program in ("hb-aggregator", "edge-agent"):
        assert "Wrote monday/agents" in programs.run(program, "backup", "--to", "monday").stdout
    for path in site.folder.glob("monday/**/*.db"):
        os.utime(path, (0, 0))
    assert "exists" in programs.run("edge-agent", "backup", "--to", "monday", code=2).stderr


def test_a_reset_reaches_an_agent_on_another_device_once_however_late_it_comes(site, programs):
    elsewhere, stored = 'state_dir = "elsewhere"\n' + DESK, site.folder / "elsewhere/agents/office/desk.db"
    site.gateway(OFFICE), site.agent(elsewhere)
    teach(site), site.close()
    for _ in range(2):
        programs.run("hb-aggregator", "reset", "--task", "office")
    site.gateway(OFFICE), site.agent(elsewhere)
    site.publish("room/desk", {"co2": 950})
    assert site.answer({"round": site.trigger()["round"], "class": "empty"})["ok"]
    site.close(), site.gateway(OFFICE), site.agent(elsewhere)
    site.publish("room/desk", {"co2": 950})
    assert site.trigger()["votes"] == {"desk": "empty"}
    [backup] = stored.parent.glob("*.backup-*")
    assert [rows(path, "SELECT count(*) FROM entries") for path in (stored, backup)] == [[(1,)], [(8,)]]


def test_a_damaged_file_is_not_backed_up(site, programs):
    site.gateway(OFFICE), site.trigger("part-1"), site.close()
    path = path_of(site.config.state_dir, "office")
    path.write_bytes(path.read_bytes().replace(b"no agent", b"no agemt"))
    assert "is damaged and was not copied" in programs.run("hb-aggregator", "backup", "--to", "b", code=1).stderr
    assert not list(programs.folder.glob("b/**/*.db*"))


@pytest.mark.parametrize("name", ["検" * 29, "検" * 64, "🏭" * 64])
def test_the_longest_names_can_be_stored_and_backed_up(site, programs, name):
    site.gateway(OFFICE.replace("office", f'"{name}"'))
    site.agent(DESK.replace('"office"', f'"{name}"').replace("agent.desk", f'agent."{name}"'))
    site.publish("room/desk", {"co2": 500})
    assert site.answer({"round": site.trigger()["round"], "class": "empty"})["ok"]
    assert site.status()["agents"][name]["labels_applied"] == 1
    if name == "🏭" * 64:
        for program in ("edge-agent", "hb-aggregator"):
            programs.run(program, "backup", "--to", "monday")


def test_a_file_that_the_first_release_gave_a_very_long_name_is_taken_over(site):
    name, folder = "検" * 27, site.folder / "state/tasks"
    folder.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "fixtures/format-1/state/tasks/office.db", folder / f"{quote(name)}.db")
    site.gateway(OFFICE.replace("office", f'"{name}"'))
    assert site.status()["labels"] == 24
