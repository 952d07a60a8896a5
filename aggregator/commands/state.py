"""`backup`, `export` and `reset`."""

import sqlite3
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import click

from aggregator import queries
from aggregator.config import load
from aggregator.store import MIGRATIONS, path_of
from hb_runtime.backups import back_up, dated, refuse_to_overwrite, to_option
from hb_runtime.readings.tables import csv_out
from hb_runtime.store import copies, state_files
from protocol.public import timestamp

from . import gateway_file, tasks_option


@click.command(epilog="Example: hb-aggregator backup gateway.toml --to /mnt/usb/monday")
@gateway_file
@tasks_option
@to_option
def backup(config: Path, tasks: tuple[str, ...], to: Path | None) -> None:
    """Copy the tasks' state, also while the gateway runs. The copy is a state_dir to start from."""
    loaded, to = load(config, tasks), to or dated("backup")
    targets = {path_of(loaded.state_dir, task): path_of(to, task) for task in loaded.tasks}
    back_up(loaded.state_dir, targets, partial(copies.checked_copy, migrations=MIGRATIONS))


@click.command(epilog="Example: hb-aggregator export gateway.toml --to march")
@gateway_file
@tasks_option
@to_option
def export(config: Path, tasks: tuple[str, ...], to: Path | None) -> None:
    """Write each task's labels and decisions as CSV."""
    loaded, to = load(config, tasks), to or dated("export")
    stems = {task: state_files.path_for(to, task).stem for task in loaded.tasks}
    tables = {"labels": _labels, "decisions": _decisions}
    refuse_to_overwrite(to / f"{stem}-{name}.csv" for stem in stems.values() for name in tables)
    to.mkdir(parents=True, exist_ok=True)
    for task, stem in stems.items():
        with queries.reading(loaded, task) as db:
            for name, table in tables.items():
                rows, path = table(db), to / f"{stem}-{name}.csv"
                with csv_out.writing(path, map(str, next(rows))) as write:
                    for row in rows:
                        write(row)
                click.echo(f"Wrote {path}")


@click.command(epilog="Example: hb-aggregator reset gateway.toml --task office")
@gateway_file
@click.option("--task", required=True, metavar="NAME", help="The task to forget. It must not be running.")
def reset(config: Path, task: str) -> None:
    """Forget all of one task, after making a backup."""
    path = path_of(load(config, [task]).state_dir, task)
    click.echo(f"Forgot {task}. To undo this, rename {copies.retire(path, MIGRATIONS)} to {path.name}")
    click.echo("Its agents keep what they have learnt, until `edge-agent reset`.")


def _labels(db: sqlite3.Connection) -> Iterator[Iterable[object]]:
    yield "label", "round", "time", "key", "class", "decision", "spot_check", "replaces", "standing", "answered"
    for number, round, wall, *middle, answered in db.execute(
        "SELECT labels.number, round, rounds.wall, key, truth, decision, spot_check, replaces, "
        "EXISTS (SELECT 1 FROM standing_labels WHERE number = labels.number), labels.wall "
        "FROM labels LEFT JOIN rounds ON rounds.number = round ORDER BY 1"
    ):
        yield number, round, wall and timestamp(wall), *middle, timestamp(answered)


def _decisions(db: sqlite3.Connection) -> Iterator[Iterable[object]]:
    yield "round", "time", "key", "decision", "confidence", "question", "label"
    for number, wall, *rest in db.execute(
        "SELECT number, wall, key, decision, round(confidence, 6), why, "
        "(SELECT truth FROM standing_labels WHERE round = rounds.number) FROM rounds ORDER BY 1"
    ):
        yield number, timestamp(wall), *rest
