"""`init` and `run`."""

from importlib.resources import files
from pathlib import Path

import click

from aggregator import run as live
from aggregator.config import Config
from hb_runtime.commands import write_new

from . import gateway_file, with_config


@click.command(epilog="Example: hb-aggregator init gateway.toml")
@gateway_file
def init(config: Path) -> None:
    """Write a config to start from."""
    write_new(config, files("aggregator").joinpath("example.toml").read_text("utf-8"))
    click.echo(f"Wrote {config}. Describe your task in it, then try: hb-aggregator check {config}")


@click.command(epilog="Example: hb-aggregator run gateway.toml --task office")
@with_config
def run(config: Config) -> None:
    """Run the tasks in CONFIG until stopped."""
    live.run(config)
