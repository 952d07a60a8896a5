"""The commands of `edge-agent` that need no more than a call."""

import time
from importlib.resources import files
from pathlib import Path

import click

from hb_runtime import backups
from hb_runtime.backups import Copy, dated, to_option
from hb_runtime.commands import config_argument, write_new
from hb_runtime.config_file import suggest
from hb_runtime.errors import BadInput
from hb_runtime.store import copies

from .config import load
from .store import MIGRATIONS, path_of

ONE_BACKUP = 600.0  # seconds within which copies belong together


@click.command(epilog="Example: edge-agent init agent.toml")
@config_argument("agent.toml")
def init(config: Path) -> None:
    """Write a config to start from."""
    write_new(config, files("edge_agent").joinpath("example.toml").read_text("utf-8"))
    click.echo(f"Wrote {config}. Put your sensors in it, then try: edge-agent check {config}")


@click.command(epilog="Example: edge-agent backup agent.toml --to /mnt/usb/monday")
@config_argument("agent.toml")
@to_option
def backup(config: Path, to: Path | None) -> None:
    """Copy the agents' models and readings, also while they run. The copy is a state_dir to start from."""
    loaded, to = load(config), to or dated("backup")
    names = [(agent.task, agent.name) for agent in loaded.agents.values()]
    own = (Copy(path_of(loaded.state_dir, *name), path_of(to, *name), MIGRATIONS) for name in names)
    wanted = backups.existing(own, loaded.state_dir)
    backups.refuse_to_overwrite(each.target for each in wanted if not _came_with_its_task(each.target, to))
    for target in backups.back_up(wanted):
        click.echo(f"Wrote {target}")


def _came_with_its_task(copy: Path, backup: Path) -> bool:
    """Whether `hb-aggregator backup` has just made it, so that both commands can fill one folder in either order."""
    tasks = [path.stat().st_mtime for path in backup.glob("tasks/*.db")]
    return bool(tasks) and copy.exists() and time.time() - ONE_BACKUP < max(tasks) <= copy.stat().st_mtime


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
