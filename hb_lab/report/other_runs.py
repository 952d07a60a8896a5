"""The same replay at other budgets and without each device, each in a process of its own."""

import logging
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple, Self

from hb_lab.parallel import in_parallel
from hb_lab.replay import make_plan, play
from hb_lab.replay.plan import Choices, Plan
from hb_lab.score import Score

SHARES = ("0.2%", "0.5%", "2%", "5%", "10%")  # budgets that are tried on a table
DAILY = ("2/day", "5/day", "10/day", "20/day")  # and on a history
MOST_VOTES = 100_000  # in one more replay; a longer file is cut short
MOST_DEVICES = 10  # that are left out in turn: those that do best alone


class Point(NamedTuple):
    """The result of one replay."""

    labels: int
    budget: str
    rows: int
    error: float
    guess: float  # the error of always saying the commonest class
    repeat: float  # the error of repeating the last answer
    changes: int  # of the true class
    recall: float  # of the class that is found least often

    @classmethod
    def of(cls, budget: str, score: Score) -> Self:
        repeat = 1.0 if (error := score.repeat_error) is None else error
        errors = score.error or 0.0, score.guess_error or 0.0, repeat
        recall = 1 - max(score.class_errors.values(), default=1.0)
        return cls(score.labels, budget, len(score.rounds), *errors, score.changes, recall)


class OtherRuns(NamedTuple):
    """The results of replays that all had the same rows."""

    own: Point  # with every device, at the report's budget
    budgets: list[Point]  # by rising number of labels; `own` is among them
    without: dict[str, float]  # the error, by the device that was left out


def try_others(plan: Plan, score: Score) -> OtherRuns:
    rows = min(plan.rounds, MOST_VOTES // len(plan.devices))
    own, alone = Point.of(str(plan.settings.budget), score.part(0, rows)), score.result()["agents"]
    budgets = [budget for budget in (DAILY if score.every else SHARES) if budget != own.budget]
    left_out = sorted(alone, key=lambda name: alone[name]["error"])[:MOST_DEVICES] if len(alone) > 1 else []
    others = [replace(plan.choices, budget=budget, teach_all=False) for budget in budgets]
    others += [replace(plan.choices, without=device) for device in left_out]
    jobs = [partial(_replay, each, rows) for each in others]
    points = in_parallel(jobs, "Trying other budgets and devices", logging.ERROR)  # the first replay gave the warnings
    by_labels = sorted([own, *points[: len(budgets)]])
    return OtherRuns(
        own, by_labels, {name: each.error for name, each in zip(left_out, points[len(budgets) :], strict=True)}
    )


def _replay(choices: Choices, rows: int) -> Point:
    plan = make_plan(**vars(choices))
    score = plan.new_score()
    with closing(play(plan)) as rounds:
        for played in islice(rounds, rows):
            score.add(played)
    return Point.of(str(plan.settings.budget), score)
