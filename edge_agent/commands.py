"""The commands of `edge-agent` that need no more than a call."""

from importlib.resources import files
from pathlib import Path

import click

from hb_runtime.commands import config_argument, write_new
from hb_runtime.config_file import suggest
from hb_runtime.errors import BadInput
from hb_runtime.store import state_files

from . import run as live
from .config import load
from .store import path_of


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


@click.command(epilog="Example: edge-agent reset agent.toml --agent desk")
@config_argument("agent.toml")
@click.option("--agent", required=True, metavar="NAME", help="The agent to forget. It must not be running.")
def reset(config: Path, agent: str) -> None:
    """Forget all that one agent has learnt, after making a backup."""
    loaded = load(config)
    if agent not in loaded.agents:
        raise BadInput(f'--agent: {config} has no agent "{agent}"; {suggest(agent, loaded.agents)}')
    path = path_of(loaded.state_dir, loaded.agents[agent].task, loaded.agents[agent].name)
    click.echo(f"Forgot {agent}. To undo this, rename {state_files.retire(path)} to {path.name}")
