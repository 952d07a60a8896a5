"""The commands against a live gateway. Those that end by themselves run in this process, which is quicker."""

import json
from datetime import datetime, timedelta

import pytest

from protocol.release import RELEASE
from tests.support.commands import command
from tests.support.programs import OFFICE
from tests.support.streams import read_rows
from tests.support.waiting import wait_until


@pytest.fixture
def office(broker, client, programs, monkeypatch):
    monkeypatch.chdir(programs.folder)
    client.publish("room/desk", {"co2": 500}, retain=True)
    running = programs.gateway(broker, OFFICE), programs.agent(broker)
    programs.wait_until_online("desk")
    return running


def by_class(programs):
    return tuple(programs.peek()["labels_by_class"].values())


def test_label_by_flags(office, client, programs):
    for key in ("a", "b", "c"):
        client.trigger(key=key)
    assert command("label", "occupied") == "Learnt: round 3.\n"
    assert command("label", "gateway.toml", "empty", "--key", "a") == "Learnt: round 1.\n"
    assert json.loads(command("label", "occupied", "--round", 1, "--json"))["status"] == "corrected"
    assert command("label", "--round", 3, "--withdraw") == "Withdrawn: round 3.\n"
    assert by_class(programs) == (0, 1)
    since = (datetime.now() - timedelta(minutes=5)).strftime("%H:%M")
    assert "It replaced 1 label of another class." in command("label", "empty", "--since", since)
    assert by_class(programs)[1] == 0
    assert "as time passes" in command("label", "occupied", "--for", "20m")
    wait_until(lambda: "occupied until" in command("status"))
    assert [command("label", "--stop") for _ in range(2)] == ["The span is stopped.\n", "No span is running.\n"]
    assert "unknown round 50" in command("label", "empty", "--round", 50, code=1)
    for mistake, words in (
        (["ocupied"], 'did you mean "occupied"?'),
        (["empty", "--at", "noon"], '--at: "noon" is not a time'),
        (["empty", "--round", 1, "--for", "1h"], "give one of"),
        (["office", "empty"], "the task with --task"),
        (["--from", "gateway.toml", "--at", "9:00"], "drop the class, the times"),
        (["empty", "--stop"], "--stop stands alone"),
        (["--round", 1], "the class is missing"),
        (["empty", "--task", "ofice"], 'did you mean "office"?'),
    ):
        assert words in command("label", *mistake, code=2)


def test_label_walks_through_the_open_questions(office, client, programs):
    assert "No question is open" in command("label")
    for key in ("v", "w", "x", "y", "z"):
        client.trigger(key=key)
    wait_until(lambda: programs.peek()["open_questions"] == 5)
    assert "Choose from empty, occupied" in command("label", input="2\nfull\nEmpty\n?\n\nq\n")
    assert by_class(programs) == (1, 1)
    assert [each["key"] for each in json.loads(command("label", "--json"))["questions"]["office"]] == ["w", "v"]


def test_label_from_a_file(office, client, programs, tmp_path):
    for number in range(12):
        client.trigger(key=str(number))
    rows = [f"{number}.0; {'NOK' if number < 3 else 'Empty'}" for number in range(12)]
    lab = ["Results, Tuesday", "", "Part ID;Result", "0;empty", *rows, "99;empty", "5;", "6;pending", ""]
    (tmp_path / "lab.csv").write_text("\r\n".join(lab), "utf-16")
    load = ("label", "--from", "lab.csv", "--key", "part_id", "--class", "result", "--map", "pending=")
    assert 'line 5, column "Result": "NOK" is not a class; add --map' in command(*load, code=2)
    assert by_class(programs) == (0, 0)
    counts = json.loads(command(*load, "--map", "NOK=occupied", "--random-sample", "--json"))
    assert counts == {"learnt": 12, "corrected": 0, "repeated": 1, "unknown": 1, "too_old": 0, "no_result": 2}
    assert by_class(programs) == (9, 3)
    again = command(*load, "--map", "NOK=occupied")
    assert "0 learnt, 0 corrected, 13 repeated, 1 unknown, 0 too old" in again
    assert "these keys: 99" in again
    assert "Set aside line 1 (above the header)." in again
    status = command("status")
    assert "in 12 spot checks (90 % interval" in status
    assert "false alarms" in status


def test_status_and_watch(office, client, programs):
    watch = programs.start("hb-aggregator", "watch")
    watch.wait_for_log("Watching")
    client.trigger(key="[bold]x")
    watch.wait_for_log("office  round 1 ([bold]x)")
    client.answer("empty")
    wait_until(lambda: programs.peek()["agents"]["desk"]["labels_applied"] == 1)
    table = " ".join(command("status").split())
    for words in ("office: running", "1 round, 1 label", "0 of 10 spot checks", f"desk {RELEASE} yes empty 100 % 1"):
        assert words in table


def test_backup_export_and_reset(office, client, programs, tmp_path):
    for key in ("=1+1", "-5"):
        client.trigger(key=key)
        client.answer("empty")
    client.answer("occupied")
    command("backup", "--to", "copy")
    assert "exists and was left" in command("backup", "--to", "copy", code=2)
    command("export", "--to", "out")
    labels, decisions = (read_rows(tmp_path / "out" / f"office-{name}.csv") for name in ("labels", "decisions"))
    assert [(row["class"], row["replaces"], row["standing"]) for row in labels] == [
        ("empty", "", "1"),
        ("empty", "", "0"),
        ("occupied", "2", "1"),
    ]
    assert [(row["key"], row["label"]) for row in decisions] == [("'=1+1", "empty"), ("-5", "occupied")]

    assert "in use" in command("reset", "--task", "office", code=1)
    assert [each.stop() for each in office] == [0, 0]
    command("reset", "--task", "office")
    assert "desk.db" in programs.run("edge-agent", "reset", "--agent", "desk").stdout
    assert programs.peek()["labels"] == 0
    assert programs.peek()["labels"] == 0 and not (tmp_path / "state/agents/office/desk.db").exists()
    (tmp_path / "state/tasks/office.db.backup-1").rename(tmp_path / "state/tasks/office.db")
    programs.write("copy.toml", 'state_dir = "copy"', OFFICE)
    assert programs.peek()["labels"] == programs.peek(config="copy.toml")["labels"] == 3


def test_the_configs_from_init_run_as_they_are(broker, client, programs, tmp_path):
    for program, name in (("hb-aggregator", "gateway.toml"), ("edge-agent", "agent.toml")):
        programs.run(program, "init")
        text = (tmp_path / name).read_text().replace("mqtt://localhost", broker.url).replace(":8080", ":0")
        (tmp_path / name).write_text(text)
        assert "exists already" in programs.run(program, "init", code=2).stderr
        assert (tmp_path / name).read_text() == text
        programs.start(program, "run")
    client.publish("zigbee2mqtt/desk", {"co2": 612}, retain=True)
    programs.wait_until_online("desk")
    wait_until(lambda: client.trigger()["votes"])
