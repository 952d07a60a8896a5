"""The jobs benchmark and the ablation still run, on made-up jobs that are too easy to measure anything."""

import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def write(folder, **files):
    folder.mkdir(parents=True)
    for name, lines in files.items():
        (folder / name.replace("_", ".")).write_text("\n".join(lines))


def row(script, name, *arguments):
    command = [sys.executable, BENCHMARKS / script, *arguments, "--seeds=1"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [[float(cell) for cell in re.findall(r"\d+\.\d", line)] for line in printed.splitlines() if name in line]


@pytest.fixture
def line(tmp_path):
    draw = Random(0)
    parts = [f"{draw.gauss(9 * (at % 20 == 0), 1):.2f},{'ok' if at % 20 else 'bad'}" for at in range(900)]
    about = [json.dumps({"kind": "line", "parts_a_day": 300})]
    write(tmp_path / "jobs/press", about_json=about, stream_csv=["x,label", *parts], devices_toml=['gauge = ["x"]'])
    return tmp_path / "jobs"


def test_a_line_is_scored_beside_its_rule(line):
    [[caught, false_alarms, rule_caught, _]] = row("jobs.py", "press", line)
    assert caught == rule_caught == 100
    assert false_alarms < 3


def test_a_log_is_scored_beside_its_rule(tmp_path):
    history, truth = ["entity_id,state,last_changed"], ["from,to,class"]
    for cycle in range(15):
        start = datetime(2026, 3, 2, tzinfo=UTC) + timedelta(hours=6 * cycle)
        on, off, opened, shut = ((start + timedelta(minutes=at)).isoformat() for at in (0, 90, 180, 182))
        history += [f"sensor.power,900,{on}", f"sensor.power,1,{off}"]
        history += [f"binary_sensor.door,on,{opened}", f"binary_sensor.door,off,{shut}"]
        truth += [f"{on},{off},running", f"{off},{opened},finished"]
    about = [json.dumps({"kind": "appliance", "classes": ["idle", "running", "finished"]})]
    write(tmp_path / "washer", about_json=about, history_csv=history, truth_csv=truth)
    [[error, _, _, questions, got_ready, *_, rule_error, _, _]] = row("jobs.py", "washer", tmp_path)
    assert 0 < rule_error < 3  # it waits three minutes at the end of each wash
    assert error < rule_error + 0.5
    assert questions <= 2  # nothing is in doubt, so there are only checks
    assert got_ready == 1


def test_every_part_can_be_turned_off(line):
    rows = [f"{at % 2 + at % 7 / 10},{'ab'[at % 2]}" for at in range(120)]
    write(line.parent / "streams/toy", stream_csv=["x,label", *rows], devices_toml=['gauge = ["x"]'])
    measured = list(filter(None, row("ablation.py", "|", line, line.parent / "streams")))
    assert len(measured) == 13
