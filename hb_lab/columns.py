"""Columns that measure nothing: times, ids and notes.

Only a column's name and its first rows are looked at, so the rest of a file has no say. A column of numbers is
never set aside for its values alone: a meter or a wear counter only ever rises too.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from statistics import median

from hb_runtime.readings.quantities import read_quantity

from .cells import is_missing

HEAD = 20  # rows
UNITS = 4  # in the head of one column; with more, the letters after the digits are part of a code

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{{4}}|\d\d)(?![\d.])"
    rf"|\d\d?\.?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} +\d\d?,? \d{{2,4}}|\d{{8}}t\d{{4}})",
    re.I,
)
_TIME_OF_DAY = re.compile(r"(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))?")
_WHOLE_TIME = re.compile(rf"(?:\d+ days? )?{_TIME_OF_DAY.pattern} ?(?:[ap]m|z|[-+][\d:]+)?", re.I)
_DATE_FORMATS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%d %b %Y", "%b %d %Y")

# Names are compared in lower case, as words with single spaces.
_SECONDS = {"s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1e-3, "millis": 1e-3, "min": 60, "h": 3600}
_TIME_NAME = re.compile(
    r"(?:(?:unix|utc|local|elapsed|epoch) )?(?:time|date|date ?time|time ?stamp|epoch|unix(?:time)?|elapsed|millis"
    rf"|uptime|x value|zeit|datum|zeitstempel)(?: (?:utc|us|ns|{'|'.join(_SECONDS)}))?"
)
_TIME_WORD = re.compile(r"\b(?:t|ts|at|time|date|timestamp|stamp|epoch|created|updated|changed|seen|when)\b")
_ID_NAME = re.compile(
    r"(?:.+ )?(?:id|uid|uuid|guid|barcode)|udi|serial|(?:serial|part|order|lot|batch) (?:no|nr|number)"
)
_COUNTER_NAME = re.compile(
    r"(?:.+ )?(?:no|nr|num|number|idx|row|seq|sequence|record)|index|level 0|sample|scan|line|entry|part|key|i|n|"
)
NOTES_NAME = re.compile(r"notes?|comments?|remarks?")


def why_set_aside(name: str, head: Sequence[str]) -> str | None:
    """What kind of column it is, or None if it measures something. `name` is empty if it has none."""
    cells = [cell for cell in head if not is_missing(cell)]
    words, numbers = _words(name), _numbers(cells)
    if 2 * sum(bool(_DATE.match(cell) or _WHOLE_TIME.fullmatch(cell)) for cell in cells) > len(cells):
        return "time"
    if _TIME_NAME.fullmatch(words) and (numbers or not cells) and _is_monotonic(numbers):
        return "time"
    if numbers and _TIME_WORD.search(words) and (epoch_unit(numbers[0]) or (words == "t" and _ticks(numbers))):
        return "time"
    if NOTES_NAME.fullmatch(words):
        return "notes"
    whole = all(each.is_integer() for each in numbers)
    if _ID_NAME.fullmatch(words) and whole:
        return "id"
    if numbers and whole and len(set(numbers)) == len(numbers) and _COUNTER_NAME.fullmatch(words):
        in_any_order = words in ("index", "level 0")  # pandas keeps these through sorting and sampling
        if in_any_order or _is_monotonic(numbers):
            return "id"
    if not name:
        return "unnamed"
    units = [each.unit for each in map(read_quantity, cells) if each]
    measured = "" in units or (2 * len(units) > len(cells) and len(set(units)) <= UNITS)
    coded = not measured and all(re.search(r"\d", cell) for cell in cells)
    return "id" if coded and len(set(cells)) == len(cells) == len(head) else None


def is_afterthought(name: str, head: Sequence[str]) -> bool:
    """Whether a last column was added to the table, and so cannot be the label: a time, or sparse remarks."""
    why = why_set_aside(name, head)
    return why == "time" or ((why == "notes" or not name) and 2 * sum(map(is_missing, head)) > len(head))


def spacing(name: str, head: Sequence[str]) -> float | None:
    """The usual number of seconds between the rows of a time column, where that can be told."""
    cells = [cell for cell in head if not is_missing(cell)]
    for steps in _readings_as_steps(_words(name), cells):
        if steps and (usual := round(float(median(steps)), 6)) > 0:
            return usual
    return None


def _readings_as_steps(words: str, cells: list[str]) -> Iterator[list[float]]:
    if numbers := _numbers(cells):
        steps = [abs(b - a) for a, b in pairwise(numbers)]
        if unit := epoch_unit(numbers[0]) or _SECONDS.get(words.split()[-1]):
            yield [step * unit for step in steps]
        elif 20_000 < numbers[0] < 80_000 and (re.search("dat|stamp", words) or re.search(r"[.,]\d{5}", cells[-1])):
            yield [round(step * 86_400) for step in steps]  # a spreadsheet's days since 1900
        return
    yield _steps(cells, datetime.fromisoformat)
    if all(times := [_TIME_OF_DAY.search(cell) for cell in cells]):
        seconds = [float(t[1]) * 3600 + int(t[2]) * 60 + float((t[3] or "0").replace(",", ".")) for t in times if t]
        yield [min((b - a) % 86_400, (a - b) % 86_400) for a, b in pairwise(seconds)]
    dates = [" ".join(re.findall(r"\w+", cell)[:3]) for cell in cells]
    ways = [steps for form in _DATE_FORMATS if (steps := _steps(dates, partial(_date, form)))]
    yield min(ways, key=sum, default=[])  # with day and month the wrong way round, the steps are far longer


def _steps(cells: list[str], read: Callable[[str], datetime]) -> list[float]:
    with suppress(ValueError):
        moments = [moment if moment.tzinfo else moment.replace(tzinfo=UTC) for moment in map(read, cells)]
        return [abs((b - a).total_seconds()) for a, b in pairwise(moments)]
    return []


def _date(form: str, cell: str) -> datetime:
    return datetime.strptime(cell, form)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def _numbers(cells: list[str]) -> list[float]:
    """Empty unless every cell is a number."""
    found = [read_quantity(cell) for cell in cells]
    return [each.value() for each in found if each] if all(found) else []


def _is_monotonic(numbers: list[float]) -> bool:
    """A column called "time" that goes up and down is a duration that was measured."""
    return numbers == sorted(numbers) or numbers == sorted(numbers, reverse=True)


def _ticks(numbers: list[float]) -> bool:
    """Whether they rise in even steps, as a clock does and a temperature does not."""
    return len({round(b - a, 6) for a, b in pairwise(numbers)}) == 1 and numbers[1] > numbers[0]


def epoch_unit(value: float) -> float | None:
    """The seconds in one unit, if this could be a Unix time between 2001 and 2096."""
    return next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if 1e9 <= value * unit < 4e9), None)
