"""A backup of the whole hub: its two config files, and the state of every task and agent."""

import logging
import shutil
from pathlib import Path

import aggregator.store
import edge_agent.store
from hb_runtime import backups
from hb_runtime.backups import Copy
from hb_runtime.errors import BadInput
from hb_runtime.store import copies, state_files

log = logging.getLogger(__name__)

SNAPSHOT = ".snapshot"  # the backup that the add-on keeps in its folder while Home Assistant copies that

_KINDS = (
    ("gateway.toml", "tasks/*.db", aggregator.store.MIGRATIONS),
    ("agent.toml", "agents/*/*.db", edge_agent.store.MIGRATIONS),
)


def back_up(folder: Path, to: Path | None = None) -> Path:
    """Also while the hub runs. Returns the backup. Raises Failure or OSError."""
    to = to or state_files.unused(folder / "backups" / backups.dated("all"), "")
    if not folder.is_dir():
        raise BadInput(f"{folder} does not exist; name the folder that the hub runs in")
    backups.refuse_to_overwrite(to / name for name in ("state", *(kind[0] for kind in _KINDS)))
    to.mkdir(0o700, parents=True, exist_ok=True)
    wanted = []
    for config, pattern, migrations in _KINDS:
        if (folder / config).exists():
            shutil.copy(folder / config, to)
        state = backups.state_dir_of(folder / config)
        wanted += [Copy(path, to / "state" / path.relative_to(state), migrations) for path in state.glob(pattern)]
    list(backups.back_up(wanted))
    return to


def use_snapshot(folder: Path) -> None:
    """Home Assistant restores files that were copied while in use. One that is torn gives way to its snapshot."""
    snapshot = folder / SNAPSHOT / "state"
    for config, pattern, migrations in _KINDS:
        for copy in sorted(snapshot.glob(pattern)):
            path = backups.state_dir_of(folder / config) / copy.relative_to(snapshot)
            if copies.progress_of(path, migrations) < copies.progress_of(copy, migrations):
                state_files.move(path, state_files.unused(path, ".damaged"))
                state_files.copy(copy, path)
                log.info("%s is restored from the backup's snapshot", path)
    shutil.rmtree(snapshot.parent, ignore_errors=True)
