"""The commands of `hb-aggregator`. Only `run` touches a core; the rest read through `queries` and publish answers."""

import getpass
import os
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path

import click

from aggregator.config import Config, load
from hb_runtime.commands import config_argument
from hb_runtime.errors import BadInput

gateway_file = config_argument("gateway.toml")


def with_config(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command CONFIG and --task, and calls it with the config that these name."""

    @gateway_file
    @click.option("--task", "tasks", multiple=True, metavar="NAME", help="Only this task. Repeatable.")
    @wraps(command)
    def loading(config: Path, tasks: tuple[str, ...], **options: object) -> None:
        command(load(config, tasks), **options)

    return loading


def config_among(words: tuple[str, ...], task: str | None) -> tuple[Config, tuple[str, ...]]:
    """For a command whose first word may be CONFIG. Also returns the other words."""
    has_config = bool(words) and (words[0].endswith(".toml") or (len(words) > 1 and Path(words[0]).is_file()))
    return load(Path(words[0] if has_config else "gateway.toml"), [task] if task else []), words[has_config:]


def only_task(config: Config) -> str:
    if len(config.tasks) > 1:
        raise BadInput(f"--task is missing; choose from {', '.join(config.tasks)}")
    return next(iter(config.tasks))


def user() -> str | None:
    """Who runs this command, for the record of a label or a step."""
    with suppress(KeyError, OSError):  # a container's user may have no name
        return os.environ.get("SUDO_USER") or getpass.getuser()
    return None
