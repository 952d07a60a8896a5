"""`status`."""

import click
from msgspec.structs import astuple

from aggregator.asking.spot_checks import FEWEST
from aggregator.config import Config
from aggregator.core.report import Problem
from aggregator.queries import Status, status_of
from hb_maths.shares import in_whole_percents
from hb_runtime.commands import json_option
from hb_runtime.terminal import count, local_time, percent, print_table
from protocol.public import Decision

from . import with_config
from .alarm import alarm_facts
from .output import print_facts, print_json


@click.command("status", epilog="Example: hb-aggregator status gateway.toml --json")
@with_config
@json_option
def command(config: Config, as_json: bool) -> None:
    """Show each task's decision, accuracy, labels and agents."""
    statuses = {task: status_of(config, task) for task in config.tasks}
    if as_json:
        print_json({"tasks": statuses})
        return
    for at, (task, status) in enumerate(statuses.items()):
        click.echo(("\n" if at else "") + f"{task}: {_health(status)}")
        print_facts(_facts(status, bool(config.tasks[task].spot_checks)))
        click.echo()
        _print_classes(status)
        click.echo()
        _print_agents(task, status)


def _health(status: Status) -> str:
    if not status.running:
        return "the gateway is not running"
    return "running" if status.serving else "the gateway is waiting for the broker; its log says why"


def _facts(status: Status, draws_checks: bool) -> list[tuple[str, str]]:
    left = "" if status.budget_left is None else f", {status.budget_left} in hand"
    told_apart = ("gateway", "broker", "disk")
    facts = [("PROBLEM", _problem(status, each)) for each in status.problems if each.kind not in told_apart]
    facts += alarm_facts(status.alarm) if status.alarm else []
    facts += [
        ("decision", _decision(status.decision)),
        *[("accuracy", _accuracy(status))] * (draws_checks or status.spot_checks > 0),
        ("so far", f"{count(status.rounds, 'round')}, {count(status.labels, 'label')}"),
        ("questions", f"{status.open_questions} open; budget {status.budget}{left}" + "; paused" * status.paused),
    ]
    if span := status.span:
        facts.append(("span", f"{span.class_} until {local_time(span.end)}; `label --stop` ends it"))
    facts += [("cluster", ", ".join(group)) for group in status.clusters]
    if status.left_out:
        facts.append(("left out", ", ".join(status.left_out) + " (outvoted in the latest round)"))
    for name, limit in status.max_miss_rate.items():
        verdict = "" if limit.enough else ", too few examples to hold that rate"
        facts.append(("misses", f"at most {limit.limit:g} of {name}: {limit.examples} labelled{verdict}"))
    if status.dropped:
        facts.append(("dropped", ", ".join(f"{n:,} {reason}" for reason, n in sorted(status.dropped.items()))))
    if status.fault:
        facts.append(("FAULT", status.fault))
    return facts


def _problem(status: Status, problem: Problem) -> str:
    if cause := status.faults.get(problem.kind):
        return f"{problem.text}: {cause}"
    agent = status.agents.get(problem.agent or "")
    sensor = agent.sensors.get(problem.sensor or "") if agent else None
    if sensor and sensor.last_value and problem.kind != "stuck":
        return f"{problem.text}; its last value came at {local_time(sensor.last_value)}"
    return problem.text


def _decision(decision: Decision | None) -> str:
    if decision is None:
        return "none yet"
    when = f"round {decision.round}, {local_time(decision.time)}"
    if decision.class_ is None:
        return f"none ({when}): {decision.reason}"
    return f"{decision.class_}, {percent(decision.confidence, 0)} sure ({when})"


def _accuracy(status: Status) -> str:
    if (accuracy := status.accuracy) is None:
        return f"not known yet: {status.spot_checks} of {FEWEST} spot checks answered"
    low, high = (percent(bound, 0) for bound in accuracy.interval)
    text = f"{percent(accuracy.accuracy, 0)} in {accuracy.checks} spot checks (90 % interval: {low} to {high})"
    return f"{text}; not checked: {', '.join(accuracy.unchecked)}" if accuracy.unchecked else text


def _print_classes(status: Status) -> None:
    header, rows = ["class", "labels"], [[name, labels] for name, labels in status.labels_by_class.items()]
    if status.accuracy:
        header += ["spot checks", "misses", "false alarms"]
        for row in rows:
            row += astuple(status.accuracy.classes[str(row[0])])
    print_table(header, rows, right=(1, 2, 3, 4))


def _print_agents(task: str, status: Status) -> None:
    if not status.agents:
        click.echo(f'  No agent has joined. Run `edge-agent run` on a config with task = "{task}".')
        return
    votes = status.decision.votes if status.decision else {}
    weights = in_whole_percents({name: agent.weight for name, agent in status.agents.items()})
    rows = []
    for name, agent in status.agents.items():
        notes = [agent.reason] if agent.online else [f"last heard {local_time(agent.last_contact)}"]
        if agent.online and (states := [sensor.health for sensor in agent.sensors.values()]):
            notes.append(f"{states.count('ok')} of {count(len(states), 'sensor')} ok")
        if unlearnt := agent.labels_unlearnt:
            notes.append(f"had no reading for {count(unlearnt, 'label')}")
        online, weight = "yes" if agent.online else "no", percent(weights[name], 0)
        note = "; ".join(filter(None, notes))
        rows.append([name, agent.version or "-", online, votes.get(name, "-"), weight, agent.labels_applied, note])
    print_table(["agent", "version", "online", "vote", "weight", "labels applied", ""], rows, right=(4, 5))
