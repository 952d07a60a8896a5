"""`why`."""

from pathlib import Path

import click
import msgspec

from aggregator import queries
from aggregator.client import explaining
from aggregator.client.explaining import Part, Why
from aggregator.config import Config, load
from aggregator.core.records import Round
from hb_runtime.commands import json_option
from hb_runtime.errors import Failure
from hb_runtime.terminal import local_time, percent, print_table, printable
from protocol.public import timestamp

from . import gateway_file, only_task
from .output import print_json


@click.command("why", epilog="Example: hb-aggregator why gateway.toml --round 812")
@gateway_file
@click.option("--task", metavar="NAME", help="Needed if the config has several.")
@click.option("--round", "number", type=click.IntRange(0, 2**53), metavar="N", help="By default, the latest.")
@click.option("--key", metavar="KEY", help="The latest round with this key.")
@json_option
def command(config: Path, task: str | None, number: int | None, key: str | None, as_json: bool) -> None:
    """Show which agents and sensors drove a decision, and how much each sensor has mattered on the whole."""
    loaded = load(config, (task,) if task else ())
    task = only_task(loaded)
    round = _find(loaded, task, number, key)
    why, overall = explaining.why(loaded, task, round), explaining.what_matters(loaded, task)
    if as_json:
        print_json(msgspec.to_builtins(why) | {"overall": overall})
    else:
        _print_round(round, why)
        if not loaded.tasks[task].has_alarm:
            _print_overall(overall)


def _find(config: Config, task: str, number: int | None, key: str | None) -> Round:
    where = "WHERE coalesce(number = ?, 1) AND (? IS NULL OR key = ?) ORDER BY number DESC LIMIT 1"
    with queries.reading(config, task) as db:
        if round := next(queries.rounds(db, where, number, key, key), None):
            return round
    if number is None and key is None:
        raise Failure("there has been no round yet")
    raise Failure("no such round is stored; old rounds are thinned, and in the end dropped")


def _print_round(round: Round, why: Why) -> None:
    decided = f"{round.decision}, {percent(round.confidence, 0)} sure" if round.decision else round.detail.reason
    key = "" if round.key is None else f" ({round.key})"
    for line in (f"round {round.number}{key}, {local_time(timestamp(round.wall))}: {decided}", *why.remarks):
        click.echo(printable(line))
    rows = []
    for agent, part in why.agents.items():
        sensors = ", ".join(f"{name} {percent(share, 0)}" for name, share in part.named.items())
        side = "for" if part.share >= 0 else "against"
        rows.append([agent, f"{percent(abs(part.share), 0)} {side}", "; ".join(filter(None, (part.note, sensors)))])
    if rows:
        print_table(["agent", "part", "because of"], rows)


def _print_overall(overall: dict[str, Part]) -> None:
    click.echo("\nOn the whole:" if overall else "\nWhich sensors matter is known once it has decided two classes.")
    rows = [
        [agent, sensor, percent(part.share * share, 0), part.note or ""]
        for agent, part in overall.items()
        for sensor, share in (part.sensors or {"(all)": 1.0}).items()
    ]
    if rows:
        print_table(["agent", "sensor", "mattered", ""], rows, right=(2,))
