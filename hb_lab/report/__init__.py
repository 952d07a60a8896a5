"""`hb-lab replay --report`: one page that says whether this works on a file, and with how many labels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hb_lab.replay.plan import ReplayPlan
from hb_lab.replay.play import Played
from hb_lab.replay.tally import Tally
from hb_runtime.errors import BadInput, Failure, how_to_install

from .other_runs import try_others
from .over_time import ErrorOverTime


@contextmanager
def report_file(path: Path, source: Path, plan: ReplayPlan, tally: Tally) -> Iterator[Callable[[Played], None]]:
    """Takes the rounds of a replay. Once that has ended well, it tries other settings and writes the page."""
    try:
        from .page import render
    except ImportError as error:
        raise Failure(f"--report needs Jinja2; {how_to_install('lab')}") from error
    existed = path.exists()
    with _writing(path):
        path.open("a").close()  # a bad path should not cost a whole replay, nor a failed replay an older report
    if not existed:
        path.unlink()
    over_time = ErrorOverTime(plan.stream.rows)
    yield over_time.add
    page = render(source, plan, tally, over_time, try_others(plan, tally))
    with _writing(path):
        path.write_text(page, "utf-8", errors="replace")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"--report: {path}: {error.strerror}; name a file that can be written") from error
