"""`label --from`: results in bulk, by key. The whole file is checked before the first answer goes out."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import click

from aggregator.client.answering import give_all
from aggregator.config import Config
from aggregator.core.settings import TaskSettings
from hb_runtime.config_file import suggest
from hb_runtime.errors import BadInput, Failure
from hb_runtime.readings.payloads import as_label, fold
from hb_runtime.readings.tables.csv_file import open_table
from hb_runtime.readings.tables.form import Form
from hb_runtime.terminal import count, printable
from protocol.documents import as_key
from protocol.public import Answer

from . import user
from .output import print_json

COUNTS = ("learnt", "corrected", "repeated", "unknown", "too_old", "no_result")
NAMED = 5  # unknown keys that the report names

_COUNTED_AS = {"unknown-round": "unknown", "too-old": "too_old"}


@dataclass(frozen=True)
class Source:
    """The file of results that `label --from` reads, and how to read it."""

    path: Path
    key_column: str | None
    class_column: str | None
    renames: Sequence[str]
    random_sample: bool
    form: Form


def load(config: Config, task: str, source: Source, as_json: bool) -> None:
    counts, unknown = Counter(dict.fromkeys(COUNTS, 0)), list[str]()
    warned, warning = 0, ""
    with closing(sqlite3.connect("")) as scratch:  # on disk, so that a file of any length fits
        scratch.execute("CREATE TABLE results (key TEXT PRIMARY KEY, class TEXT)")
        rows = scratch.executemany("REPLACE INTO results VALUES (?, ?)", _read(source, config.tasks[task], counts))
        if rows.rowcount < 1:
            raise BadInput(f"{source.path}: no row has both a key and a result; check --key and --class")
        counts["repeated"] = rows.rowcount - scratch.execute("SELECT count(*) FROM results").fetchone()[0]
        results = scratch.execute("SELECT key, class FROM results ORDER BY rowid")
        answers = (Answer(name, key=key, spot_check=source.random_sample) for key, name in results)
        for receipt in give_all(config, task, answers, user()):
            if (outcome := _COUNTED_AS.get(receipt.status, receipt.status)) not in COUNTS:
                raise Failure(printable(f"{receipt.key}: {receipt.error}. Loading the file again is safe"))
            counts[outcome] += 1
            if receipt.warning:
                warned, warning = warned + 1, warning or f"{receipt.key}: {receipt.warning}"
            if outcome == "unknown" and len(unknown) < NAMED:
                unknown.append(receipt.key or "")
    if warned:
        click.echo(f"Warning for {count(warned, 'result')}, such as {printable(warning)}", err=True)
    if as_json:
        print_json(dict(counts))
        return
    told = [f"{counts[name]:,} {name.replace('_', ' ')}" for name in COUNTS if name != "no_result"]
    click.echo(f"{count(counts.total() - counts['no_result'], 'result')}: {', '.join(told)}.")
    if counts["no_result"]:
        click.echo(f"Left out for want of a key or a result: {count(counts['no_result'], 'row')}.")
    if source.random_sample and counts["repeated"]:
        click.echo("A repeated result counts as a spot check only if it was first loaded as one.")
    if unknown:
        click.echo(f"No round has these keys: {', '.join(unknown)}{', ...' * (counts['unknown'] > NAMED)}")


def _read(source: Source, settings: TaskSettings, counts: Counter[str]) -> Iterator[tuple[str, str]]:
    """Of several results for one key, the last stands."""
    names = _names(settings, source.renames)
    wanted = [source.key_column or "key", source.class_column or "class"]
    table = open_table(source.path, wanted, source.form)
    for flag, given in (("key", source.key_column), ("class", source.class_column)):
        if given is None and not table.has(flag):
            raise BadInput(f"--{flag} is missing; name one of the columns of {source.path}: {', '.join(table.columns)}")
    key_at, class_at = map(table.find, wanted)
    if key_at == class_at:
        raise BadInput("--key and --class name the same column; name two")
    for line, cells in table.rows():
        key, cell = as_key(cells[key_at]), cells[class_at]
        name = names.get(fold(cell), names.get(as_label(cell)))
        if name is None and as_label(cell) not in (None, "-", "#n/a"):
            problem = (
                f'"{cell:.60}" is not a class; add --map "{cell:.60}=CLASS" with {" or ".join(settings.classes)}, '
                f'or --map "{cell:.60}=" to leave such rows out'
            )
            raise table.fault(line, class_at, printable(problem))
        if key is None or not name:
            counts["no_result"] += 1
        else:
            yield key, name
    for notice in table.notices():
        click.echo(notice, err=True)


def _names(settings: TaskSettings, renames: Sequence[str]) -> dict[object, str]:
    """Classes by their text, and by their value, so that 1.0 is 1 and TRUE is true."""
    pairs = [(name, name) for name in settings.classes]
    for rename in renames:
        for part in rename.split(",") if rename.count("=") > 1 else [rename]:
            said, equals, name = part.rpartition("=")
            if not equals:
                raise BadInput(f'--map: "{part}" should read TEXT=CLASS, such as NOK=bad')
            if (known := settings.class_named(name) if name.strip() else "") is None:
                raise BadInput(f'--map: "{name}" is not a class; {suggest(name, settings.classes)}')
            pairs.append((said, known))
    by_value: dict[object, str] = {as_label(said): name for said, name in pairs if as_label(said) is not None}
    return by_value | {fold(said): name for said, name in pairs}
