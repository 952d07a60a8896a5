"""All the homes, rooms and appliances of benchmarks/jobs.py as one site, on the house's one budget.

    python benchmarks/house.py FOLDER

Set its errors beside those that jobs.py gives for each task on a budget of its own.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, geometric_mean

import click
from accuracy import FOLDER, find, table
from jobs import kind_of
from jobs_logs import DAY, Log, play


@click.command(help=__doc__)
@click.argument("folder", type=FOLDER)
@click.option("--job", "names", multiple=True, help="Only this job; may be repeated.")
@click.option("--seed", default=0, show_default=True)
def main(folder: Path, names: Sequence[str], seed: int) -> None:
    paths = [job for job in find(folder, "about.json", names) if kind_of(job) in ("home", "room", "appliance")]
    start = Log(paths[0]).start
    jobs = play([Log(path, start) for path in paths], seed)
    rows = {path.name: [*job.figures().items()][:4] for path, job in zip(paths, jobs, strict=True)}
    head = [name for name, _ in rows[paths[0].name]]
    table("One house", ["job", *head], ([name, *(f"{value:.1f}" for _, value in row)] for name, row in rows.items()))
    errors = [row[0][1] for row in rows.values()]
    click.echo(f"Balanced error: mean {fmean(errors):.1f} %, geometric mean {geometric_mean(errors):.1f} %")
    days = Counter(int(at // DAY - start // DAY) for job in jobs for at in job.asked)
    click.echo(f"Questions on each day: {', '.join(str(days[day]) for day in range(max(days) + 1))}")


if __name__ == "__main__":
    main()
