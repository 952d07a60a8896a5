"""The files that a replay writes."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from aggregator import store as task_store
from edge_agent import store as agent_store
from hb_lab.score import Played
from hb_runtime.errors import BadInput
from hb_runtime.readings.tables import csv_out
from hb_runtime.store import state_files

Sink = Callable[[Played], None]


@contextmanager
def decisions_file(path: Path) -> Iterator[Sink]:
    with csv_out.writing(path, ["row", "decision", "confidence", "asked"]) as write:
        yield lambda played: write([played.row, played.decision, played.confidence, int(played.why is not None)])


@contextmanager
def votes_file(path: Path, classes: Sequence[str]) -> Iterator[Sink]:
    header = ["row", "agent", "vote", "exploring", "interval_low", "interval_high", *(f"p_{name}" for name in classes)]
    with csv_out.writing(path, header) as write:

        def add(played: Played) -> None:
            for agent, vote in played.votes.items():
                low, high = vote.interval or (None, None)
                write([played.row, agent, classes[vote.choice], int(vote.exploring), low, high, *vote.probs])

        yield add


@contextmanager
def saved_state(state_dir: Path, task: str, agents: Collection[str]) -> Iterator[Path]:
    """Gives a folder to play in, whose state joins `state_dir` only if the replay ends well."""

    def files(folder: Path) -> list[Path]:
        return [task_store.path_of(folder, task), *(agent_store.path_of(folder, task, name) for name in agents)]

    for path in files(state_dir):
        if path.exists():
            raise BadInput(f"--save-state: {path} exists and was left as it is; reset it, or name another folder")
    state_dir.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="partial-", dir=state_dir) as partial:
        yield Path(partial)
        for made, path in zip(files(Path(partial)), files(state_dir), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            state_files.move(made, path)


def how_to_go_on(state_dir: Path, task: str, classes: Sequence[str], sensors: Mapping[str, Sequence[str]]) -> str:
    lines = [
        f"\nSaved. To go on from it, set state_dir = {str(state_dir.resolve())!r} in both configs, and name:",
        f"  task {task}, with the classes {', '.join(classes)}",
        *(f"  agent {agent}, with the sensors {', '.join(names)}" for agent, names in sensors.items()),
    ]
    return "\n".join(lines)
