"""The commands of `edge-agent` that need no more than a call."""

from functools import partial
from importlib.resources import files
from pathlib import Path

import click

from hb_runtime.backups import back_up, dated, to_option
from hb_runtime.commands import config_argument, write_new
from hb_runtime.config_file import suggest
from hb_runtime.errors import BadInput
from hb_runtime.store import copies

from . import run as live
from .config import load
from .store import MIGRATIONS, path_of


@click.command(epilog="Example: edge-agent init agent.toml")
@config_argument("agent.toml")
def init(config: Path) -> None:
    """Write a config to start from."""
    write_new(config, files("edge_agent").joinpath("example.toml").read_text("utf-8"))
    click.echo(f"Wrote {config}. Put your sensors in it, then try: edge-agent check {config}")


@click.command(epilog="Example: edge-agent run agent.toml")
@config_argument("agent.toml")
def run(config: Path) -> None:
    """Run the agents in CONFIG until stopped."""
    live.run(load(config))


@click.command(epilog="Example: edge-agent backup agent.toml --to /mnt/usb/monday")
@config_argument("agent.toml")
@to_option
def backup(config: Path, to: Path | None) -> None:
    """Copy the agents' models and readings, also while they run. The copy is a state_dir to start from."""
    loaded, to = load(config), to or dated("backup")
    names = [(agent.task, agent.name) for agent in loaded.agents.values()]
    targets = {path_of(loaded.state_dir, *name): path_of(to, *name) for name in names}
    back_up(loaded.state_dir, targets, partial(copies.checked_copy, migrations=MIGRATIONS))


@click.command(epilog="Example: edge-agent reset agent.toml --agent desk")
@config_argument("agent.toml")
@click.option("--agent", required=True, metavar="NAME", help="The agent to forget. It must not be running.")
def reset(config: Path, agent: str) -> None:
    """Forget all that one agent has learnt, after making a backup."""
    loaded = load(config)
    if agent not in loaded.agents:
        raise BadInput(f'--agent: {config} has no agent "{agent}"; {suggest(agent, loaded.agents)}')
    path = path_of(loaded.state_dir, loaded.agents[agent].task, loaded.agents[agent].name)
    click.echo(f"Forgot {agent}. To undo this, rename {copies.retire(path, MIGRATIONS)} to {path.name}")
