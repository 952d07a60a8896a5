"""The files in which a task and its agents in the hub keep their state."""

import logging
import shutil
from pathlib import Path
from typing import NamedTuple

import aggregator.store
import edge_agent.store
from hb_runtime.store import copies, state_files
from hb_runtime.store.migrations import Migrations

from .config_files import Configs

log = logging.getLogger(__name__)

SCRATCH = ".learning-"  # begins the name of the folder that a history is learnt in
DECIDED = "task"  # a file there, with the name of the task that is to take over the folder's state


class StateFile(NamedTuple):
    """Names one database, and its format."""

    path: Path
    migrations: Migrations


def files_of(configs: Configs, task: str, state_dir: Path | None = None) -> list[StateFile]:
    """The gateway's first. With `state_dir`, as they would be there."""
    gateway_dir, agents_dir = state_dir or configs.gateway.state_dir, state_dir or configs.agents.state_dir
    agents = (edge_agent.store.path_of(agents_dir, task, agent.name) for agent in configs.agents_of(task).values())
    return [
        StateFile(aggregator.store.path_of(gateway_dir, task), aggregator.store.MIGRATIONS),
        *(StateFile(path, edge_agent.store.MIGRATIONS) for path in agents),
    ]


def set_aside(file: StateFile) -> None:
    if file.path.exists():
        log.info("what %s held is now in %s", file.path, copies.retire(*file))


def take_over(configs: Configs, task: str, scratch: Path) -> None:
    """Give a stopped task the state that was learnt in `scratch`. If that is cut short, `tidy` completes it."""
    (scratch / DECIDED).write_text(task, "utf-8")
    state_files.sync_folder(scratch)
    for made, file in zip(files_of(configs, task, scratch / "state"), files_of(configs, task), strict=True):
        if made.path.exists():
            set_aside(file)
            file.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            shutil.move(made.path, file.path)


def tidy(configs: Configs) -> None:
    """After a hub that was stopped while it learnt."""
    for scratch in configs.folder.glob(f"{SCRATCH}*"):
        if (scratch / DECIDED).exists() and (task := (scratch / DECIDED).read_text("utf-8")) in configs.gateway.tasks:
            take_over(configs, task, scratch)
        shutil.rmtree(scratch)
