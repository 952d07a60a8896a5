"""One run of benchmarks/accuracy.py: a stream, perhaps with a twist, through `hb-lab replay` or a peer."""

import csv
import random
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from aggregator.asking import spot_checks
from aggregator.asking.budget import BUCKET
from hb_lab.replay import devices, make_plan, play
from hb_lab.replay.plan import Plan
from hb_lab.score import Played
from hb_lab.teacher import Manner

Figures = dict[str, float]

ASSIGNMENTS: list[str] = []  # for every run, as --set takes them
NOISE = {f"noise-{agent}": [f"noise_{agent}_{column}" for column in range(2)] for agent in range(3)}


class Run(NamedTuple):
    stream: str
    seed: int
    budget: float = 2.0  # per cent of rounds
    delay: int = 10  # rounds
    twist: str = ""  # wrong, unanswered, noise, swap or fresh
    costly: str = ""  # a class with a miss-rate limit
    peer: str = ""


def measure(folder: Path, run: Run) -> Figures:
    with TemporaryDirectory() as scratch:
        plan = _plan(folder / run.stream, run, Path(scratch))
        if run.peer:
            from accuracy_peers import peer_error

            return {"error": peer_error(run.peer, plan.stream, run.budget / 100, run.delay, run.seed)}
        started, score = time.process_time(), plan.new_score()
        for played in play(plan):
            score.add(played)
    result, rounds, half = score.result(), score.rounds, score.parts(2)[1].rounds
    figures = {
        "seconds": time.process_time() - started,
        "error": result["error"],
        "best agent": min(agent["error"] for agent in result["agents"].values()),
        "second half": fmean(each.decision != each.truth for each in half),
        "exploring": result["exploring_share"],
        "budget used": result["questions"] / (BUCKET + len(rounds) * run.budget / 100),
        "calibration error": calibration_error(rounds),
        "interval holds": coverage(rounds, plan),
    }
    if run.costly:
        figures["misses"] = fmean(each.decision != run.costly for each in half if each.truth == run.costly)
        figures["false alarms"] = fmean(each.decision == run.costly for each in half if each.truth != run.costly)
    return figures


def calibration_error(rounds: Sequence[Played]) -> float:
    """Expected calibration error, in ten bins of equal width."""
    confidence = np.array([each.confidence for each in rounds])
    excess = confidence - [each.decision == each.truth for each in rounds]
    return float(np.abs(np.bincount(np.minimum(9, 10 * confidence).astype(int), excess)).sum() / len(rounds))


def coverage(rounds: Sequence[Played], plan: Plan) -> float:
    """After each spot check: does the interval in `status` hold the accuracy of all the rounds that its checks span?

    NaN when there were too few checks for an interval.
    """
    right = np.array([each.decision == each.truth for each in rounds])
    ignores = partial(plan.choices.manner.ignores, plan.settings.seed)
    checks = [each for each in rounds if each.why == "spot-check" and not ignores(each.row)]
    held = []
    for end in range(spot_checks.FEWEST, len(checks) + 1):
        recent = checks[:end][-spot_checks.RECENT :]
        if shown := spot_checks.measure([(each.decision, each.truth or "") for each in recent], ()):
            low, high = shown.interval
            held.append(low <= right[recent[0].row : recent[-1].row + 1].mean() <= high)
    return fmean(held) if held else float("nan")


def _plan(folder: Path, run: Run, scratch: Path) -> Plan:
    file, cast = folder / "stream.csv", dict(devices.from_file(folder / "devices.toml"))
    if run.twist in ("noise", "swap", "fresh"):
        file = _twisted(file, run, scratch / "stream.csv")
    if run.twist == "noise":
        cast |= {agent: devices.Device(columns) for agent, columns in NOISE.items()}
    return make_plan(
        file,
        devices=cast,
        assignments=ASSIGNMENTS + ([f"max_miss_rate.{run.costly}=0.3"] if run.costly else []),
        budget="all" if run.budget == 100 else f"{run.budget}%",
        seed=run.seed,
        manner=Manner(run.delay, 0.1 * (run.twist == "wrong"), 0.5 * (run.twist == "unanswered")),
    )


def _twisted(source: Path, run: Run, target: Path) -> Path:
    """In a swap each class takes the next one's name from half-way. A fresh start has that second half alone."""
    with source.open(newline="") as file:
        rows = list(csv.DictReader(file))
    if run.twist == "noise":
        draws = random.Random(run.seed)
        rows = [row | {name: f"{draws.gauss():.3f}" for names in NOISE.values() for name in names} for row in rows]
    else:
        classes, half = sorted({row["label"] for row in rows}), len(rows) // 2
        following = dict(zip(classes, [*classes[1:], classes[0]], strict=True))
        rows[half:] = [row | {"label": following[row["label"]]} for row in rows[half:]]
        rows = rows[half:] if run.twist == "fresh" else rows
    with target.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return target
