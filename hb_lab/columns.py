"""Columns that measure nothing: times, ids and notes.

Only a column's name and its first rows are looked at, so the rest of a file has no say. A column of numbers is
never set aside for its values alone: a meter or a wear counter only ever rises too.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from hb_runtime.readings.quantities import read_quantity
from hb_runtime.readings.times import epoch_unit, is_number, read_clock, read_time

from .cells import is_missing

HEAD = 20  # rows
UNITS = 4  # in the head of one column; with more, the letters after the digits are part of a code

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
UNIT_NAME = re.compile(r"(?:(.+) )?(?:units?|uom|einheit)(?: of measure(?:ment)?)?")
NOTES_NAME = re.compile(r"notes?|comments?|remarks?")


def why_set_aside(name: str, head: Sequence[str]) -> str | None:
    """What kind of column it is, or None if it measures something. `name` is empty if it has none."""
    cells = [cell for cell in head if not is_missing(cell)]
    words, numbers = _words(name), _numbers(cells)
    if 2 * sum(map(_is_time, cells)) > len(cells):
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
    cells, words = [cell for cell in head if not is_missing(cell)], _words(name)
    ways: list[Sequence[float | None]] = [list(map(read_clock, cells))]
    if (numbers := _numbers(cells)) and (unit := epoch_unit(numbers[0]) or _SECONDS.get(words.rpartition(" ")[2])):
        ways.append([number * unit for number in numbers])
    elif not numbers or re.search("dat|stamp", words) or re.search(r"[.,]\d{5}", cells[-1]):  # a spreadsheet's days
        ways += ([read_time(cell, day_first=way) for cell in cells] for way in (True, False))
    whole = ([time for time in times if time is not None] for times in ways if cells[1:] and None not in times)
    # With day and month the wrong way round, the steps are far longer.
    steps = min(([abs(b - a) for a, b in pairwise(times)] for times in whole), key=sum, default=[0.0])
    return round(float(median(steps)), 6) or None


def unit_columns(names: Sequence[str]) -> dict[int, int]:
    """For each column whose unit has a column of its own, that one: `power_unit` anywhere, or `unit` right after it."""
    found, words = {}, list(map(_words, names))
    for at, name in enumerate(words):
        if (form := UNIT_NAME.fullmatch(name)) and (form[1] in words if form[1] else at):
            found[words.index(form[1]) if form[1] else at - 1] = at
    return found


def _is_time(cell: str) -> bool:
    dates = (read_time(cell, day_first=way) for way in (True, False))
    return not is_number(cell) and (read_clock(cell) is not None or any(date is not None for date in dates))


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
