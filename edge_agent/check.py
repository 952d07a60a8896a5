"""`edge-agent check`: what every sensor reads, or why it reads nothing."""

import json
import logging
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click

from hb_runtime.commands import config_argument, json_option
from hb_runtime.config_file import in_file
from hb_runtime.environment import Environment
from hb_runtime.loop import Loop
from hb_runtime.mqtt.link import Link
from protocol.durations import Duration, spoken

from .config import Config, load
from .features.base import Value
from .features.sensor import Sensor
from .inputs import Inputs
from .run import prepare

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
    """Run the inputs until each sensor has a value, or the time is up, or Ctrl-C is pressed."""
    env = Environment(send=lambda *_, **__: None)
    inputs = Inputs(config.path.parent, env, config.home_assistant_server)
    watched = [
        (name, sensor, agent.sensors[sensor.name].topic)
        for (name, agent), (_, readings) in zip(config.agents.items(), prepare(config, inputs), strict=True)
        for sensor in readings.sensors
    ]
    with env.cleanup, closing(Link(config.broker, quiet=True)) as link:
        logging.disable(logging.WARNING)  # the report says the same
        env.cleanup.callback(logging.disable, logging.NOTSET)
        loop, start = Loop(inputs.start()), env.now()
        link.filters = loop.filters
        loop.set_connected(False)
        with suppress(KeyboardInterrupt):
            while (now := env.now()) < start + seconds:
                given_up = bool(link.problem) and now > start + NO_BROKER_AFTER
                if all(sensor.latest(now).values or (topic and given_up) for _, sensor, topic in watched):
                    break
                if link.filters:
                    loop.turn(link, LOOK_EVERY)
                else:
                    time.sleep(LOOK_EVERY)
        report: Report = {agent: {} for agent in config.agents}
        for agent, sensor, topic in watched:
            report[agent][sensor.name] = _entry(sensor, topic, link, env.now())
        return report


def _entry(sensor: Sensor, topic: str | None, link: Link, now: float) -> dict[str, Any]:
    status, when_silent = sensor.latest(now), sensor.settings.when_silent
    value, note = status.values.get(""), sensor.problem or sensor.explain(now) or status.why
    if value is not None:
        note = "silent, so this is when_silent" if status.age is None else sensor.problem
        note = note or ("as it stands now" if status.retained and not topic else "")
    elif topic and not link.up:
        note = f"no link to the broker at {link.broker}: {link.problem or 'it has not answered'}"
    elif topic in link.denied:
        note = f"the broker denied the subscription to {topic}; allow it in the broker's ACL"
    elif topic and when_silent is not None and status.age is None and not sensor.problem:  # no need to sit out max_age
        value, note = when_silent, f"silent so far, so this is when_silent ({note})"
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
