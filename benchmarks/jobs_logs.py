"""A home's or an appliance's log for benchmarks/jobs.py, through the real gateway and agent on virtual time."""

import csv
import json
import os
import re
import time
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import tomli_w

from hb_lab.site import Site

MINUTE, HOUR, DAY = 60, 3600, 86_400
LONGEST = 21 * DAY
MARKED_AFTER = 10 * MINUTE  # from the end of a stretch
TASK = {
    "every": "1m",
    "budget": "10/day",
    "teaching": {"answers": "now", "quiet_hours": "22:00-07:00"},
    "output": {"hold": "2m"},
}


class Change(NamedTuple):
    at: float
    entity: str
    value: str


class Stretch(NamedTuple):
    start: float
    end: float
    truth: str


class Log:
    """Holds a job's sensor changes and its truth. The first class is true outside every stretch."""

    def __init__(self, job: Path) -> None:
        self.about = json.loads((job / "about.json").read_text())
        self.classes: list[str] = self.about["classes"]
        history, truth = _rows(job / "history.csv"), _rows(job / "truth.csv")
        self.changes = sorted(Change(_unix(row["last_changed"]), row["entity_id"], row["state"]) for row in history)
        self._stretches = [Stretch(_unix(row["from"]), _unix(row["to"]), row["class"]) for row in truth]
        self.start = int(self.changes[0].at // MINUTE * MINUTE)
        self.end = min(self.start + LONGEST, self._stretches[-1].end + HOUR)
        between = [Stretch(one.end, other.start, self.classes[0]) for one, other in pairwise(self._stretches)]
        long_enough = [each for each in sorted(self._stretches + between) if each.end - each.start >= 15 * MINUTE]
        self.marked = [
            each._replace(start=max(each.start, each.end - 14 * HOUR))
            for name in self.classes
            for each in [each for each in long_enough if each.truth == name][:2]
        ]

    def truth(self, at: float) -> str:
        before = bisect_right(self._stretches, at, key=lambda each: each.start)
        return self._stretches[before - 1].truth if before and at < self._stretches[before - 1].end else self.classes[0]

    def by_minute(self) -> Iterator[tuple[int, list[Change]]]:
        coming = deque(self.changes)
        for now in range(self.start + MINUTE, int(self.end), MINUTE):
            due = []
            while coming and coming[0].at < now:
                due.append(coming.popleft())
            yield now, due


def score(job: Path, seed: int, by_rule: bool) -> dict[str, float]:
    os.environ["TZ"] = "UTC"  # in which the logs give their local times
    time.tzset()
    log = Log(job)
    states, asked = (dict(_rule(log)), []) if by_rule else _product(log, seed)
    first = max(log.start + 3 * DAY, max(each.end for each in log.marked) + MARKED_AFTER + MINUTE)
    scored, trigger = [at for at in states if at > first], log.classes[-1]
    wrong = [[states[at] != name for at in scored if log.truth(at) == name] for name in log.classes]
    entries = [at for before, at in pairwise(scored) if states[before] != trigger == states[at]]
    false = [at for at in entries if all(log.truth(at + off * MINUTE) != trigger for off in (-3, 0, 2))]
    return {
        "balanced error %": 100 * fmean(map(fmean, wrong)),
        "false entries a week": len(false) * 7 * DAY / (len(scored) * MINUTE),
        "questions a day": sum(at > log.end - 5 * DAY for at in asked) / 5,
    }


def _product(log: Log, seed: int) -> tuple[dict[int, str], list[float]]:
    """The state at each minute, and when each question was asked."""
    entities = sorted({change.entity for change in log.changes})
    sensors = {entity.partition(".")[2]: {"mqtt": f"ha/{entity}"} for entity in entities}
    if log.about["kind"] == "home":
        sensors["hour"] = {"clock": "hour"}
    draw, states, answer_at = Random(seed), {}, None
    with TemporaryDirectory() as folder, closing(Site(folder, start=log.start)) as site:
        site.gateway(tomli_w.dumps({"task": {"job": TASK | {"classes": log.classes, "seed": seed}}}))
        site.agent(tomli_w.dumps({"agent": {"job": {"task": "job", "sensor": sensors}}}))
        for now, changes in log.by_minute():
            for change in changes:
                site.run(max(0, change.at - site.world.wall()))
                site.publish(f"ha/{change.entity}", change.value)
            site.run(max(0, now - site.world.wall()))
            for start, end, truth in log.marked:
                if 0 <= now - end - MARKED_AFTER < MINUTE:
                    span = {"from": _iso(start + MINUTE), "to": _iso(end - MINUTE), "class": truth}
                    site.publish("hb/job/answer", span)
            question = site.last("questions")["latest"]
            if question and answer_at is None:
                answer_at = now + draw.uniform(2 * MINUTE, 20 * MINUTE)
            if answer_at and now >= answer_at and log.truth(now) != "asleep":
                answer_at = None
                if question:
                    site.publish("hb/job/answer", {"round": question["round"], "class": log.truth(now)})
            states[now] = site.last("state")
        return states, [_unix(question["time"]) for question in site.all("question")]


def _rule(log: Log) -> Iterator[tuple[int, str]]:
    """A home goes by the sensor that changed last. An appliance has finished after three minutes under 5 W."""
    state, quiet_since = log.classes[0], None
    for now, changes in log.by_minute():
        for change in changes:
            if log.about["kind"] == "home":
                named = [name for name, pattern in log.about["rule"].items() if re.search(pattern, change.entity)]
                state = named[0] if named else log.classes[0]
            elif not change.entity.endswith("door"):
                watts = float(change.value)
                quiet_since = None if watts >= 5 else quiet_since or change.at
                state = "running" if watts > 10 else state
            elif (state, change.value) == ("finished", "on"):
                state = "idle"
        if state == "running" and quiet_since and now >= quiet_since + 3 * MINUTE:
            state = "finished"
        yield now, state


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def _unix(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def _iso(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat()
