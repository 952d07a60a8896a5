"""`backup`, `export` and `reset`."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import click

from aggregator import queries
from aggregator.config import Config, load
from aggregator.queries.stored import named
from aggregator.store import MIGRATIONS, path_of
from hb_runtime import backups
from hb_runtime.backups import Copy, dated, refuse_to_overwrite, to_option
from hb_runtime.errors import Failure
from hb_runtime.readings.tables import csv_out
from hb_runtime.store import copies, state_files
from hb_runtime.store.database import Database
from hb_runtime.store.journal import Journal
from hb_runtime.store.on_disk import OnDisk
from protocol.public import timestamp

from . import gateway_file, with_config


@click.command(epilog="Example: hb-aggregator backup gateway.toml --to /mnt/usb/monday")
@with_config
@to_option
def backup(config: Config, to: Path | None) -> None:
    """Copy the state of the tasks and of their agents on this machine, also while they run.

    The copy is a state_dir to start from. Agents are looked for in the gateway's state_dir, and in that of each agent's
    config beside CONFIG.
    """
    to = to or dated("backup")
    own = (Copy(path_of(config.state_dir, task), path_of(to, task), MIGRATIONS) for task in config.tasks)
    wanted = backups.existing(own, config.state_dir)
    refuse_to_overwrite(each.target for each in wanted)
    agents = {
        to / path.relative_to(state): path
        for state in (config.state_dir, *backups.agents_state_dirs(config.path.parent))
        for task in config.tasks
        if os.access(folder := state_files.agents_folder(state, task), os.R_OK)
        for path in sorted(folder.glob("*.db"))
    }
    wanted += [Copy(path, target, None) for target, path in agents.items() if not target.exists()]
    for target in backups.back_up(wanted):
        click.echo(f"Wrote {target}")
    for task in config.tasks:
        for agent in named(config, task, "roster") or ():
            if not state_files.path_for(state_files.agents_folder(to, task), agent).exists():
                click.echo(f"The agent {agent} of {task} is not in this backup; run `edge-agent backup` where it runs")


@click.command(epilog="Example: hb-aggregator export gateway.toml --to march")
@with_config
@to_option
def export(config: Config, to: Path | None) -> None:
    """Write each task's labels and decisions as CSV."""
    to = to or dated("export")
    stems = {task: state_files.path_for(to, task).stem for task in config.tasks}
    tables = {"labels": _labels, "decisions": _decisions}
    refuse_to_overwrite(to / f"{stem}-{name}.csv" for stem in stems.values() for name in tables)
    to.mkdir(parents=True, exist_ok=True)
    for task, stem in stems.items():
        with queries.reading(config, task) as db:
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
    """Forget all of one task, after making a backup. Its agents do the same when they next reach the gateway."""
    loaded = load(config, [task])
    path, stores = path_of(loaded.state_dir, task), []
    try:
        stores = [agent["store"] for agent in (named(loaded, task, "roster") or {}).values()]
        stores += named(loaded, task, "forgotten") or ()
        agents = "Its agents forget too when they next reach the gateway, and each keeps a backup in the same way."
    except (Failure, ValueError):
        agents = "Its list of agents could not be read, so reset each of them with `edge-agent reset`."
    retired = copies.retire(path, MIGRATIONS)
    with closing(Database(OnDisk(path, MIGRATIONS))) as database, database.durably():
        Journal(database).put("forgotten", stores)
    click.echo(f"Forgot {task}. To undo this, rename {retired} to {path.name}\n{agents}")


def _labels(db: sqlite3.Connection) -> Iterator[Iterable[object]]:
    yield "label", "round", "time", "key", "class", "decision", "spot_check", "replaces", "standing", "answered", "by"
    for number, round, wall, *middle, answered, by in db.execute(
        "SELECT labels.number, round, rounds.wall, key, truth, decision, spot_check, replaces, "
        "EXISTS (SELECT 1 FROM standing_labels WHERE number = labels.number), labels.wall, by "
        "FROM labels LEFT JOIN rounds ON rounds.number = round "
        "LEFT JOIN label_notes ON label_notes.number = labels.number ORDER BY 1"
    ):
        yield number, round, wall and timestamp(wall), *middle, timestamp(answered), by


def _decisions(db: sqlite3.Connection) -> Iterator[Iterable[object]]:
    yield "round", "time", "key", "decision", "confidence", "question", "label"
    for number, wall, *rest in db.execute(
        "SELECT number, wall, key, decision, round(confidence, 6), why, "
        "(SELECT truth FROM standing_labels WHERE round = rounds.number) FROM rounds ORDER BY 1"
    ):
        yield number, timestamp(wall), *rest
