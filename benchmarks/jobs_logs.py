"""The log of a home, a room, an appliance or a machine for benchmarks/jobs.py, on a Site with a new user's config."""

import json
import os
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import pairwise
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

    def __init__(self, job: Path, first_day: float | None = None) -> None:
        """With `first_day`, the log is moved by whole days, so that it begins on that one."""
        os.environ["TZ"] = "UTC"  # in which the logs give their local times
        time.tzset()
        self.about = json.loads((job / "about.json").read_text())
        self.kind, self.classes = self.about["kind"], self.about["classes"]
        history, spans = open_history(job / "history.csv"), from_file(job / "truth.csv")
        assert history
        shift = 0 if first_day is None else (first_day // DAY - history.start // DAY) * DAY
        spans.changes = [(at + shift, name) for at, name in spans.changes]
        self.changes = sorted(
            (at + shift, entity, state) for entity, timed in history.states.items() for at, state in timed
        )
        self.truth = spans.renamed({name: name for name in spans.classes} | {None: self.classes[0]})
        is_machine, first, last = self.kind == "machine", spans.changes[1][0], spans.changes[-1][0]
        self.start = history.start // MINUTE * MINUTE + shift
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


def score(job: Path, seed: int, by_rule: bool, agents: int = 1) -> dict[str, float]:
    log = Log(job)
    return figures(log, dict(RULES[log.kind](log)), []) if by_rule else play([log], seed, agents)[0].figures()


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


class Job:
    """One log as one task of a site, with its person and a record of what the task said."""

    def __init__(self, log: Log, name: str) -> None:
        self.log, self.name, self.minutes = log, name, dict(log.by_minute())
        self.states: dict[int, str] = {}
        self.asked: list[float] = []
        self.ready: dict[int, bool] = {}
        self.left: dict[int, int | None] = {}

    def agents(self, count: int) -> dict[str, dict[str, object]]:
        """The sensors are dealt out, and each agent of a home or a room has the hour."""
        entities = sorted({entity for _, entity, _ in self.log.changes})
        lines = [(entity.partition(".")[2], {"mqtt": f"ha/{self.name}/{entity}"}) for entity in entities]
        clock = {"hour": {"clock": "hour"}} if self.log.kind in ("home", "room") else {}
        hands = (dict(lines[at::count]) | clock for at in range(min(count, len(lines))))
        return {
            f"a{at}{self.name.removeprefix('job')}": {"task": self.name, "sensor": hand}
            for at, hand in enumerate(hands)
        }

    def join(self, site: Site) -> None:
        self._site, log = site, self.log
        self._person = Person(log.truth, site.config.tasks[self.name], log.kind, log.marked)
        site.world.listen(f"hb/{self.name}/question", self._hear)

    def look(self, now: int) -> None:
        site = self._site
        self.states[now] = site.last("state", self.name)
        self.ready[now] = (site.last("trust", self.name) or {}).get("state") == "ready"
        self.left[now] = (site.last("cycle", self.name) or {}).get("minutes_left")
        for answer in self._person.attend(now, self.states[now]):
            site.publish(f"hb/{self.name}/answer", public.encode(answer))

    def figures(self) -> dict[str, float]:
        more = {} if self.log.kind == "machine" else self._trust() | self._time_left()
        return figures(self.log, self.states, self.asked) | more

    def _hear(self, question: bytes) -> None:
        self.asked.append(wall := self._site.world.wall())
        self._person.hear(Asked.read(json.loads(question), wall), len(self.states))

    def _trust(self) -> dict[str, float]:
        acts, known = self.log.classes[-1], [each for each in self.states.items() if each[1] in self.log.classes]
        entries = [at for (_, old), (at, new) in pairwise(known) if new == acts != old and self.ready[at]]
        true = sum(any(self.log.truth.at(at + off) == acts for off in (-180, 0, 120)) for at in entries)
        return {"got ready": any(self.ready.values()), "announced while ready": len(entries), "of those, true": true}

    def _time_left(self) -> dict[str, float]:
        """Half-way through each run from the fourth on, beside the median length of the runs before it."""
        log, errors = self.log, []
        runs = [(a, b) for a, b, name in log.truth.spans(log.start, log.end - HOUR) if name == log.classes[1]]
        for count, (start, end) in [*enumerate(runs)][3:] if log.kind == "appliance" else ():
            at = int((start + end) / 2 // MINUTE * MINUTE)
            usual = max(0, median(b - a for a, b in runs[:count]) - (at - start))
            left = usual if self.left[at] is None else MINUTE * self.left[at]
            errors.append((abs(at + left - end) / MINUTE, abs(at + usual - end) / MINUTE))
        ours, usual = map(fmean, zip(*errors or [(0, 0)], strict=True))
        return {"time left, minutes off": ours, "by the median": usual}


def play(logs: Sequence[Log], seed: int, agents: int = 1) -> list[Job]:
    """As one site."""
    jobs = [Job(log, f"job{at or ''}") for at, log in enumerate(logs)]
    tasks = {job.name: {"classes": job.log.classes, "seed": seed, "preset": job.log.kind} for job in jobs}
    start = min(log.start for log in logs)
    with TemporaryDirectory() as folder, closing(Site(folder, start=start)) as site:
        site.gateway(tomlkit.dumps({"task": tasks}))
        for job in jobs:
            for name, agent in job.agents(agents).items():
                site.agent(tomlkit.dumps({"agent": {name: agent}}))
            job.join(site)
        for now in range(int(start) + MINUTE, int(max(log.end for log in logs)), MINUTE):
            running = [job for job in jobs if now in job.minutes]
            due = [(at, f"ha/{job.name}/{entity}", state) for job in running for at, entity, state in job.minutes[now]]
            for at, topic, state in sorted(due):
                site.world.run_until(at)
                site.publish(topic, state)
            site.world.run_until(now)
            for job in running:
                job.look(now)
    return jobs
