"""`hb-lab replay`, where its file is a history."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import click

from aggregator.asking.budget import Budget
from hb_lab.replay import devices, outputs
from hb_lab.replay.plan import Teacher
from hb_lab.replay.progress import with_progress
from hb_runtime import config_file
from hb_runtime.errors import BadInput
from hb_runtime.terminal import printable

from . import truth
from .configs import Choices, ConfigTable
from .plan import make_plan
from .score import print_score, try_history
from .states import History

FLAGS = ("truth", "gateway", "agent", "entity", "map", "otherwise")  # that only a history takes


def replay(history: History, as_json: bool, flags: dict[str, Any]) -> None:
    for flag in ("broker", "report"):
        if flags[flag]:
            raise BadInput(
                f"--{flag} needs a table with a row for each round, and {history.source} is a history; drop it"
            )
    _tell(history.notices)
    known = _truth(history, flags)
    plan = make_plan(history, known, _choices(flags))
    _tell([*known.notices, *plan.notices])
    with ExitStack() as stack:
        saved, sinks = flags["save_state"], list[outputs.Sink]()
        state_dir = saved and stack.enter_context(outputs.saved_state(saved, plan.task, plan.devices))
        if flags["decisions"]:
            sinks.append(stack.enter_context(outputs.decisions_file(flags["decisions"])))
        if flags["votes"]:
            sinks.append(stack.enter_context(outputs.votes_file(flags["votes"], plan.settings.classes)))
        result = try_history(
            plan,
            teacher=Teacher(flags["label_delay"], flags["wrong_answers"], flags["unanswered"]),
            state_dir=state_dir,
            mark_spans=bool(saved) and flags["budget"] is None,
            sinks=sinks,
            progress=partial(with_progress, total=plan.rounds, description="Replaying"),
        )
    if as_json:
        click.echo(json.dumps(result))
    else:
        print_score(result)
    if saved:
        click.echo(outputs.how_to_go_on(saved, plan.task, plan.settings.classes, plan.devices), err=True)


def _truth(history: History, flags: dict[str, Any]) -> truth.Truth:
    label = flags["label"]
    if flags["truth"]:
        return truth.from_file(flags["truth"])
    if label is None:
        label = truth.likely_entity(history)
        _tell([f'Took the entity "{label}" as the truth; --label names another.'])
    return truth.from_entity(history, label)


def _choices(flags: dict[str, Any]) -> Choices:
    assignments = [f"seed={flags['seed']}"] * bool(flags["seed"]) + list(flags["assignments"])
    if flags["budget"] is not None:
        with config_file.in_file("--budget"):
            assignments.append(f'budget="{Budget.parse(flags["budget"])}"')
    return Choices(
        gateway=flags["gateway"] and ConfigTable.read(flags["gateway"]),
        agents=[ConfigTable.read(path) for path in flags["agent"]],
        task=flags["task"],
        devices=devices.from_file(path) if (path := flags["devices_file"]) else devices.from_flags(flags["device"]),
        assignments=assignments,
        entities=_pairs(flags["entity"], "--entity", "SENSOR=ENTITY, such as power=sensor.washer_power"),
        class_names=_pairs(flags["map"], "--map", "TEXT=CLASS, such as on=running"),
        otherwise=flags["otherwise"],
    )


def _pairs(given: Sequence[str], flag: str, form: str) -> dict[str, str]:
    pairs = {}
    for each in given:
        left, equals, right = each.partition("=")
        if not (left.strip() and equals):
            raise BadInput(f'{flag}: "{each}" should read {form}')
        pairs[left.strip()] = right.strip()
    return pairs


def _tell(notices: Sequence[str]) -> None:
    for notice in notices:
        click.echo(printable(notice), err=True)
