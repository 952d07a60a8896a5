"""The default learner on whole jobs, taught as people teach, beside a rule written by hand.

    python benchmarks/jobs.py FOLDER

FOLDER holds one folder for each job, with `about.json`. A log has `history.csv` and
`truth.csv`, and a line has `stream.csv` and `devices.toml`. docs/accuracy.md has the method and the results.
"""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean

import click
import jobs_lines
import jobs_logs
from accuracy import FOLDER, find, table

Figures = dict[str, float]

TABLES = {
    "Homes, rooms and appliances; the mean of errors is geometric": ("home", "room", "appliance"),
    "Machines": ("machine",),
    "Inspection lines": ("line",),
}


def kind_of(job: Path) -> str:
    return str(json.loads((job / "about.json").read_text())["kind"])


def is_line(job: Path) -> bool:
    return kind_of(job) == "line"


def measure(job: Path, seeds: int, *, by_rule: bool = False, agents: int = 1) -> Figures:
    score = jobs_lines.score if is_line(job) else partial(jobs_logs.score, agents=agents)
    runs = [score(job, seed, by_rule) for seed in range(seeds)]
    return {figure: fmean(run[figure] for run in runs) for figure in runs[0]}


def report(title: str, jobs: Sequence[Path], seeds: int, agents: int) -> None:
    rows = {}
    for job in jobs:
        ours, rule = measure(job, seeds, agents=agents), measure(job, seeds, by_rule=True)
        rows[job.name] = ours | {f"rule: {name}": value for name, value in rule.items() if name != "questions a day"}
        click.echo(f"{job.name}: {rows[job.name]}", err=True)
    head = list(rows[jobs[0].name])
    means = {name: geometric_mean if "error" in name and kind_of(jobs[0]) != "machine" else fmean for name in head}
    rows["**mean**"] = {name: mean(row[name] or 1e-9 for row in rows.values()) for name, mean in means.items()}
    table(title, ["job", *head], ([name, *(f"{value:.1f}" for value in row.values())] for name, row in rows.items()))


@click.command(help=__doc__)
@click.argument("folder", type=FOLDER)
@click.option("--job", "names", multiple=True, help="Only this job; may be repeated.")
@click.option("--seeds", default=3, type=click.IntRange(1), show_default=True)
@click.option("--agents", default=1, type=click.IntRange(1), help="Deal a log's sensors out among so many agents.")
def main(folder: Path, names: Sequence[str], seeds: int, agents: int) -> None:
    jobs = find(folder, "about.json", names)
    for title, kinds in TABLES.items():
        if chosen := [job for job in jobs if kind_of(job) in kinds]:
            report(title, chosen, seeds, agents)


if __name__ == "__main__":
    main()
