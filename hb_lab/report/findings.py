"""The report's answers, in plain words. Names stand between backticks."""

import math
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

import tomlkit

from aggregator.core.settings import DAY
from aggregator.queries.advice import Advice
from aggregator.web.rendering import counted, percent
from hb_lab.score import Score

from .other_runs import OtherRuns, Point

CLEARLY = 0.5  # of the error without sensors, under which the answer is a plain yes
BARELY = 0.9  # of that error, over which it is a no
LUCK = 1.15  # two standard deviations of how late one change is caught by chance, as a share of the mean
FEWEST_ROWS, FEWEST_CHANGES = 20, 3  # of the second commonest class, and of the truth, for any answer at all
MOST_GAIN = 0.9  # of what the best budget gains over having no sensors; a budget that gains as much is enough
NEARLY = 1.1  # times an error, plus NOISE, is no real difference from it
NOISE = 0.005  # of error; another seed moves it about as far
FOUND = 0.5  # of a class's rows; when fewer are recognised, that is worth a warning
NAMED = 3  # classes that are warned of
NO_TELLING = "No telling"


class Finding(NamedTuple):
    """A short answer, and the reason for it."""

    answer: str
    reason: str


def conclude(score: Score, others: OtherRuns, spacing: float | None) -> tuple[Finding, Finding]:
    """Whether it works, and how many labels it takes. Both go by the same test of each replay."""
    if lack := _lack(score):
        return Finding("Too little data", lack), Finding(NO_TELLING, "Record more, and replay it again.")
    own, commonest = Point.of(others.own.budget, score), score.truths.most_common(1)[0][0]
    reason = (
        f"It was wrong in {percent(own.error, 1)} of the rounds, counting from the first. With no sensors, repeating "
        f"the last of as many answers would be wrong in {percent(own.repeat, 1)}, "
        f"and always saying `{commonest}` in {percent(own.guess, 1)}."
    )
    if _beats_no_sensors(own):
        points = [own if point is others.own else point for point in others.budgets]
        useful = [point for point in points if _beats_no_sensors(point)]
        return Finding("Yes" if _works(own) else "In part", reason), _labels_needed(useful, points[-1], spacing)
    if useful := [point for point in others.budgets if _works(point) and point is not others.own]:
        reason += f" With `--budget {useful[0].budget}` the sensors clearly help."
        return Finding("At another budget", reason), _labels_needed(useful, others.budgets[-1], spacing)
    tried = f"Up to {counted(others.budgets[-1].labels, 'label')} were tried, and the sensors never clearly helped."
    return Finding("Not as it stands", reason), Finding(NO_TELLING, tried)


def _lack(score: Score) -> str | None:
    second = sorted([0, 0, *score.truths.values()])[-2]
    if second < FEWEST_ROWS:
        return f"It takes {FEWEST_ROWS} labelled rounds of each of two classes to tell, and the second has {second}."
    if score.changes < FEWEST_CHANGES:
        return (
            f"The class changes only {counted(score.changes, 'time')}, so anything that drifts would seem to tell it. "
            "If these are parts that were sorted by class, shuffle them."
        )
    return None


def _beats_no_sensors(point: Point) -> bool:
    """When the truth seldom changes, a few answers at lucky times look like a sensor that works."""
    margin = min(BARELY, 1 - LUCK / math.sqrt(point.changes or 1))
    return point.error < min(BARELY * point.guess, margin * point.repeat)


def _works(point: Point) -> bool:
    return _beats_no_sensors(point) and point.error < CLEARLY * min(point.guess, point.repeat) and point.recall >= FOUND


def _labels_needed(points: list[Point], most: Point, spacing: float | None) -> Finding:
    """`points` are by rising number of labels, and `most` had the most of all that were tried."""
    best = min(points, key=lambda point: point.error)
    enough = next(point for point in points if point.guess - point.error >= MOST_GAIN * (best.guess - best.error))
    daily = f" ({enough.labels * DAY / (enough.rows * spacing):,.1f} a day)" if spacing else ""
    reason = f"That many in {enough.rows:,} rounds{daily} gave an error of {percent(enough.error, 1)}. "
    if enough.labels == most.labels:
        return Finding(f"{enough.labels:,} or more", reason + "Fewer did clearly worse, and more were not tried.")
    more = "More did no better." if enough is best else f"With {best.labels:,} it was {percent(best.error, 1)}."
    return Finding(f"About {enough.labels:,}", reason + more)


def remarks(result: dict[str, Any], others: OtherRuns) -> Iterator[Advice]:
    for name in _missed(result)[:NAMED]:
        rows, recall = result["classes"][name]["rows"], result["classes"][name]["recall"]
        yield Advice(
            "problem",
            f"`{name}` was recognised in {percent(recall) if recall else 'none'} of its {counted(rows, 'round')}. "
            f"If missing it is costly, try `--set {_miss_rate(name)}`.",
        )
    best = min(result["agents"], key=lambda name: result["agents"][name]["error"])
    if NEARLY * (alone := result["agents"][best]["error"]) + NOISE < result["error"]:
        yield Advice("hint", f"`{best}` alone did better than all together: it was wrong in {percent(alone, 1)}.")
    without = others.without
    if without and without[needed := max(without, key=without.__getitem__)] > NEARLY * others.own.error + NOISE:
        yield Advice("hint", f"`{needed}` matters most: without it the error is {percent(without[needed], 1)}.")


def _miss_rate(name: str) -> str:
    """As one word of a shell, and with no backtick, which would end it on the page."""
    if not {*name} & {*"=`\"'"}:
        return shlex.quote(f"max_miss_rate.{name}=0.1")
    entry = tomlkit.dumps({name: 0.1}).strip().replace("`", r"\u0060")
    return shlex.quote(f"max_miss_rate={{{entry}}}")


def _missed(result: dict[str, Any]) -> list[str]:
    recalls = {name: each["recall"] for name, each in result["classes"].items() if each["rows"]}
    return sorted((name for name in recalls if recalls[name] < FOUND), key=recalls.__getitem__)
