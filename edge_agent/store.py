"""Where an agent's state lives, and its format."""

from pathlib import Path

from hb_runtime.store import journal, state_files

_PASSING = "CREATE VIEW passing_held AS SELECT id FROM held WHERE passing;"

MIGRATIONS = (journal.TABLES, journal.INDEX_CHECKPOINTS, "".join((*journal.TO_FORMAT_3, _PASSING)))


def path_of(state_dir: Path, task: str, agent: str) -> Path:
    return state_files.path_for(state_files.agents_folder(state_dir, task), agent)
