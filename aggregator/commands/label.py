"""`label`: one answer from the flags, many from a file, or a walk through the open questions."""

import re
import time
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import click

from aggregator.client.answering import give
from aggregator.config import Config
from hb_runtime.commands import json_option
from hb_runtime.config_file import in_file, suggest
from hb_runtime.errors import BadInput
from hb_runtime.readings.tables.form import form_options
from hb_runtime.terminal import count, local_time, printable
from protocol.durations import Duration
from protocol.public import Answer, Receipt, timestamp

from . import bulk, config_among, only_task, user
from .output import accepted
from .walk import walk

EXAMPLES = """\b
Examples:
  hb-aggregator label
  hb-aggregator label occupied
  hb-aggregator label occupied --since 9:00 --until 12:00
  hb-aggregator label washer.toml running --for 20m
  hb-aggregator label --round 812 --withdraw
  hb-aggregator label --stop
  hb-aggregator label --from lab.csv --key part_id --class result --map NOK=bad --map OK=good
"""

_CLOCK = re.compile(r"([01]?\d|2[0-3])(?::([0-5]\d))?(?::([0-5]\d))?")
_MOMENTS = ("round", "key", "at", "since", "until", "length")


@click.command("label", epilog=EXAMPLES)
@click.argument("words", nargs=-1, metavar="[CONFIG] [CLASS]")
@click.option("--task", metavar="NAME", help="Needed when the config has several.")
@click.option("--round", type=click.IntRange(0), metavar="N", help="The round that the answer is about.")
@click.option("--key", metavar="KEY", help="The key of that round. With --from: the column that holds the keys.")
@click.option("--at", metavar="TIME", help='A past time: "9:30" or "2026-03-02 09:30", in the local zone.')
@click.option("--since", metavar="TIME", help="The start of a span.")
@click.option("--until", metavar="TIME", help="The end of a span.")
@click.option("--for", "length", metavar="LENGTH", help='The length of a span, such as "20m"; by default from now.')
@click.option("--withdraw", is_flag=True, help="Take back the latest label, or those of a round, time or span.")
@click.option("--stop", is_flag=True, help="End the span that is running, and keep the labels that it has given.")
@click.option("--from", "file", type=click.Path(path_type=Path), metavar="FILE.csv", help="Load results by key.")
@click.option("--class", "column", metavar="COLUMN", help="With --from: the column that holds the classes.")
@click.option("--map", "renames", multiple=True, metavar="TEXT=CLASS", help="With --from: a class's name in the file.")
@click.option("--random-sample", is_flag=True, help="The rounds were picked at random, so they count as spot checks.")
@form_options("encoding", "separator", "header_line")
@json_option
def command(words: tuple[str, ...], task: str | None, file: Path | None, as_json: bool, **flags: Any) -> None:
    """Say what is true: now, in a round, at a time or for a span. With no class, go through the open questions."""
    config, words = config_among(words, task)
    said, *extra = words or [None]
    if extra:
        raise BadInput(f'"{extra[0]}" is one word too many; give [CONFIG] ["CLASS"], and the task with --task')
    given = [name for name in _MOMENTS if flags[name] is not None]
    if flags["stop"] and (said or given or file or flags["withdraw"]):
        raise BadInput("--stop stands alone; to take back the span's labels too, give --withdraw in its place")
    if file:
        if said or flags["withdraw"] or given not in ([], ["key"]):
            raise BadInput("--from: the file gives the keys and classes; drop the class, the times and --withdraw")
        source = bulk.Source(
            file, flags["key"], flags["column"], flags["renames"], flags["random_sample"], flags["form"]
        )
        bulk.load(config, only_task(config), source, as_json)
    elif flags["column"] or flags["renames"]:
        raise BadInput("--class and --map describe a file; add --from FILE.csv, or give the class alone: label CLASS")
    elif said is not None or flags["withdraw"] or flags["stop"]:
        _give(config, only_task(config), said, flags, as_json)
    elif given:
        raise BadInput("the class is missing; write it after `label`, or add --withdraw")
    else:
        walk(config, as_json)


def _give(config: Config, task: str, said: str | None, flags: dict[str, Any], as_json: bool) -> None:
    settings = config.tasks[task]
    if said is not None and settings.class_named(said) is None:
        raise BadInput(f'"{said}" is not a class of the task "{task}"; {suggest(said, settings.classes)}')
    answer = _answer(said, flags)
    receipt = accepted(give(config, task, answer, user()), as_json)
    if not as_json:
        click.echo(_in_words(answer, receipt))
        if receipt.replaced:
            click.echo(f"It replaced {count(receipt.replaced, 'label')} of another class.")
        if receipt.warning:
            click.echo(f"Warning: {printable(receipt.warning)}", err=True)


def _answer(said: str | None, flags: dict[str, Any]) -> Answer:
    span = [name for name in ("since", "until", "length") if flags[name]]
    if len(span) > 2 or bool(span) + sum(flags[name] is not None for name in ("round", "key", "at")) > 1:
        raise BadInput("give one of --round, --key, --at or a span, which is up to two of --since, --until and --for")
    now, day = datetime.now(), timedelta(days=1)
    at, start = (_time(name, flags[name], now - day) for name in ("at", "since"))
    end = _time("until", flags["until"], now - day if flags["length"] else start or now)
    if flags["length"]:
        with in_file("--for"):
            Duration.parse(flags["length"])
    moment = (flags["round"], flags["key"], at, start, end, flags["length"])
    return Answer(said, *moment, withdraw=flags["withdraw"], spot_check=flags["random_sample"], stop=flags["stop"])


def _time(flag: str, text: str | None, after: datetime) -> datetime | None:
    """A time of day means the first such moment since `after`."""
    if text is None:
        return None
    try:
        if clock := _CLOCK.fullmatch(text.strip()):
            after = after.astimezone().replace(tzinfo=None)
            hour, minute, second = (int(part or 0) for part in clock.groups())
            moment = after.replace(hour=hour, minute=minute, second=second, microsecond=0)
            return (moment + timedelta(days=moment <= after)).astimezone()
        return datetime.fromisoformat(text.strip()).astimezone()
    except (ValueError, OverflowError):
        raise BadInput(f'--{flag}: "{text}" is not a time; write "9:30" or "2026-03-02 09:30"') from None


def _in_words(answer: Answer, receipt: Receipt) -> str:
    if answer.stop:
        return "The span is stopped." if receipt.status == "stopped" else "No span is running."
    what = "the span that was running" if receipt.round is None else f"round {receipt.round}"
    if answer.is_span:
        start, end = (local_time(timestamp(moment)) for moment in answer.span(time.time()))
        what = f"the span from {start} to {end}"
    if receipt.status == "planned":
        return f"Rounds will be labelled as time passes, in {what}."
    return f"No change to {what}." if receipt.status == "repeated" else f"{receipt.status.capitalize()}: {what}."
