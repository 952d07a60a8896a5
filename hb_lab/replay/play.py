"""The rows, one a round, and a teacher who answers only what is asked."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from protocol.public import Answer, Why
from protocol.votes import Vote

from .plan import ReplayPlan
from .stage import Stage

PASSED_ON = 1000  # questions that may wait for a row with a label


class Played(NamedTuple):
    """The result of one replayed row."""

    row: int
    truth: str | None
    decision: str | None
    confidence: float
    why: Why | None  # of its question, if there was one
    said: str | None  # the answer to it, which may be wrong
    votes: dict[str, Vote]  # the probabilities are in the order of `plan.settings.classes`

    @property
    def answered(self) -> bool:
        return self.said is not None


def play(plan: ReplayPlan, stage: Stage) -> Iterator[Played]:
    """A question about a row with no label passes to the next free row that has one: live, it would be answered."""
    settings, teacher = plan.settings, plan.teacher
    spelling = {name: settings.class_named(name) for name in plan.stream.classes}
    due: deque[tuple[int, Answer]] = deque()
    passed_on: deque[Why] = deque(maxlen=PASSED_ON)
    for row, (values, label) in enumerate(plan.stream):
        while due and due[0][0] <= row:
            stage.answer(due.popleft()[1])
        decision, why, votes = stage.play(f"row-{row}", values)
        truth = said = spelling[label] if label else None
        if why and truth is None:
            due.append((row + teacher.label_delay, Answer(None, decision.round, skip=True)))
            passed_on.append(why)
            why = None
        elif not why and truth is not None and passed_on:
            why = passed_on.popleft()
        if why:
            said = teacher.says(truth, settings, row)
            if said is not None or decision.asked:
                due.append((row + teacher.label_delay, Answer(said, decision.round, skip=said is None)))
        yield Played(row, truth, decision.class_, decision.confidence, why, said if why else None, votes)
    for _, answer in due:
        stage.answer(answer)
