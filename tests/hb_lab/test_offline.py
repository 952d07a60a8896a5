"""The Python API and its page, and the same rules and fusers through replay."""

import csv
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
import tomlkit
from click.testing import CliRunner

from hb_lab.offline import Task
from hb_lab.replay.cli import command as replay

CLASSES = ["empty", "occupied"]
PAGE = Path(__file__).parents[2] / "docs" / "python.md"
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)
TASK, SITE, RULE, FUSER, LEARNER, PARTS = EXAMPLES


@pytest.fixture
def office(tmp_path, monkeypatch):
    """The rows of office.csv in the current folder, which also has the page's own Python."""
    monkeypatch.chdir(tmp_path)
    draw = random.Random(0)
    levels = [draw.randrange(400, 1200) for _ in range(200)]
    rows = [{"co2": co2, "lux": draw.randrange(500) + co2 // 4, "label": CLASSES[co2 > 800]} for co2 in levels]
    Path("office.csv").write_text("co2,lux,label\n" + "".join("{co2},{lux},{label}\n".format(**row) for row in rows))
    Path("my_rules.py").write_text(RULE)
    Path("my_fuser.py").write_text(FUSER)
    Path("my_learner.py").write_text(LEARNER)
    return rows


def replayed(*flags):
    result = CliRunner().invoke(replay, ["office.csv", "--json", *flags], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("example", [TASK, SITE, RULE, PARTS], ids=["task", "site", "rule", "parts"])
def test_the_examples_hold(example):
    assert "assert " in example
    exec(example, {})


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["preset=paper"],
        ["fuser=my_fuser:Leader"],
        ["learner=my_learner:Nearest"],
        ["learner=uniform", "fuser=halving", "clusters=instances"],
    ],
    ids=str,
)
def test_a_task_decides_and_asks_as_replay_does(office, overrides):
    replayed("--decisions", "out.csv", *(f"--set={each}" for each in overrides))
    lines = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    task, ours = Task(CLASSES, {"co2": ["co2"], "lux": ["lux"]}, overrides=overrides), []
    for row in office:
        decision = task.predict(row)
        ours.append((decision.class_ or "", decision.asked))
        if decision.asked:
            task.learn(decision, row["label"])
    assert ours == [(line["decision"], line["asked"] == "1") for line in lines]


def test_a_timed_task_asks_alike_live_in_replay_and_offline(office, site):
    """With late answers, an open question holds back the next."""
    delay, settings = 6, {"every": "1m", "budget": "48/day", "spot_checks": 0}
    flags = [f"--set={key}={value}" for key, value in settings.items()]
    replayed("--device", "desk=co2", "--label-delay", str(delay), "--decisions", "out.csv", *flags)
    lines = csv.DictReader(Path("out.csv").read_text().splitlines())
    task, offline, live = Task(CLASSES, {"desk": ["co2"]}, **settings), [], []
    site.agent('[agent.desk]\ntask = "office"\nsensor.co2 = { mqtt = "room" }')
    site.gateway(tomlkit.dumps({"task": {"office": {"classes": CLASSES, **settings}}}))
    for at, row in enumerate(office):
        if at >= delay and offline[at - delay].asked:
            task.learn(offline[at - delay], office[at - delay]["label"])
        if at >= delay and live[at - delay]["asked"]:
            site.answer({"round": live[at - delay]["round"], "class": office[at - delay]["label"]})
        offline.append(task.predict(row))
        site.publish("room", row["co2"])
        site.run(60)
        live.append(site.last("decision"))
    assert [(each.class_ or "", each.asked) for each in offline] == [
        (each["decision"], each["asked"] == "1") for each in lines
    ]
    for asked in ([each.asked for each in offline], [each["asked"] for each in live]):
        rows = np.flatnonzero(asked)
        assert len(rows) > 1 and np.diff(rows).min() >= delay


def test_the_fuser_of_the_page_follows_the_better_agent_in_replay(office):
    found = replayed("--set", "fuser=my_fuser:Leader", "--budget", "all")
    assert found["error"] <= found["agents"]["co2"]["error"] + 0.02 < found["agents"]["lux"]["error"]


def test_the_learner_of_the_page_learns_in_replay_also_over_a_broker(office, broker):
    flags = "--set", "learner=my_learner:Nearest", "--budget", "all", "--device", "desk=co2"
    found = replayed(*flags)
    assert found["agents"]["desk"]["error"] < 0.05 and replayed(*flags, "--broker", broker.url) == found


@pytest.mark.parametrize("learner", ["adaptive", "uniform"])
@pytest.mark.parametrize("rule", ['{ when = "co2 > 800", then = "occupied" }', '{ python = "my_rules:stuffy" }'])
def test_a_good_rule_needs_no_label_in_replay(office, learner, rule):
    Path("devices.toml").write_text(f'[desk]\ncolumns = ["co2"]\nrule.stuffy = {rule}\n')
    found = replayed("--devices", "devices.toml", "--budget", "none", "--set", f"learner={learner}")
    assert (found["error"], found["labels_used"]) == (0, 0)


def test_values_come_as_python_and_numpy_give_them():
    task = Task(CLASSES, {"desk": ["co2"], "door": ["open"]})
    assert list(task.predict({"co2": np.float32(500), "open": True, "other": object()}).votes) == ["desk", "door"]
    assert list(task.predict({"co2": float("nan"), "open": "ajar"}).votes) == ["door"]
    nothing = task.predict({"co2": None})
    task.learn(nothing, "empty")
    assert (nothing.class_, nothing.votes) == (None, {})


@pytest.mark.parametrize(
    ("mistake", "problem"),
    [
        (lambda: Task(CLASSES, {"desk": "co2"}), "needs a list of features"),
        (lambda: Task(CLASSES, {"desk": ["co2"]}, budgte="2%"), 'did you mean "budget"'),
        (lambda: Task(CLASSES, {"desk": ["co2"]}, rules={"dsek": {}}), "there is no agent 'dsek'"),
        (lambda: (task := Task(CLASSES, {"desk": ["co2"]})).learn(task.predict({}), 1), "choose from empty, occupied"),
    ],
)
def test_a_mistake_names_the_way_out(mistake, problem):
    with pytest.raises(ValueError, match=problem):
        mistake()
