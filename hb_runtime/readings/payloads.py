"""Other devices' payloads: plain text or JSON, in whatever shape their makers chose."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Final, SupportsFloat

from protocol import limits
from protocol.documents import NO_KEY, document_in

from .quantities import read_quantity, tidy

ABSENT: Final = object()
"""What `pick` gives for a field that is not there. A field that is there and null gives None."""

_WORDS: dict[str, float | None] = {
    **dict.fromkeys(NO_KEY | {"na", "n/a", "undef", "undefined"}),
    **dict.fromkeys(("on", "true", "yes"), 1.0),
    **dict.fromkeys(("off", "false", "no"), 0.0),
}


_UNIT_FIELD = re.compile(r"(.*?)[_ ]?(?:units?|uom)(?:_?of_?measure(?:ment)?)?", re.I)
_VALUE_FIELDS = ("value", "val", "v", "state", "reading")


def unpacked(value: object) -> object:
    """The JSON object or list that a string holds. Anything else comes back as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return document_in(value)
    return value


def pick(document: object, field: str | None) -> object:
    """What lies at a dotted path, or ABSENT. Keys may hold dots themselves, and a number indexes a list.

    The path goes on into a string that holds JSON.
    """
    if field is None or document is None:
        return document
    document = unpacked(document)
    if isinstance(document, Mapping):
        if field in document:
            return document[field]
        end = len(field)
        while (end := field.rfind(".", 0, end)) >= 0:
            if field[:end] in document and (found := pick(document[field[:end]], field[end + 1 :])) is not ABSENT:
                return found
    elif isinstance(document, list | tuple):
        index, dot, rest = field.partition(".")
        if index.isdecimal() and int(index) < len(document):
            return pick(document[int(index)], rest if dot else None)
    return ABSENT


def unit_beside(document: object, field: str) -> str:
    """The unit that a message gives in a field of its own, or "".

    That is `power_unit` or Tasmota's `TempUnit`, or else a plain `unit` that can be meant for no other number.
    """
    path, _, name = field.rpartition(".")
    beside = pick(document, path or None)
    if not isinstance(document, Mapping) or not isinstance(beside, Mapping):
        return ""
    for key, unit in (*beside.items(), *(document.items() if path else ())):
        if isinstance(unit, str) and (form := _UNIT_FIELD.fullmatch(str(key))):
            if form[1] and name.lower() in (form[1].lower(), f"{form[1].lower()}erature"):
                return unit
            if not form[1] and key in beside:
                numbers = [each for each, value in beside.items() if type(value) in (int, float) or each in (name, key)]
                if name.lower() in _VALUE_FIELDS or len(numbers) == 2 or (name, key) in pairwise(numbers):
                    return str(beside[key])
    return ""


def fields(document: object, prefix: str = "") -> Iterator[str]:
    """Every path at which `pick` finds a single value."""
    if prefix.count(".") < limits.NESTING:
        document = unpacked(document)
    if isinstance(document, Mapping | list | tuple):
        for name, inner in document.items() if isinstance(document, Mapping) else enumerate(document):
            yield from fields(inner, f"{prefix}{name}.")
    elif prefix:
        yield prefix[:-1]


def as_value(raw: object) -> float | str | None:
    """A finite number, a category in lower case, or None for missing. What it returns passes through it unchanged.

    This reads one value by itself. A sensor's values go through a `ValueReader`, which also knows the earlier ones.
    """
    if isinstance(raw, str):
        text = fold(raw)
        if text in _WORDS:
            return _WORDS[text]
        quantity = read_quantity(raw)
        if quantity is None or quantity.may_be_code:
            return None if text.lstrip("+-") in ("inf", "infinity", "nan") else category(text)
        number = quantity.value()
    elif isinstance(raw, float | int | SupportsFloat):
        try:
            number = float(raw)
        except (OverflowError, TypeError, ValueError):
            return None
    else:
        return None
    return number if math.isfinite(number) else None


def as_label(raw: object) -> float | str | None:
    """Like `as_value`, for text that names a class: "30 wool" and "30 cotton" stay apart."""
    quantity = read_quantity(raw) if isinstance(raw, str) else None
    return category(str(raw)) if quantity and quantity.unit else as_value(raw)


def category(text: str) -> str | None:
    return folded if len(folded := fold(text)) <= limits.KEY_LENGTH else None


def fold(text: str) -> str:
    """Text without the differences that people do not mean: letter case, spacing, and how an accent is stored."""
    text = tidy(text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold())
    return " ".join(text.lower().split())
