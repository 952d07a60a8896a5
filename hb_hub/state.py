"""The files in which a task and its agents in the hub keep their state."""

from pathlib import Path
from typing import NamedTuple

import aggregator.store
import edge_agent.store
from hb_runtime.store.migrations import Migrations

from .config_files import Configs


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
