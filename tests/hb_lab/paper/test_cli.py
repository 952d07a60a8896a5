import json
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from hb_lab.paper import data, online, table
from hb_lab.paper.cli import PARTS, command

ALWAYS_BENIGN = """
class Benign:
    def __init__(self, spec): pass
    def fuse(self, votes): return [1, 0], None
    def learn(self, memo, y): pass
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def test_it_gives_every_row_of_table_1_and_draws_the_figures():
    report = json.loads(run("--runs", "1", "--draws", "200", "--json").stdout)
    rows = {(row["setup"], row["one_pass"], row["method"]): row for row in report["rows"]}
    assert {setup for setup, _, _ in rows} == set(PARTS) - {"figures"}
    assert {setup for setup, one_pass, _ in rows if one_pass} == set(online.SETUPS)
    assert {method for setup, _, method in rows if setup in ("theorem", "offline")} == set(data.TABLE_1)
    assert rows["theorem", False, "hedge"]["published"]["per"] == {"mean": 2.57, "std": 0.77}
    assert rows["few-labels", True, "best agent"]["labels"] < 6
    assert max(rows[setup, True, "best agent"]["per"]["mean"] for setup in ("tuned", "default")) < 10
    assert rows["offline", False, "SVM"]["per"]["mean"] < 15
    assert [point["malignant"] for point in report["figure_3"]] == [0.1, 0.3, 0.5, 0.7, 0.9]
    assert all(Path("figures", name).read_bytes().startswith(b"\x89PNG") for name in ("figure-3.png", "regret.png"))
    assert len(list(table.lines(report))) > len(rows)


def test_an_own_fuser_stands_beside_the_published_ones():
    Path("mine.py").write_text(ALWAYS_BENIGN)
    lines = run("--runs", "2", "--draws", "200", "--only", "theorem", "--set", "fuser=mine:Benign").stdout.splitlines()
    cells = [line.replace("±", " ").split() for line in lines if line.startswith("  ")]
    assert [row[0] for row in cells[1:4]] == ["mine:Benign", "weighted-majority", "hedge"]
    assert cells[1][5:] == ["0.00", "0.00", "1.27", "0.62", "100.00", "0.00", "2.98", "0.71"]
    assert not Path("figures").exists()


def test_a_bad_setting_is_refused_before_any_run():
    result = run("--set", "fuser=hegde")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert 'did you mean "hedge"' in result.stderr


def test_a_missing_extra_is_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    result = run()
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert "pip install '.[paper]'" in result.stderr


def test_the_agents_share_out_the_columns_and_a_seed_repeats():
    task = online.make_task(online.SETUPS["tuned"], 0, 100, [])
    seen = [feature.name for learner in task.learners.values() for feature in learner.features]
    assert sorted(seen) == sorted(data.load().names)
    assert online.run("theorem", 1, 200, []) == online.run("theorem", 1, 200, []) != online.run("theorem", 2, 200, [])


def test_no_training_row_is_tested():
    y = data.load().y
    assert np.bincount(y).tolist() == [357, 212]
    for share in (None, 0.9):
        train, test = data.split(0, 10_000, share)
        assert (len(train), len(test)) == (285, 10_000)
        assert not set(train) & set(test)
    assert y[train].mean() == pytest.approx(0.9, abs=0.005)


def test_the_scores():
    assert data.score([1, 0, 0, 0, 0], np.array([0, 0, 0, 0, 1])) == (40, 25, 100)
