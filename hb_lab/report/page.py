"""The report as HTML, with the look and the charts of the gateway's page."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files
from itertools import accumulate
from typing import Any

from markupsafe import Markup

from aggregator.web.rendering import environment
from hb_lab.replay.plan import Plan
from hb_lab.score import Score

from . import findings
from .other_runs import OtherRuns

STRETCHES = 100  # of the chart over time, at most
SHORTEST = 20  # rounds in a stretch, where the file allows; the error of fewer is mostly noise
GRID_STEPS = (0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25)  # of error, between two lines of a chart
GRID_LINES = 4  # above the zero


def render(plan: Plan, score: Score, others: OtherRuns) -> str:
    result, points = score.result(), others.budgets
    works, needs = findings.conclude(score, others, plan.spacing)
    sheets = (files("aggregator.web") / "static" / "look.css", files(__package__) / "templates" / "report.css")
    style = "".join(sheet.read_text("utf-8") for sheet in sheets)
    template = environment(__package__).get_template("report.html")
    return template.render(
        name=plan.choices.file.name,
        plan=plan,
        settings=plan.settings,
        result=result,
        confusion=score.confusion,
        works=works,
        needs=needs,
        remarks=list(findings.remarks(result, others)) if needs.answer != findings.NO_TELLING else [],
        over_time=_over_time(score),
        points=points,
        points_top=_top([point.error for point in points]),
        without=others.without,
        own=others.own,
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )


def _over_time(score: Score) -> dict[str, Any]:
    stretches = score.parts(4 * max(1, min(STRETCHES, len(score.rounds) // SHORTEST) // 4))
    each, quarters = [stretch.error for stretch in stretches], score.parts(4)
    scored = [stretch.truths.total() for stretch in stretches]
    wrong = accumulate(count * (error or 0) for count, error in zip(scored, each, strict=True))
    rows, labels = accumulate(len(part.rounds) for part in quarters), accumulate(part.labels for part in quarters)
    return {
        "each": each,
        "so_far": [errors / count if count else None for errors, count in zip(wrong, accumulate(scored), strict=True)],
        "top": _top([*each, score.guess_error]),
        "quarters": list(zip(rows, labels, (part.error for part in quarters), strict=True)),
    }


def _top(errors: Iterable[float | None]) -> float:
    highest = max(filter(None, errors), default=0)
    return GRID_LINES * next(step for step in GRID_STEPS if GRID_LINES * step >= highest)
