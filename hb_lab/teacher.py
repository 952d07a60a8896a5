"""The simulated teacher, who knows the truth and tells it when asked."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Self

from aggregator.core.settings import TaskSettings
from hb_maths.model import chance
from protocol.public import Answer

from .history.truth import Truth


class Asked(NamedTuple):
    """A question, with the stretch of time that it is about. For a moment, that has no length."""

    round: int
    why: str
    start: float
    end: float
    about_now: bool = False  # the answer is taken for the moment at which it is given

    @classmethod
    def read(cls, question: dict[str, Any], now: float) -> Self:
        """From a message on `question` that has just come."""
        if not question.get("from"):
            return cls(question["round"], question["why"], now, now, question["answers"] == "now")
        times = question["from"], question.get("to") or question["time"]
        start, end = (datetime.fromisoformat(each).timestamp() for each in times)
        return cls(question["round"], question["why"], start, end)


@dataclass(frozen=True)
class Manner:
    """How late, how wrong and how seldom questions are answered."""

    label_delay: int = 1  # rounds
    wrong_answers: float = 0.0
    unanswered: float = 0.0

    def ignores(self, seed: int, row: int) -> bool:
        return chance(seed, "unanswered", row) < self.unanswered


class Teacher:
    """Answers each question from the truth, some rounds after it was asked. A subclass may behave otherwise."""

    def __init__(self, truth: Truth, settings: TaskSettings, manner: Manner) -> None:
        self.truth, self.settings, self.manner = truth, settings, manner
        self.waiting: deque[tuple[int, Asked]] = deque()  # each with the row in which it came

    def hear(self, asked: Asked, row: int) -> None:
        self.waiting.append((row, asked))

    def answers(self, next_row: float, now: float) -> Iterator[Answer]:
        """Those that are due before `next_row`."""
        while self.waiting and self.waiting[0][0] + self.manner.label_delay <= next_row:
            row, asked = self.waiting.popleft()
            start, end = (now, now) if asked.about_now else (asked.start, asked.end)
            said = self.says(start, end, row)
            yield Answer(said, asked.round, skip=said is None)

    def says(self, start: float, end: float, row: int) -> str | None:
        """The class of a moment or a stretch, or None for "don't know"."""
        truth, seed = self.truth.mostly(start, end), self.settings.seed
        if truth is None or self.manner.ignores(seed, row):
            return None
        if chance(seed, "wrong", row) < self.manner.wrong_answers:
            others = [name for name in self.settings.classes if name != truth]
            return others[int(chance(seed, "instead", row) * len(others))]
        return truth
