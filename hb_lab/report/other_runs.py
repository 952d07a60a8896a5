"""The same replay at other budgets and without each device, each in a process of its own."""

import logging
import multiprocessing
import os
import signal
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from hb_lab.replay.in_memory import in_memory
from hb_lab.replay.plan import ReplayPlan
from hb_lab.replay.play import play
from hb_lab.replay.progress import with_progress
from hb_lab.replay.tally import Tally
from hb_runtime.processes import exit_on_signals

BUDGETS = ("0.2%", "0.5%", "2%", "5%", "10%")
MOST_VOTES = 100_000  # in one more replay, which is about half a minute; a longer file is cut short
MOST_DEVICES = 10  # that are left out in turn: those that do best alone


class Point(NamedTuple):
    """The result of one replay."""

    labels: int
    budget: str
    rows: int
    error: float
    guess: float  # the error of always saying the commonest class


class OtherRuns(NamedTuple):
    """The results of replays that all had the same rows."""

    own: Point  # with every device, at the report's budget
    budgets: list[Point]  # by rising number of labels; `own` is among them
    without: dict[str, float]  # the error, by the device that was left out


def try_others(plan: ReplayPlan, tally: Tally) -> OtherRuns:
    rows, own = min(plan.stream.rows, MOST_VOTES // len(plan.devices)), str(plan.settings.budget)
    known = {own: _point(own, tally)} if rows == plan.stream.rows else {}
    budgets = [budget for budget in dict.fromkeys([own, *BUDGETS]) if budget not in known]
    alone = tally.result()["agents"]
    left_out = sorted(alone, key=lambda name: alone[name]["error"])[:MOST_DEVICES] if len(alone) > 1 else []
    plans = [replace(plan, task=plan.task | {"budget": budget}) for budget in budgets]
    plans += [_without(plan, device) for device in left_out]
    points = iter(_replay_all([(each, rows) for each in plans]))
    known |= {budget: next(points) for budget in budgets}
    by_labels = sorted(known.values(), key=lambda point: (point.labels, point.budget))
    return OtherRuns(known[own], by_labels, {device: next(points).error for device in left_out})


def _without(plan: ReplayPlan, device: str) -> ReplayPlan:
    return replace(plan, devices={name: each for name, each in plan.devices.items() if name != device})


def _replay_all(jobs: list[tuple[ReplayPlan, int]]) -> list[Point]:
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # workers inherit this: Ctrl-C is for their parent
    with multiprocessing.get_context("spawn").Pool(min(len(jobs), os.cpu_count() or 1), _become_worker) as pool:
        signal.signal(signal.SIGINT, on_interrupt)
        points = list(with_progress(pool.imap(_replay, jobs), len(jobs), "Trying other budgets and devices"))
        pool.close()  # leaving the block would send SIGTERM to workers that are ending anyway
        pool.join()
    return points


def _become_worker() -> None:
    exit_on_signals()
    logging.disable(logging.WARNING)  # the first replay has said it all


def _replay(job: tuple[ReplayPlan, int]) -> Point:
    plan, rows = job
    tally = Tally(plan)
    with in_memory(plan) as stage:
        for played in islice(play(plan, stage), rows):
            tally.add(played)
    return _point(str(plan.settings.budget), tally)


def _point(budget: str, tally: Tally) -> Point:
    result = tally.result()
    return Point(tally.labels, budget, tally.rounds, result["error"] or 0.0, result["commonest"]["error"] or 0.0)
