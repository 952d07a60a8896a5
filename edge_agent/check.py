"""`edge-agent check`: what every sensor reads, or why it reads nothing."""

import json
import logging
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click
from paho.mqtt.client import topic_matches_sub

from hb_runtime.commands import config_argument, json_option
from hb_runtime.config_file import in_file
from hb_runtime.mqtt.link import Change, Link
from protocol.durations import Duration, spoken

from .config import Config, load
from .readings import Readings
from .sensors.base import Status, Value

LOOK_EVERY = 0.05  # seconds
NO_BROKER_AFTER = 3.0  # seconds of failed attempts, after which only the other sensors are waited for

Report = dict[str, dict[str, dict[str, Any]]]  # by agent and sensor


@click.command("check", epilog="Example: edge-agent check agent.toml --wait 5m")
@config_argument("agent.toml")
@click.option("--wait", default="5s", show_default=True, metavar="TIME", help="How long to wait for the last sensor.")
@json_option
def command(config: Path, wait: str, as_json: bool) -> None:
    """Show each sensor's value and age, or why it has none. Exits 1 if one has none.

    It publishes nothing and touches no state, so it is safe beside a running agent.
    """
    with in_file("--wait"):
        seconds = Duration.parse(wait if not wait.replace(".", "", 1).isdecimal() else f"{wait}s")
    report = _listen(load(config), seconds)
    ok = all(sensor["value"] is not None for sensors in report.values() for sensor in sensors.values())
    click.echo(json.dumps({"ok": ok, "agents": report}) if as_json else _in_words(report, ok))
    raise click.exceptions.Exit(0 if ok else 1)


def _listen(config: Config, seconds: float) -> Report:
    """Run the sensors until each has a value, or the time is up, or Ctrl-C is pressed."""
    agents = {name: agent.readings for name, agent in config.agents.items()}
    with ExitStack() as stack:
        logging.disable(logging.WARNING)  # the report says the same
        stack.callback(logging.disable, logging.NOTSET)
        link = stack.enter_context(closing(Link(config.broker, quiet=True)))
        link.filters = [topic for readings in agents.values() for topic in readings.topics]
        start = time.monotonic()
        for readings in agents.values():
            readings.link_lost(start)
            stack.callback(readings.stop)
            readings.start()
        try:
            while (now := time.monotonic()) < start + seconds:
                given_up = bool(link.problem) and now > start + NO_BROKER_AFTER
                if not any(_is_awaited(readings, now, given_up) for readings in agents.values()):
                    break
                _turn(link, agents)
        except KeyboardInterrupt:
            pass
        now = time.monotonic()
        return {
            agent: {
                name: _entry(status, readings.topic_of(name), link) for name, status in readings.statuses(now).items()
            }
            for agent, readings in agents.items()
        }


def _is_awaited(readings: Readings, now: float, without_broker: bool) -> bool:
    return any(
        not status.values and not (without_broker and readings.topic_of(name))
        for name, status in readings.statuses(now).items()
    )


def _turn(link: Link, agents: Mapping[str, Readings]) -> None:
    if not link.filters:
        time.sleep(LOOK_EVERY)
        return
    for event in link.poll(LOOK_EVERY):
        now = time.monotonic()
        for readings in agents.values():
            if isinstance(event, Change):
                (readings.link_back if event is Change.UP else readings.link_lost)(now)
                continue
            for wanted in readings.topics:
                if topic_matches_sub(wanted, event.topic):
                    readings.receive(wanted, *event, now)


def _entry(status: Status, topic: str | None, link: Link) -> dict[str, Any]:
    value, note = status.values.get(""), ""
    if value is not None:
        note = "silent, so this is when_silent" if status.age is None else ""
    elif topic and not link.up:
        note = f"no link to the broker at {link.broker}: {link.problem or 'it has not answered'}"
    elif topic in link.denied:
        note = f"the broker denied the subscription to {topic}; allow it in the broker's ACL"
    elif status.silence_means is not None and topic:  # out of range is a reading, with no need to sit out max_age
        value, note = status.silence_means, f"silent so far, so this is when_silent ({status.detail})"
    else:
        note = status.detail or status.why
    return {
        "value": value,
        "age": None if status.age is None else round(status.age, 3),
        "retained": status.retained,
        "note": note,
        "features": {suffix[1:]: each for suffix, each in status.values.items() if suffix},
    }


def _in_words(report: Report, ok: bool) -> str:
    lines = []
    for agent, sensors in report.items():
        lines.append(agent)
        width = max(map(len, sensors))
        for name, sensor in sensors.items():
            age = "retained, of unknown age" if sensor["retained"] else f"{spoken(sensor['age'] or 0)} ago"
            lines.append(f"  {name:<{width}}  {_shown(sensor['value']):<10}  {sensor['note'] or age}")
            if features := ", ".join(f"{stat} {_shown(value)}" for stat, value in sensor["features"].items()):
                lines.append(f"  {'':<{width}}  {features}")
    hint = "Not every sensor has a value. For a device that reports rarely, wait longer: --wait 5m"
    return "\n".join([*lines, "Every sensor has a value." if ok else hint])


def _shown(value: Value | None) -> str:
    return "no value" if value is None else f"{value:.6g}" if isinstance(value, float) else f'"{value}"'
