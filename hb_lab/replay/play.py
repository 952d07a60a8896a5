"""A plan's rounds, with a teacher who answers what is asked."""

import math
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from hb_lab.score import Played
from hb_lab.teacher import Teacher
from hb_runtime.mqtt.broker import Broker

from .plan import Plan


def play(plan: Plan, state_dir: Path | None = None, broker: Broker | None = None) -> Generator[Played]:
    """On virtual time, or with `broker` through real processes. What was learnt is left in `state_dir`."""
    teacher = Teacher(plan.truth, plan.settings, plan.choices.manner)
    with (
        TemporaryDirectory(prefix="hb-replay-") as scratch,
        closing(plan.steps(state_dir or Path(scratch), broker)) as steps,
    ):
        for row, step in enumerate(steps):
            client, truth = step.client, plan.truth.at(step.time)
            confidence = client.decision.confidence if client.decision else 0.0
            votes, labels = dict(sorted(client.votes.items())), step.marks
            for asked in step.questions:
                teacher.hear(asked, row)
            why = step.questions[-1].why if step.questions and truth else None
            for answer in teacher.answers(row + 1 if row + 1 < plan.rounds else math.inf, step.time):
                labels += client.answer(answer) and not answer.skip
            yield Played(row, truth, step.decision, confidence, why, labels, votes)
