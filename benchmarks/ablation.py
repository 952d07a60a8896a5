"""What each part of the default learner is worth: the lines and the streams, with one part turned off at a time.

    python benchmarks/ablation.py JOBS STREAMS

The folders are those of jobs.py and accuracy.py. docs/accuracy.md has the results.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial, partialmethod
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple
from unittest.mock import patch

import click
import jobs
from accuracy import FOLDER, find, find_streams, table
from accuracy_runs import Run, measure

from aggregator.asking.policy import Asker, Pricing
from aggregator.fusion.stacked_hedge import StackedHedge, Stacking
from aggregator.fusion.stacker import Prior
from aggregator.fusion.usual_votes import UsualVotes
from edge_agent.learning.events import EventOrder
from edge_agent.learning.feature_stats import FeatureStats
from edge_agent.learning.rule_weights import RuleWeights
from edge_agent.learning.rules import RULES
from edge_agent.learning.swap_detector import SwapDetector
from protocol.spec import TaskSpec

AGENT = "edge_agent.learning"
COLUMNS = {
    "lines": ("lines: caught %", "false alarms %"),
    "streams": ("streams: error %",),
    "swaps": ("after a swap: error %",),
}


class Part(NamedTuple):
    off: Mapping[str, object]  # what is put in its place, by the dotted name under which it is used
    bears_on: Sequence[str] = ("streams",)


def fuser(make: Callable[[TaskSpec], dict[str, Any]]) -> Part:
    """With other arguments for the default fuser."""
    init = StackedHedge.__init__
    return Part({"aggregator.fusion.StackedHedge.__init__": lambda self, spec: init(self, spec, **make(spec))})


PARTS = {
    "nothing": Part({}, list(COLUMNS)),
    "the order of events": Part({f"{AGENT}.views.EventOrder": partial(EventOrder, rest=0, quiet=0, last=0)}),
    "the past of each feature": Part(
        {f"{AGENT}.feature_stats.FeatureStats.scales": partialmethod(FeatureStats.scales, gain=0)}
    ),
    **{
        f"the rule {rule}": Part({f"{AGENT}.adaptive.RuleWeights": partial(RuleWeights, {*RULES} - {rule})})
        for rule in RULES
    },
    "the swap detector": Part({f"{AGENT}.adaptive.SwapDetector": partial(SwapDetector, proof=math.inf)}, ["swaps"]),
    "the usual votes": fuser(lambda spec: {"usual": UsualVotes(spec.classes, power=0)}),
    "the last label": fuser(lambda _: {"stacking": Stacking(label=Prior(0, 0))}),
    "the price of a question": Part({"aggregator.core.engine.Asker": partial(Asker, pricing=Pricing(price=-math.inf))}),
    "the clusters": Part({"accuracy_runs.ASSIGNMENTS": ["clusters=off"]}),
    "normal": Part({"jobs_lines.NORMAL": None}, ["lines"]),
    "the learnt control limit": Part({f"{AGENT}.fault_detector.FaultDetector.fit": lambda *_: None}, ["lines"]),
}


def over_jobs(chosen: Sequence[Path], seeds: int, means: Mapping[str, Callable[..., float]]) -> list[float]:
    results = [jobs.measure(job, seeds) for job in chosen]
    return [mean(each[figure] or 1e-9 for each in results) for figure, mean in means.items()] if chosen else []


def over_streams(folder: Path, names: Sequence[str], seeds: int, figure: str, twist: str = "") -> list[float]:
    errors = [fmean(measure(folder, Run(name, seed, twist=twist))[figure] for seed in range(seeds)) for name in names]
    return [100 * geometric_mean(error or 1e-9 for error in errors)]


@click.command(help=__doc__)
@click.argument("job_folder", metavar="JOBS", type=FOLDER)
@click.argument("folder", metavar="STREAMS", type=FOLDER)
@click.option("--job", "job_names", multiple=True, help="Only this job; may be repeated.")
@click.option("--stream", "streams", multiple=True, help="Only this stream; may be repeated.")
@click.option("--part", "parts", multiple=True, type=click.Choice(list(PARTS)), help="Only this part; may be repeated.")
@click.option("--seeds", default=1, type=click.IntRange(1), show_default=True)
def main(
    job_folder: Path, folder: Path, job_names: Sequence[str], streams: Sequence[str], parts: Sequence[str], seeds: int
) -> None:
    lines = [job for job in find(job_folder, "about.json", job_names) if jobs.is_line(job)]
    streams = find_streams(folder, streams)
    groups = {
        "lines": lambda: over_jobs(lines, seeds, {"caught %": fmean, "false alarms %": fmean}),
        "streams": lambda: over_streams(folder, streams, seeds, "error"),
        "swaps": lambda: over_streams(folder, streams, seeds, "second half", "swap"),
    }
    rows = []
    for name in parts or PARTS:
        rows.append([name])
        with ExitStack() as patches:
            for target, value in PARTS[name].off.items():
                patches.enter_context(patch(target, value))
            for group, columns in COLUMNS.items():
                figures = groups[group]() if group in PARTS[name].bears_on else []
                rows[-1] += [f"{figure:.1f}" for figure in figures] or [""] * len(columns)
        click.echo(rows[-1], err=True)
    table("With one part off", ["without", *(name for each in COLUMNS.values() for name in each)], rows)


if __name__ == "__main__":
    main()
