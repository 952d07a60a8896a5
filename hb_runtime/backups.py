"""What the `backup` commands share. A backup is laid out like a state folder, so it can take the place of one."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import click

from . import config_file
from .errors import BadInput, Failure
from .program_file import ProgramFile
from .store import copies, readers, state_files
from .store.migrations import Migrations

to_option = click.option(
    "--to",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="FOLDER",
    help="Default: a new one, named after the time.",
)


class Copy(NamedTuple):
    """Names a database, and where its copy goes."""

    path: Path
    target: Path
    migrations: Migrations | None  # None for another program's file


def dated(stem: str) -> Path:
    return Path(time.strftime(f"{stem}-%Y-%m-%d-%H%M%S"))


def refuse_to_overwrite(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.exists():
            raise BadInput(f"--to: {path} exists and was left as it is; name another folder")


def state_dir_of(config: Path) -> Path:
    """The rest of the file is not checked, as its passwords may be out of reach. Raises BadInput."""
    named = config_file.read(config).get("state_dir") if config.exists() else None
    with config_file.in_file(config):
        return (ProgramFile(state_dir=named) if isinstance(named, str) else ProgramFile()).find_state(config.parent)


def agents_state_dirs(folder: Path) -> Iterator[Path]:
    """Those of the agents' configs in a folder."""
    for config in sorted(folder.glob("*.toml")):
        with suppress(BadInput):
            if "agent" in config_file.read(config):
                yield state_dir_of(config)


def back_up(wanted: Iterable[Copy]) -> Iterator[Path]:
    """Copy each database, and give its target. A damaged one does not keep the others from being copied."""
    damaged = []
    for path, target, migrations in wanted:
        try:
            readers.ask_for_commits(path)
            copies.checked_copy(path, target, migrations)
            yield target
        except state_files.Damaged:
            damaged.append(str(path))
    if damaged:
        way_out = "restart the program, which goes on from the last good copy, and back up again"
        raise Failure(f"{', '.join(damaged)} is damaged and was not copied; {way_out}")


def existing(wanted: Iterable[Copy], state_dir: Path) -> list[Copy]:
    if found := [each for each in wanted if each.path.exists()]:
        return found
    raise Failure(f"{state_dir} holds no state of this config yet, so there is nothing to copy")
