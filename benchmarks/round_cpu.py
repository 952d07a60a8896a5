"""CPU for a round with 2 % of labels: the agents and the gateway in one process, against River's adaptive forest.

Each FOLDER holds a stream.csv and a devices.toml. Both sides get the same rows and the same labels, in turns.
A round is a replayed one, with its messages and storage. The models alone are timed too, to show their share.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import click
from rig import verdict
from river import forest, preprocessing

from hb_lab.offline import Task
from hb_lab.replay import make_plan, play
from hb_lab.replay.devices import from_file
from hb_lab.replay.table import TablePlan
from protocol.votes import Reading

BLOCK = 200  # rows for one side, before the other has its turn
LIMIT = 13.0  # times the forest

Rows = Sequence[tuple[Reading, str | None]]


class Forest:
    def __init__(self) -> None:
        self._scaler: Any = preprocessing.StandardScaler()
        self._model: Any = forest.ARFClassifier(seed=0)

    def play(self, rows: Rows) -> None:
        for values, label in rows:
            self._scaler.learn_one(values)
            scaled = self._scaler.transform_one(values)
            self._model.predict_proba_one(scaled)
            if label is not None:
                self._model.learn_one(scaled, label)


def play_models(task: Task, rows: Rows) -> None:
    for values, label in rows:
        decision = task.predict(values)
        if label is not None:
            task.learn(decision, label)


def measure(folder: Path, rows: int | None) -> None:
    plan = make_plan(folder / "stream.csv", devices=from_file(folder / "devices.toml"), budget="2%")
    assert isinstance(plan, TablePlan)
    stream, peer = list(islice(plan.stream, rows)), Forest()
    models = Task(plan.settings.classes, plan.devices)
    spent, labels = dict.fromkeys(("forest", "round", "models alone"), 0.0), 0

    @contextmanager
    def timing(side: str) -> Iterator[None]:
        start = time.process_time()
        yield
        spent[side] += time.process_time() - start

    with closing(play(replace(plan, stream=stream))) as rounds:
        for first in range(0, len(stream), BLOCK):
            with timing("round"):
                played = list(islice(rounds, min(BLOCK, len(stream) - first)))
            asked = [(stream[each.row][0], each.truth if each.why else None) for each in played]
            with timing("forest"):
                peer.play(asked)
            with timing("models alone"):
                play_models(models, asked)
            labels += sum(label is not None for _, label in asked)
    click.echo(f"{folder.name}: {len(plan.devices)} agents, {len(stream):,} rows, {labels} labels")
    for side, seconds in spent.items():
        ratio = seconds / spent["forest"]
        limit = f"; at most {LIMIT:g}: {verdict(ratio <= LIMIT)}" if side == "round" else ""
        click.echo(f"  {side:<14}{1e6 * seconds / len(stream):.0f} µs a row, {ratio:.1f} times the forest{limit}")


@click.command(help=__doc__)
@click.argument("folders", metavar="FOLDER...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--rows", type=click.IntRange(1), help="Stop after so many.")
def main(folders: tuple[Path, ...], rows: int | None) -> None:
    for folder in folders:
        measure(folder, rows)


if __name__ == "__main__":
    main()
