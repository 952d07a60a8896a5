"""Dates and times as files write them. One without a zone is local."""

import re
from datetime import datetime, timedelta

_DATE = re.compile(r"(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})(?:(?:,? +|T)(.+))?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAMED_MONTH = re.compile(
    rf"(?:[a-z]+,? )?(?:(\d\d?)\.?[ -])?({'|'.join(_MONTHS)})[a-z]*\.?[ -]+(?:(\d\d?),? )?(\d{{4}}|\d\d)\b", re.I
)
_CLOCK = re.compile(
    r"(?:(\d+) days? )?(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)? ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?", re.I
)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_SPREADSHEET_DAYS = range(30_000, 70_000)  # since 1900


def read_time(text: str, *, day_first: bool) -> float | None:
    """The Unix time of a date, with or without a time of day. `day_first` says how 02/03/2026 is meant."""
    try:
        return _of_number(float(text.replace(",", "."))) if is_number(text) else _of_date(text, day_first)
    except (ValueError, OverflowError, OSError):
        return None


def read_clock(text: str) -> float | None:
    """The seconds in a time of day, or in a time since a recording began."""
    if not (clock := _CLOCK.fullmatch(text)):
        return None
    days, hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in clock.groups()[:4])
    if clock[5]:
        hours = hours % 12 + 12 * (clock[5].upper() == "PM")
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def is_number(text: str) -> bool:
    """Such a text may be a time, but nothing in it says so."""
    return bool(_NUMBER.fullmatch(text))


def epoch_unit(value: float) -> float | None:
    """The seconds in one unit, if this could be a Unix time between 2001 and 2096."""
    return next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if 1e9 <= value * unit < 4e9), None)


def _of_number(number: float) -> float:
    if unit := epoch_unit(number):
        return number * unit
    if int(number) in _SPREADSHEET_DAYS:
        return (datetime(1899, 12, 30) + timedelta(seconds=round(number * 86_400))).timestamp()
    return datetime.fromisoformat(f"{number:.0f}").timestamp()


def _of_date(text: str, day_first: bool) -> float:
    if named := _NAMED_MONTH.match(text):
        text = f"{named[1] or named[3]}.{_MONTHS.index(named[2].lower()) + 1}.{named[4]}{text[named.end() :]}"
    if not (date := _DATE.fullmatch(text)):
        return datetime.fromisoformat(text).timestamp()
    year, month, day = int(date[1]), int(date[3]), int(date[4])
    if len(date[1]) < 4:
        year, day = day if day > 99 else 2000 + day, year
        day, month = (day, month) if day_first or date[2] == "." else (month, day)
    clock = _CLOCK.fullmatch(date[5] or "0:00")
    if not clock or (seconds := read_clock(clock[0]) or 0.0) > 86_400:
        raise ValueError(text)
    zone = "Z" if clock[6] and clock[6].isalpha() else clock[6] or ""
    return (datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T00:00{zone}") + timedelta(0, seconds)).timestamp()
