"""`hb-lab replay`."""

import json
import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click

from hb_lab.progress import with_progress
from hb_lab.report import check_report, write_report
from hb_lab.settings import set_option
from hb_lab.teacher import Manner
from hb_runtime.commands import json_option
from hb_runtime.config_file import SettingError, in_file
from hb_runtime.errors import BadInput
from hb_runtime.mqtt.broker import locate
from hb_runtime.processes import exit_on_signals
from hb_runtime.readings.tables.form import form_options
from hb_runtime.service import start_logging
from hb_runtime.terminal import printable
from protocol.topics import check_name

from . import devices, make_plan, outputs, play
from .plan import Plan
from .summary import print_summary

PATH = click.Path(path_type=Path)
FOLDER = click.Path(path_type=Path, file_okay=False)

_EXCLUSIVE = (
    ("device", "devices_file"),
    ("broker", "save_state"),
    ("label", "truth"),
    ("agent", "device"),
    ("agent", "devices_file"),
)


def _share(_context: click.Context, _option: click.Parameter, value: float) -> float:
    if not 0 <= value <= 1:
        raise click.BadParameter(f"{value} is not a share; give one from 0 to 1, such as 0.1.")
    return value


@click.command("replay", epilog="Example: hb-lab replay office.csv --device desk=co2,light --budget 2%")
@click.argument("file", type=PATH)
@click.option("--label", metavar="COLUMN|ENTITY", help='The class. Default: the column named "label", else the last.')
@click.option("--truth", type=PATH, metavar="SPANS.csv", help="The classes of a history, as from,to,class.")
@click.option("--otherwise", metavar="CLASS", help="The class outside those spans.")
@click.option("--gateway", type=PATH, metavar="gateway.toml", help="Run this config's task over a history.")
@click.option("--agent", type=PATH, multiple=True, metavar="agent.toml", help="Run its agents too. Repeatable.")
@click.option("--entity", multiple=True, metavar="SENSOR=ENTITY", help="Where names do not tell. Repeatable.")
@click.option("--map", multiple=True, metavar="TEXT=CLASS", help="The class for a word of the truth. Repeatable.")
@click.option("--device", multiple=True, metavar="NAME=COL,COL", help="An agent and what it sees. Repeatable.")
@click.option("--devices", "devices_file", type=PATH, metavar="FILE.toml", help="The same, from a file.")
@click.option("--budget", metavar="BUDGET", help='As in a task. Default: 2%, or "all" with --save-state.')
@click.option("--label-delay", type=click.IntRange(1), default=1, metavar="N", help="Rounds until an answer comes.")
@click.option("--wrong-answers", default=0.0, callback=_share, metavar="SHARE", help="Of answers that are wrong.")
@click.option("--unanswered", default=0.0, callback=_share, metavar="SHARE", help="Of questions that get no answer.")
@set_option
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Same seed, same result.")
@click.option("--broker", metavar="URL", help="Run real agent and gateway processes over this broker.")
@form_options()
@json_option
@click.option("--decisions", type=PATH, metavar="OUT.csv", help="Write every decision.")
@click.option("--votes", type=PATH, metavar="OUT.csv", help="Write every vote.")
@click.option("--report", type=PATH, metavar="OUT.html", help="Write a page: will it work, and with how many labels?")
@click.option("--save-state", type=FOLDER, metavar="DIR", help="Keep what was learnt, as a state_dir to go on from.")
@click.option("--task", metavar="NAME", help="The task to run or to save. Default: the file's name.")
def command(file: Path, as_json: bool, **flags: Any) -> None:
    """Try a labelled table or a recorded history, and score the decisions."""
    start_logging(logging.WARNING)
    exit_on_signals()
    _check_together(file, flags)
    plan, saved = _plan(file, flags), flags["save_state"]
    if flags["report"]:
        check_report(flags["report"])
    for notice in plan.notices:
        click.echo(printable(notice), err=True)
    score = plan.new_score()
    with ExitStack() as stack:
        sinks: list[outputs.Sink] = [score.add]
        state_dir = saved and stack.enter_context(outputs.saved_state(saved, plan.task, plan.devices))
        if flags["decisions"]:
            sinks.append(stack.enter_context(outputs.decisions_file(flags["decisions"])))
        if flags["votes"]:
            sinks.append(stack.enter_context(outputs.votes_file(flags["votes"], plan.settings.classes)))
        rounds = stack.enter_context(closing(play(plan, state_dir, flags["broker"])))
        for played in with_progress(rounds, plan.rounds, "Replaying"):
            for sink in sinks:
                sink(played)
    if as_json:
        click.echo(json.dumps({**score.result(), **plan.details}))
    else:
        print_summary(score.result())
    if saved:
        click.echo(outputs.how_to_go_on(saved, plan.task, plan.settings.classes, plan.devices), err=True)
    if flags["report"]:
        write_report(flags["report"], plan, score)


def _check_together(file: Path, flags: dict[str, Any]) -> None:
    if not flags["truth"] and (flags["label"] or "").lower().endswith((".csv", ".csv.gz", ".tsv")):
        flags["truth"], flags["label"] = Path(flags["label"]), None
    for one, other in _EXCLUSIVE:
        if flags[one] and flags[other]:
            raise BadInput(
                f"--{one} and --{other.removesuffix('_file').replace('_', '-')} exclude each other; drop one"
            )
    taken = {
        path.resolve()
        for path in (file, flags["devices_file"], flags["truth"], flags["gateway"], *flags["agent"])
        if path
    }
    for name in ("decisions", "votes", "report"):
        if path := flags[name]:
            if path.resolve() in taken:
                raise BadInput(f"--{name}: that would overwrite {path}; name another file")
            taken.add(path.resolve())
    if flags["task"] is not None:
        with in_file("--task"):
            check_name(flags["task"])
    try:
        flags["broker"] = flags["broker"] and locate(flags["broker"])
    except SettingError as error:
        raise BadInput(f"--broker: {error.problem}") from error


def _plan(file: Path, flags: dict[str, Any]) -> Plan:
    return make_plan(
        file,
        **{name: flags[name] for name in ("label", "assignments", "budget", "seed", "task", "form")},
        **{name: flags[name] for name in ("truth", "otherwise", "gateway")},
        devices=devices.from_file(path) if (path := flags["devices_file"]) else devices.from_flags(flags["device"]),
        manner=Manner(flags["label_delay"], flags["wrong_answers"], flags["unanswered"]),
        teach_all=bool(flags["save_state"]) and flags["budget"] is None,
        agents=flags["agent"],
        entities=_pairs(flags["entity"], "--entity", "SENSOR=ENTITY, such as power=sensor.washer_power"),
        class_names=_pairs(flags["map"], "--map", "TEXT=CLASS, such as on=running"),
    )


def _pairs(given: Sequence[str], flag: str, form: str) -> dict[str, str]:
    pairs = {}
    for each in given:
        left, equals, right = each.partition("=")
        if not (left.strip() and equals):
            raise BadInput(f'{flag}: "{each}" should read {form}')
        pairs[left.strip()] = right.strip()
    return pairs
