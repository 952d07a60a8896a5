"""The teacher of benchmarks/jobs.py, who behaves as people do: late, from memory, and now and then wrongly."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from random import Random

from aggregator.core.settings import TaskSettings
from hb_lab.history.truth import Truth
from hb_lab.teacher import Manner, Teacher
from protocol.public import Answer

MARKED_AFTER = 600  # seconds from the end of a stretch
LOOKS_AFTER = (120, 1200)  # seconds from a question
MEMORY = 180  # seconds by which a remembered time is off, at most
SLIPS = 0.04  # of the taps hit a wrong button
AT_ONE_LOOK = 10  # questions, the newest
ALARM_STANDS = 60  # minutes before an operator goes to look


class Person(Teacher):
    """Marks the first stretches and answers by day. At a machine they work office hours, and see only raised faults."""

    def __init__(self, truth: Truth, settings: TaskSettings, kind: str, marked: Sequence[tuple[float, float, str]]):
        super().__init__(truth, settings, Manner())
        self._operates, self._draw = kind == "machine", Random(settings.seed)
        self._marks = [
            (end + MARKED_AFTER, Answer(name, start=self._recall(start), end=self._recall(end)))
            for start, end, name in marked
        ]
        self._looks_at: float | None = None
        self._state, self._alarmed = "", 0

    def attend(self, now: float, state: str) -> Iterator[Answer]:
        """Call it each minute."""
        self._state, (well, *_, fault) = state, self.settings.classes
        yield from (answer for given, answer in self._marks if 0 <= now - given < 60)
        if self.waiting and self._looks_at is None:
            self._looks_at = now + self._draw.uniform(*LOOKS_AFTER)
        if self._looks_at and now >= self._looks_at and self._is_there(now):
            *older, newest = list(self.waiting)[-AT_ONE_LOOK:]
            self.waiting = deque([*(each for each in older if not each[1].about_now), newest])
            self._looks_at = None
            yield from list(self.answers(math.inf, now))
        self._alarmed = self._alarmed + 1 if self._operates and state == fault else 0
        if self._alarmed >= ALARM_STANDS and self._is_there(now) and self.truth.at(now) == well:
            self._alarmed = 0
            yield Answer(well)

    def says(self, start: float, end: float, row: int) -> str | None:
        classes, off = self.settings.classes, self._draw.uniform(-MEMORY, MEMORY)
        name = self.truth.at(start + off) if start == end else self.truth.mostly(start, end)
        if name and name not in classes and self._state != classes[-1]:
            name = classes[0]  # slight wear, which nobody sees unless it is raised
        if name is None or (self._operates and name not in (classes[0], self._state)):
            return None
        return self._draw.choice([each for each in classes if each != name]) if self._draw.random() < SLIPS else name

    def _recall(self, at: float) -> datetime:
        return datetime.fromtimestamp(at + self._draw.uniform(-MEMORY, MEMORY), UTC)

    def _is_there(self, now: float) -> bool:
        time = datetime.fromtimestamp(now, UTC)
        if self._operates:
            return time.weekday() < 5 and 8 <= time.hour < 17
        return 7 <= time.hour < 22 and self.truth.at(now) != "asleep"
