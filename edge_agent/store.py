"""Where an agent's state lives, and its format."""

from pathlib import Path

from hb_runtime.store import journal, state_files

MIGRATIONS = (journal.TABLES, journal.INDEX_CHECKPOINTS, journal.DROP_REDO_MARK)


def path_of(state_dir: Path, task: str, agent: str) -> Path:
    return state_files.path_for(state_files.agents_folder(state_dir, task), agent)
