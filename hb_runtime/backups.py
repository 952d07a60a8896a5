"""What the two `backup` commands share."""

import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import click

from .errors import BadInput, Failure
from .store.state_files import Damaged

to_option = click.option(
    "--to",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="FOLDER",
    help="Default: a new one, named after the time.",
)


def dated(stem: str) -> Path:
    return Path(time.strftime(f"{stem}-%Y-%m-%d-%H%M%S"))


def refuse_to_overwrite(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.exists():
            raise BadInput(f"--to: {path} exists and was left as it is; name another folder")


def back_up(state_dir: Path, targets: Mapping[Path, Path], copy: Callable[[Path, Path], None]) -> None:
    """Copy each database that exists to its target. A damaged one does not keep the others from being copied."""
    targets = {path: target for path, target in targets.items() if path.exists()}
    if not targets:
        raise Failure(f"{state_dir} holds no state of this config yet, so there is nothing to copy")
    refuse_to_overwrite(targets.values())
    damaged = []
    for path, target in targets.items():
        try:
            copy(path, target)
            click.echo(f"Wrote {target}")
        except Damaged:
            damaged.append(str(path))
    if damaged:
        way_out = "restart the program, which goes on from the last good copy, and back up again"
        raise Failure(f"{', '.join(damaged)} is damaged and was not copied; {way_out}")
