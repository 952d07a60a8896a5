"""Where an agent's state lives, and its format."""

from pathlib import Path

from hb_runtime.store import journal, state_files

MIGRATIONS = (journal.TABLES, journal.INDEX_CHECKPOINTS, journal.DROP_REDO_MARK)


def path_of(state_dir: Path, task: str, agent: str) -> Path:
    folder = state_dir / "agents" / state_files.file_name(task, state_files.LONGEST_FOLDER)
    return state_files.path_for(folder, agent)
