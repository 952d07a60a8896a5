"""The report's answers, in plain words. Names stand between backticks."""

import shlex
from collections.abc import Iterator
from typing import Any

import tomli_w

from aggregator.core.settings import DAY
from aggregator.queries.advice import Advice
from aggregator.web.rendering import counted, percent

from .other_runs import OtherRuns, Point

CLEARLY = 0.5  # of the error of a fixed guess, under which the answer is a plain yes
BARELY = 0.9  # of that error, over which it is a no
MOST_GAIN = 0.9  # of what the best budget gains over a fixed guess; a budget that gains as much is enough
NEARLY = 1.1  # times an error, plus NOISE, is no real difference from it
NOISE = 0.005  # of error; another seed moves it about as far
FOUND = 0.5  # of a class's rows; when fewer are recognised, that is worth a warning
NAMED = 3  # classes that are warned of


def will_it_work(result: dict[str, Any]) -> tuple[str, str]:
    """A short answer, and the reason for it."""
    error, guess = result["error"], result["commonest"]
    if error >= BARELY * guess["error"]:
        answer = "Not as it stands"
    else:
        answer = "Yes" if error < CLEARLY * guess["error"] and not _missed(result) else "In part"
    return answer, (
        f"It was wrong in {percent(error, 1)} of the rows, counting from the first. "
        f"Always saying `{guess['class']}` would be wrong in {percent(guess['error'], 1)}."
    )


def how_many_labels(points: list[Point], spacing: float | None) -> tuple[str, str]:
    """`points` are by rising number of labels."""
    best, most = min(points, key=lambda point: point.error), points[-1]
    if best.error >= BARELY * best.guess:
        return "No telling", f"Up to {counted(most.labels, 'label')} were tried, and none clearly beat a fixed guess."
    enough = next(point for point in points if point.guess - point.error >= MOST_GAIN * (best.guess - best.error))
    daily = f" ({enough.labels * DAY / (enough.rows * spacing):,.1f} a day)" if spacing else ""
    reason = f"That many in {enough.rows:,} rows{daily} gave an error of {percent(enough.error, 1)}. "
    if enough.labels == most.labels:
        return f"{enough.labels:,} or more", reason + "Fewer did clearly worse, and more were not tried."
    more = "More did no better." if enough is best else f"With {best.labels:,} it was {percent(best.error, 1)}."
    return f"About {enough.labels:,}", reason + more


def remarks(result: dict[str, Any], others: OtherRuns) -> Iterator[Advice]:
    for name in _missed(result)[:NAMED]:
        rows, recall = result["classes"][name]["rows"], result["classes"][name]["recall"]
        yield Advice(
            "problem",
            f"`{name}` was recognised in {percent(recall) if recall else 'none'} of its {counted(rows, 'row')}. "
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
    entry = tomli_w.dumps({name: 0.1}).strip().replace("`", r"\u0060")
    return shlex.quote(f"max_miss_rate={{{entry}}}")


def _missed(result: dict[str, Any]) -> list[str]:
    recalls = {name: each["recall"] for name, each in result["classes"].items() if each["rows"]}
    return sorted((name for name in recalls if recalls[name] < FOUND), key=recalls.__getitem__)
