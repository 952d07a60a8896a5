"""`hb-lab replay --report`: one page that says whether this works on a file, and with how many labels."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hb_lab.replay.plan import Plan
from hb_lab.score import Score
from hb_runtime.errors import BadInput, Failure, how_to_install

from .other_runs import try_others


def check_report(path: Path) -> None:
    """A bad path should not cost a whole replay, nor a failed replay an older report. Raises Failure."""
    if not importlib.util.find_spec("jinja2"):
        raise Failure(f"--report needs Jinja2; {how_to_install('lab')}")
    existed = path.exists()
    with _writing(path):
        path.open("a").close()
    if not existed:
        path.unlink()


def write_report(path: Path, plan: Plan, score: Score) -> None:
    """This replays the file several more times."""
    from .page import render

    page = render(plan, score, try_others(plan, score))
    with _writing(path):
        path.write_text(page, "utf-8", errors="replace")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"--report: {path}: {error.strerror}; name a file that can be written") from error
