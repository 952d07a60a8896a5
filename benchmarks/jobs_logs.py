"""The log of a home, a room, an appliance or a machine for benchmarks/jobs.py, on a Site with a new user's config."""

import json
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

import tomlkit
from jobs_person import MARKED_AFTER, Person
from jobs_rules import RULES

from hb_lab.history.long_table import open_history
from hb_lab.history.truth import from_file
from hb_lab.score import Played, Score
from hb_lab.site import Site
from hb_lab.teacher import Asked
from protocol import public

MINUTE, HOUR, DAY = 60, 3600, 86_400
SHORTEST, LONGEST = 15 * MINUTE, 14 * HOUR  # of a stretch that is marked

Change = tuple[float, str, str]  # a time, an entity and its state


class Log:
    """Holds a job's sensor changes and its truth. The first class is true outside every span."""

    def __init__(self, job: Path) -> None:
        os.environ["TZ"] = "UTC"  # in which the logs give their local times
        time.tzset()
        self.about = json.loads((job / "about.json").read_text())
        self.kind, self.classes = self.about["kind"], self.about["classes"]
        history, spans = open_history(job / "history.csv"), from_file(job / "truth.csv")
        assert history
        self.changes = sorted((at, entity, state) for entity, timed in history.states.items() for at, state in timed)
        self.truth = spans.renamed({name: name for name in spans.classes} | {None: self.classes[0]})
        is_machine, first, last = self.kind == "machine", spans.changes[1][0], spans.changes[-1][0]
        self.start = history.start // MINUTE * MINUTE
        self.end = min(self.start + self.about.get("days", 21) * DAY, last + (0 if is_machine else HOUR))
        long = [(max(a, b - LONGEST), b, name) for a, b, name in self.truth.spans(first, last) if b - a >= SHORTEST]
        by_class = ([span for span in long if span[2] == name][:2] for name in self.classes)
        self.marked = [] if is_machine else [span for each in by_class for span in each]
        taught = (end + MARKED_AFTER + MINUTE for _, end, _ in self.marked)
        self.scored_from = max([self.start + (2 if is_machine else 3) * DAY, *taught])

    def by_minute(self) -> Iterator[tuple[int, list[Change]]]:
        coming = deque(self.changes)
        for now in range(int(self.start) + MINUTE, int(self.end), MINUTE):
            due = []
            while coming and coming[0][0] < now:
                due.append(coming.popleft())
            yield now, due

    def sensors(self) -> dict[str, dict[str, str]]:
        entities = sorted({entity for _, entity, _ in self.changes})
        clock = {"hour": {"clock": "hour"}} if self.kind in ("home", "room") else {}
        return {entity.partition(".")[2]: {"mqtt": f"ha/{entity}"} for entity in entities} | clock


def score(job: Path, seed: int, by_rule: bool) -> dict[str, float]:
    log = Log(job)
    states, asked = (dict(RULES[log.kind](log)), []) if by_rule else _product(log, seed)
    return figures(log, states, asked)


def figures(log: Log, states: dict[int, str], asked: list[float]) -> dict[str, float]:
    """From the state at each minute, and the times of the questions. Automations act on the last class."""
    minutes, acts = [at for at in states if at > log.scored_from], log.classes[-1]
    run, errors = Score(log.classes, every=MINUTE), Score(log.classes)
    for row, at in enumerate(minutes):
        truth, state = (each if each in log.classes else None for each in (log.truth.at(at), states[at]))
        run.add(Played(row, truth, state))
        errors.add(Played(row, truth, state or log.classes[0] if log.kind == "machine" else state))  # no alarm is "ok"
    delays = [
        next((at for at in range(int(start // MINUTE + 1) * MINUTE, int(end), MINUTE) if states.get(at) == acts), end)
        - start
        for start, end, name in log.truth.spans(0, float("inf"))
        if name == acts and start > log.scored_from and start + SHORTEST <= min(end, log.end)
    ]
    days = len(minutes) * MINUTE / DAY
    return {
        "balanced error %": 100 * fmean(errors.class_errors.values()),
        "false entries a week": run.false_entries()[acts] * 7 / days,
        "delay in minutes": median(delays or [0]) / MINUTE,
        "questions a day": sum(at > log.scored_from for at in asked) / days,
    }


def _product(log: Log, seed: int) -> tuple[dict[int, str], list[float]]:
    states, asked = {}, []
    with TemporaryDirectory() as folder, closing(Site(folder, start=log.start)) as site:
        site.gateway(tomlkit.dumps({"task": {"job": {"classes": log.classes, "seed": seed, "preset": log.kind}}}))
        site.agent(tomlkit.dumps({"agent": {"a0": {"task": "job", "sensor": log.sensors()}}}))
        person, world = Person(log.truth, site.config.tasks["job"], log.kind, log.marked), site.world

        def hear(question: bytes) -> None:
            asked.append(world.wall())
            person.hear(Asked.read(json.loads(question), world.wall()), len(states))

        world.listen("hb/job/question", hear)
        for now, changes in log.by_minute():
            for at, entity, state in changes:
                world.run_until(at)
                site.publish(f"ha/{entity}", state)
            world.run_until(now)
            states[now] = site.last("state")
            for answer in person.attend(now, states[now]):
                site.publish("hb/job/answer", public.encode(answer))
    return states, asked
