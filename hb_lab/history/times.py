"""The times in a column, as Unix times. A time without a zone is local."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from hb_lab.columns import epoch_unit
from hb_runtime.readings.tables.csv_file import CsvTable

_DATE_AND_TIME = re.compile(
    r"(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})(?:,? +(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)?)?", re.I
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAMED_MONTH = re.compile(rf"(?:(\d\d?)\.?[ -])?({'|'.join(_MONTHS)})[a-z]*\.?[ -](?:(\d\d?),? )?(\d{{4}})", re.I)
_SPREADSHEET_DAYS = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?")  # since 1900
Cell = tuple[int, int, str]  # its line, its column and its text

_LIKE = "write it like 2026-03-02T09:30:00"


def read_times(table: CsvTable, cells: Sequence[Cell]) -> list[float]:
    """Day and month are told apart by all the cells together. Raises BadInput."""
    readings = [_read(cells, day_first=True)]
    if any(not cell[:4].isdecimal() for _, _, cell in cells):
        readings.append(_read(cells, day_first=False))
    whole = [times for times in readings if len(times) == len(cells)]
    if not whole:
        line, column, cell = cells[max(map(len, readings))]
        raise table.fault(line, column, f"{cell!r:.40} is not a time; {_LIKE}")
    if whole[0] != whole[-1]:
        line, column, cell = next(each for each, a, b in zip(cells, whole[0], whole[1], strict=True) if a != b)
        raise table.fault(line, column, f'"{cell}" may have the day or the month first; {_LIKE}')
    return whole[0]


def _read(cells: Sequence[Cell], *, day_first: bool) -> list[float]:
    """As far as they can be read."""
    times = []
    with suppress(ValueError, OverflowError, OSError):
        for _, _, cell in cells:
            times.append(_time(cell, day_first))
    return times


def _time(cell: str, day_first: bool) -> float:
    if cell[:9].isdecimal() and len(cell) > 9 and (unit := epoch_unit(number := float(cell.replace(",", ".")))):
        return number * unit
    if _SPREADSHEET_DAYS.fullmatch(cell):
        return (datetime(1899, 12, 30) + timedelta(seconds=round(float(cell.replace(",", ".")) * 86_400))).timestamp()
    if named := _NAMED_MONTH.match(cell):
        cell = f"{named[4]}-{_MONTHS.index(named[2].lower()) + 1}-{named[1] or named[3]}{cell[named.end() :]}"
    if not (form := _DATE_AND_TIME.fullmatch(cell)):
        return datetime.fromisoformat(cell.replace(" UTC", "Z")).timestamp()
    first, second, third = int(form[1]), int(form[3]), int(form[4])
    if len(form[1]) == 4:
        year, month, day = first, second, third
    else:
        year = third if third > 99 else 2000 + third
        day, month = (first, second) if day_first or form[2] == "." else (second, first)
    hour = int(form[5] or 0)
    if form[8]:
        hour = hour % 12 + 12 * (form[8].upper() == "PM")
    seconds = float((form[7] or "0").replace(",", "."))
    return datetime(year, month, day, hour, int(form[6] or 0)).timestamp() + seconds
