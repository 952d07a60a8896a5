"""The default learner on labelled streams, beside its peers. docs/accuracy.md has the results.

    python benchmarks/accuracy.py FOLDER

FOLDER holds one folder for each stream, with `stream.csv` (the class in `label`) and `devices.toml`.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import click
from accuracy_runs import Figures, Run, measure

SETTINGS = ((2.0, 10), (0.5, 60))  # per cent of labels, and rounds late
MISHAPS = {
    "wrong": "one answer in ten is wrong",
    "unanswered": "half of the questions go unanswered",
    "noise": "three more agents see only noise",
}
SWAPPED = ("occupancy", "wall-robot")
RARE = {"ai4i": "failure"}
LEFT_OUT = "wdbc"  # a table and not a stream; `hb-lab paper` runs it
PARTS = ("product", "peers", "real-life", "rare")
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


class Bench:
    def __init__(self, folder: Path, streams: Sequence[str], seeds: int, results: Path | None) -> None:
        self.folder, self.streams, self.seeds, self._results = folder, streams, seeds, results
        lines = results.read_text().splitlines() if results and results.exists() else []
        self._done = {Run(*run): figures for run, figures in map(json.loads, lines)}

    def one(self, run: Run) -> Figures:
        if run not in self._done:
            click.echo(run, err=True)
            self._done[run] = measure(self.folder, run)
            if self._results:
                with self._results.open("a") as file:
                    print(json.dumps([run, self._done[run]]), file=file)
        return self._done[run]

    def mean(self, figure: str, stream: str, **how: Any) -> float:
        seeds = 1 if "peer" in how else self.seeds
        return fmean(self.one(Run(stream, seed, **how))[figure] for seed in range(seeds))

    def column(self, figure: str, **how: Any) -> list[float]:
        return [self.mean(figure, stream, **how) for stream in self.streams]


def find(folder: Path, file: str, names: Sequence[str]) -> list[Path]:
    """The folders of these names, or else all that have the file."""
    found = {path.parent.name: path.parent for path in sorted(folder.glob(f"*/{file}"))}
    if not found or set(names) - set(found):
        raise click.UsageError(f"{folder} has no {min(set(names) - set(found), default='NAME')}/{file}")
    return [found[name] for name in names or found]


def find_streams(folder: Path, names: Sequence[str]) -> list[str]:
    return [path.name for path in find(folder, "stream.csv", names) if names or path.name != LEFT_OUT]


def table(title: str, head: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    head = list(head)
    click.echo(f"\n{title}\n")
    for row in (head, ["---"] * len(head), *rows):
        click.echo(f"| {' | '.join(row)} |")


def by_stream(bench: Bench, title: str, columns: dict[str, list[float]], mean: Callable[[list[float]], float]) -> None:
    names = [*bench.streams, "**geometric mean**" if mean is geometric_mean else "**mean**"]
    cells = [
        [f"{100 * share:.2f}" for share in (*column, mean([x for x in column if x == x] or column))]
        for column in columns.values()
    ]
    table(title, ["stream", *columns], zip(names, *cells, strict=True))


def errors(bench: Bench, parts: Sequence[str]) -> None:
    for budget, delay in SETTINGS:
        columns = {}
        if "product" in parts:
            columns["hedged-bandits"] = bench.column("error", budget=budget, delay=delay)
            columns["its best agent"] = bench.column("best agent", budget=budget, delay=delay)
        if "peers" in parts:
            from accuracy_peers import PEERS

            columns |= {peer: bench.column("error", budget=budget, delay=delay, peer=peer) for peer in PEERS}
        by_stream(bench, f"Error %, with {budget:g} % of labels, each {delay} rounds late", columns, geometric_mean)


def honesty(bench: Bench) -> None:
    figures = ("calibration error", "interval holds", "budget used", "exploring")
    by_stream(bench, "In %, with 2 % of labels", {figure: bench.column(figure) for figure in figures}, fmean)
    click.echo(f"\nCPU seconds for one seed of every stream: {sum(bench.column('seconds')):.0f}")


def real_life(bench: Bench) -> None:
    usual = geometric_mean(bench.column("error"))
    troubled = {words: geometric_mean(bench.column("error", twist=twist)) for twist, words in MISHAPS.items()}
    rows = [[words, f"{100 * error:.2f}", f"{error / usual:.2f}"] for words, error in troubled.items()]
    table("With 2 % of labels", ["mishap", "error %", "times the usual"], rows)
    rows = [
        [stream, *(f"{100 * bench.mean(figure, stream, twist=twist):.2f}" for figure, twist in pairs)]
        for pairs in [(("second half", "swap"), ("error", "fresh"))]
        for stream in SWAPPED
        if stream in bench.streams
    ]
    table("Error % over the second half", ["stream", "after the classes swap meanings", "from a fresh start"], rows)


def rare(bench: Bench) -> None:
    rows = [
        [f"{stream}, {budget:g} % of labels"]
        + [
            f"{100 * bench.mean(figure, stream, budget=budget, delay=delay, costly=costly):.1f}"
            for figure in ("misses", "false alarms")
        ]
        for stream, costly in RARE.items()
        if stream in bench.streams
        for budget, delay in ((100.0, 1), SETTINGS[0])
    ]
    table("Second half, with a miss rate of at most 30 % asked for", ["stream", "misses %", "false alarms %"], rows)


@click.command(help=__doc__)
@click.argument("folder", type=FOLDER)
@click.option("--stream", "streams", multiple=True, help="Only this stream; may be repeated.")
@click.option("--part", "parts", multiple=True, type=click.Choice(PARTS), help="Only this part; may be repeated.")
@click.option("--seeds", default=3, type=click.IntRange(1), show_default=True, help="The peers run with one.")
@click.option(
    "--results",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Add each finished run to this file, and skip the runs that it holds. Delete it when the code changes.",
)
def main(folder: Path, streams: Sequence[str], parts: Sequence[str], seeds: int, results: Path | None) -> None:
    bench = Bench(folder, find_streams(folder, streams), seeds, results)
    parts = parts or PARTS
    if {"product", "peers"} & set(parts):
        errors(bench, parts)
    for part, report in (("product", honesty), ("real-life", real_life), ("rare", rare)):
        if part in parts:
            report(bench)


if __name__ == "__main__":
    main()
