"""The commands of `hb-aggregator`. Only `run` touches a core; the rest read through `queries` and publish answers."""

import getpass
import os
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from hb_runtime.commands import config_argument
from hb_runtime.errors import BadInput

if TYPE_CHECKING:
    from aggregator.config import Config

gateway_file = config_argument("gateway.toml")
tasks_option = click.option("--task", "tasks", multiple=True, metavar="NAME", help="Only this task. Repeatable.")


def only_task(config: "Config") -> str:
    if len(config.tasks) > 1:
        raise BadInput(f"--task is missing; choose from {', '.join(config.tasks)}")
    return next(iter(config.tasks))


def user() -> str | None:
    """Who runs this command, for the record of a label or a step."""
    with suppress(KeyError, OSError):  # a container's user may have no name
        return os.environ.get("SUDO_USER") or getpass.getuser()
    return None
