"""The report as HTML, with the look and the charts of the gateway's page."""

import base64
import hashlib
import itertools
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

from markupsafe import Markup

from aggregator.web.rendering import environment
from hb_lab.replay.plan import ReplayPlan
from hb_lab.replay.tally import Tally

from . import findings
from .other_runs import OtherRuns
from .over_time import ErrorOverTime, error_of

GRID_STEPS = (0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25)  # of error, between two lines of a chart
GRID_LINES = 4  # above the zero


def render(source: Path, plan: ReplayPlan, tally: Tally, over_time: ErrorOverTime, others: OtherRuns) -> str:
    result, points = tally.result(), others.budgets
    sheets = (files("aggregator.web") / "static" / "look.css", files(__package__) / "templates" / "report.css")
    style = "".join(sheet.read_text("utf-8") for sheet in sheets)
    template = environment(__package__).get_template("report.html")
    return template.render(
        name=source.name,
        plan=plan,
        settings=plan.settings,
        result=result,
        confusion=tally.confusion,
        works=findings.will_it_work(result),
        needs=findings.how_many_labels(points, plan.stream.spacing),
        remarks=list(findings.remarks(result, others)),
        over_time=_over_time(over_time, result["commonest"]["error"]),
        points=points,
        points_top=_top([point.error for point in points]),
        without=others.without,
        own=others.own,
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )


def _over_time(over_time: ErrorOverTime, guess: float) -> dict[str, Any]:
    stretches, quarters = over_time.stretches, over_time.quarters()
    each = [error_of([stretch]) for stretch in stretches]
    rows = itertools.accumulate(sum(stretch.rows for stretch in quarter) for quarter in quarters)
    labels = itertools.accumulate(sum(stretch.labels for stretch in quarter) for quarter in quarters)
    return {
        "each": each,
        "so_far": [error_of(stretches[: at + 1]) for at in range(len(stretches))],
        "top": _top([*each, guess]),
        "quarters": list(zip(rows, labels, map(error_of, quarters), strict=True)),
    }


def _top(errors: Iterable[float | None]) -> float:
    highest = max(filter(None, errors), default=0)
    return GRID_LINES * next(step for step in GRID_STEPS if GRID_LINES * step >= highest)
