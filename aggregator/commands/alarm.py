"""`alarm`: how a machine's alarm stands, and the steps in its life."""

from typing import cast, get_args

import click
from msgspec import to_builtins

from aggregator import queries
from aggregator.client.answering import give
from aggregator.config import Config
from aggregator.queries.alarms import history, undoable
from hb_runtime.commands import json_option
from hb_runtime.config_file import in_file, suggest
from hb_runtime.errors import BadInput, Failure
from hb_runtime.terminal import local_time, percent, print_table
from protocol.durations import Duration
from protocol.public import AgentCondition, Alarm, Answer, Step, timestamp

from . import config_among, only_task, user
from .output import accepted, print_facts, print_json

EXAMPLES = """\b
Examples:
  hb-aggregator alarm
  hb-aggregator alarm acknowledge --task pump-3
  hb-aggregator alarm shelve --for 2h
  hb-aggregator alarm plant.toml repaired
"""
STEPS = (*get_args(Step), "undo")
SHOWN, SEARCHED = 20, 10_000  # steps of the history


@click.command("alarm", epilog=EXAMPLES)
@click.argument("words", nargs=-1, metavar="[CONFIG] [STEP]")
@click.option("--task", metavar="NAME", help="Needed for a step, when the config has several.")
@click.option("--for", "length", metavar="LENGTH", help='How long to shelve it, such as "2h"; by default 8 hours.')
@json_option
def command(words: tuple[str, ...], task: str | None, length: str | None, as_json: bool) -> None:
    """Show a machine's alarm and its history, or take a step.

    The steps are acknowledge, shelve, unshelve, repaired, normal (this is normal for it), and undo, which takes back
    the latest repaired or normal.
    """
    config, words = config_among(words, task)
    step = " ".join(words)
    if step and step not in STEPS:
        raise BadInput(f'"{step}" is not a step; {suggest(step, STEPS)}')
    if length is not None:
        with in_file("--for"):
            Duration.parse(length)
        if step != "shelve":
            raise BadInput("--for goes with the step shelve")
    if not (machines := [name for name, settings in config.tasks.items() if settings.has_alarm]):
        raise BadInput('only a task with preset = "machine" has an alarm')
    if step:
        _take(config, machines[0] if len(machines) == 1 else only_task(config), step, length, as_json)
    else:
        _show(config, machines, as_json)


def alarm_facts(alarm: Alarm) -> list[tuple[str, str]]:
    """Lines for `status` too."""
    text = alarm.state + (f" until {local_time(alarm.shelved_until)}" if alarm.shelved_until else "")
    if alarm.since and (alarm.active or alarm.state == "returned"):
        text += f"; raised {local_time(alarm.since)}: {alarm.text}"
    conditions = [("condition", f"{agent}: {_in_words(each)}") for agent, each in alarm.conditions.items()]
    return [("ALARM" if alarm.active else "alarm", text), *conditions]


def _in_words(condition: AgentCondition) -> str:
    if condition.level == "commissioning":
        return f"commissioning, {percent(condition.commissioned, 0)} done"
    off = f", {condition.sensor} {condition.direction}" if condition.level in ("warning", "alarm") else ""
    return f"{condition.level}{off}, {condition.distance:g} deviations" + ", at rest" * (not condition.running)


def _show(config: Config, machines: list[str], as_json: bool) -> None:
    found = {}
    for task in machines:
        with queries.reading(config, task) as db:
            steps = history(db, SHOWN)
        alarm = queries.status_of(config, task).alarm or Alarm()
        rows = [to_builtins(step) | {"wall": timestamp(step.wall)} for step in steps]
        found[task] = to_builtins(alarm) | {"history": [{"time": row.pop("wall"), **row} for row in rows]}
        if not as_json:
            click.echo(f"{task}:")
            print_facts(alarm_facts(alarm))
            if steps:
                click.echo()
                lines = [[local_time(timestamp(s.wall)), s.event, s.state, s.by or "", s.text or ""] for s in steps]
                print_table(["time", "step", "state", "by", ""], lines)
    if as_json:
        print_json({"tasks": found})


def _take(config: Config, task: str, step: str, length: str | None, as_json: bool) -> None:
    answer = _undoing(config, task) if step == "undo" else Answer(alarm=cast(Step, step), length=length)
    receipt = accepted(give(config, task, answer, user()), as_json)
    if not as_json:
        click.echo(f"{task}: there is nothing to {step}." if receipt.status == "repeated" else f"{task}: done.")


def _undoing(config: Config, task: str) -> Answer:
    with queries.reading(config, task) as db:
        if steps := undoable(db, history(db, SEARCHED), config.tasks[task].normal):
            return Answer(round=steps[0].round, withdraw=True, past=True)
    raise Failure(f'{task} has no "repaired" or "normal" to undo')
