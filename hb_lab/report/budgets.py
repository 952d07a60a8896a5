"""The same replay at other budgets, each in a process of its own."""

import logging
import multiprocessing
import os
import signal
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from hb_lab.processes import exit_on_signals
from hb_lab.replay.in_memory import in_memory
from hb_lab.replay.plan import ReplayPlan
from hb_lab.replay.play import play
from hb_lab.replay.progress import with_progress
from hb_lab.replay.tally import Tally

BUDGETS = ("0.2%", "0.5%", "2%", "5%", "10%")
MOST_VOTES = 100_000  # in one more replay, which is about half a minute; a longer file is cut short


class Point(NamedTuple):
    labels: int
    budget: str
    rows: int
    error: float
    guess: float  # the error of always saying the commonest class


def sweep(plan: ReplayPlan, tally: Tally) -> list[Point]:
    """All on the same rows, by rising number of labels. The replay's own budget is among them."""
    rows, own = min(plan.stream.rows, MOST_VOTES // len(plan.devices)), str(plan.settings.budget)
    points = [_point(own, tally)] if rows == plan.stream.rows else []
    jobs = [(plan, budget, rows) for budget in dict.fromkeys([own, *BUDGETS]) if not (points and budget == own)]
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # workers inherit this: Ctrl-C is for their parent
    with multiprocessing.get_context("spawn").Pool(min(len(jobs), os.cpu_count() or 1), _become_worker) as pool:
        signal.signal(signal.SIGINT, on_interrupt)
        points += with_progress(pool.imap_unordered(_replay, jobs), len(jobs), "Trying other budgets")
        pool.close()  # leaving the block would send SIGTERM to workers that are ending anyway
        pool.join()
    return sorted(points, key=lambda point: (point.labels, point.budget))


def _become_worker() -> None:
    exit_on_signals()
    logging.disable(logging.WARNING)  # the first replay has said it all


def _replay(job: tuple[ReplayPlan, str, int]) -> Point:
    plan, budget, rows = job
    plan = replace(plan, task=plan.task | {"budget": budget})
    tally = Tally(plan)
    with in_memory(plan) as stage:
        for played in islice(play(plan, stage), rows):
            tally.add(played)
    return _point(budget, tally)


def _point(budget: str, tally: Tally) -> Point:
    result = tally.result()
    return Point(tally.labels, budget, tally.rounds, result["error"] or 0.0, result["commonest"]["error"] or 0.0)
