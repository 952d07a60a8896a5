"""`watch`."""

import json
from contextlib import suppress

import click
import msgspec

from aggregator.client.broker import linked
from aggregator.config import Config
from hb_runtime.commands import json_option
from hb_runtime.mqtt.link import Change
from hb_runtime.terminal import local_time, percent, printable
from protocol.public import Decision

from . import with_config


@click.command("watch", epilog="Example: hb-aggregator watch gateway.toml --task office")
@with_config
@json_option
def command(config: Config, as_json: bool) -> None:
    """Print decisions as they come, one a line, until Ctrl-C."""
    task_of = {config.topics(task)["decision"]: task for task in config.tasks}
    with suppress(KeyboardInterrupt), linked(config, task_of) as link:
        click.echo(f"Watching {config.broker}. Ctrl-C stops.", err=True)
        while True:
            for event in link.poll(1):
                if isinstance(event, Change):
                    click.echo("The broker is back." if event is Change.UP else "Lost the broker.", err=True)
                    continue
                with suppress(msgspec.DecodeError, ValueError, KeyError):  # not from a gateway
                    task, decision = task_of[event.topic], msgspec.json.decode(event.payload, type=Decision)
                    document = {"task": task} | msgspec.to_builtins(decision)
                    click.echo(json.dumps(document) if as_json else printable(_line(task, decision)))


def _line(task: str, decision: Decision) -> str:
    key = "" if decision.key is None else f" ({decision.key})"
    start = f"{local_time(decision.time)}  {task}  round {decision.round}{key}"
    if decision.class_ is None:
        return f"{start}  no decision: {decision.reason}"
    votes = ", ".join(f"{agent}: {vote}" for agent, vote in decision.votes.items())
    return f"{start}  {decision.class_} {percent(decision.confidence, 0)}  [{votes}]{'  asked' * decision.asked}"
