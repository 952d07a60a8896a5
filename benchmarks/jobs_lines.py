"""An inspection line for benchmarks/jobs.py. Nobody is asked; a lab's results come at the end of each day."""

import csv
import json
import tomllib
from pathlib import Path

import numpy as np

from hb_lab.offline import Task

SAMPLED, RETURNED = 0.1, 0.5  # the shares of all parts that the lab tests, and of the bad ones that come back
UNSCORED_DAYS = 2
LIMIT = 4.0  # the rule's, in deviations
NORMAL: str | None = "ok"


def score(job: Path, seed: int, by_rule: bool) -> dict[str, float]:
    with (job / "stream.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    draw, daily = np.random.default_rng(seed), json.loads((job / "about.json").read_text())["parts_a_day"]
    rows = [rows[at] for at in draw.permutation(len(rows))]
    labels = [row.pop("label") for row in rows]
    parts = [{name: float(cell) for name, cell in row.items()} for row in rows]
    bad = np.array(labels) == "bad"
    sampled, returned = draw.random((2, len(parts))) < [[SAMPLED], [RETURNED]]
    known, first = sampled | (bad & returned), UNSCORED_DAYS * daily
    if by_rule:
        table = np.array([list(part.values()) for part in parts])
        sound = table[np.flatnonzero((known & ~bad)[:first])]
        rejected = (np.abs(table - sound.mean(0)) > LIMIT * sound.std(0)).any(1)
    else:
        stations = tomllib.loads((job / "devices.toml").read_text())
        task, said = Task(["ok", "bad"], stations, budget="none", seed=seed, normal=NORMAL), []
        for start in range(0, len(parts), daily):
            today = [task.predict(part) for part in parts[start : start + daily]]
            for at in np.flatnonzero(known[start : start + daily]):
                task.learn(today[at], labels[start + at])
            said += [decision.class_ for decision in today]
        rejected = np.array(said) != "ok"
    rejected, bad = rejected[first:], bad[first:]
    return {"caught %": 100 * rejected[bad].mean(), "false alarms %": 100 * rejected[~bad].mean()}
