"""Other devices' payloads: plain text or JSON, in whatever shape their makers chose."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Final, SupportsFloat

from . import limits
from .quantities import read_quantity, tidy

ABSENT: Final = object()
"""What `pick` gives for a field that is not there. A field that is there and null gives None."""

_NO_KEY = frozenset({"", "nan", "null", "none", "unavailable", "unknown"})
_WORDS: dict[str, float | None] = {
    **dict.fromkeys(_NO_KEY | {"na", "n/a", "undef", "undefined"}),
    **dict.fromkeys(("on", "true", "yes"), 1.0),
    **dict.fromkeys(("off", "false", "no"), 0.0),
}
_WHOLE = re.compile(r"(-?\d+)\.0+")
# A string, which is left alone; a bare word where a value belongs; a comma with nothing after it.
_SLIP = re.compile(r'("(?:[^"\\]|\\.?)*+"?)|(?<=[:,\[])\s*+(-?[A-Za-z]++)(?=\s*[,}\]])|,(?=\s*[}\]])', re.S)
_JSON = json.JSONDecoder(strict=False)
_TOO_DEEP = f"the payload is nested over {limits.NESTING} levels deep"


class Payload:
    """Holds one message or one read, and decodes it at most once. Both views raise ValueError, which quotes nothing."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @cached_property
    def text(self) -> str:
        """A byte that is not UTF-8 costs only itself."""
        if len(self.data) > limits.MESSAGE_BYTES:
            raise ValueError(f"the payload is over {limits.MESSAGE_BYTES // 1024} KiB")
        text = self.data.decode(errors="replace")
        if 2 * text.count("\ufffd") > len(text):
            raise ValueError("the payload is not UTF-8 text")
        return text

    @cached_property
    def document(self) -> object:
        """A JSON object, list or string, or else the text as it stands."""
        return _document(self.text)


def parse(payload: bytes) -> object:
    """The document in a payload that must be UTF-8 throughout, as an answer must. Raises ValueError."""
    try:
        payload.decode()
    except UnicodeDecodeError:
        raise ValueError("the payload is not UTF-8 text") from None
    return Payload(payload).document


def unpacked(value: object) -> object:
    """The JSON object or list that a string holds. Anything else comes back as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return _document(value)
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


def as_key(raw: object) -> str | None:
    """An id as text, so that 17, 17.0 and "17" are one key. Letter case and leading zeros count."""
    if isinstance(raw, bool) or not isinstance(raw, str | int | float):
        return None
    if isinstance(raw, float):
        if not math.isfinite(raw):
            return None
        raw = int(raw) if raw.is_integer() else raw
    text = unicodedata.normalize("NFC", str(raw).strip())
    if whole := _WHOLE.fullmatch(text):
        text = whole[1]
    return text if len(text) <= limits.KEY_LENGTH and text.isprintable() and text.lower() not in _NO_KEY else None


def fold(text: str) -> str:
    """Text without the differences that people do not mean: letter case, spacing, and how an accent is stored."""
    text = tidy(text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold())
    return " ".join(text.lower().split())


def _document(text: str) -> object:
    text = text.strip("\ufeff\ufffd\0 \t\r\n")
    if not text.startswith(("{", "[", '"')):
        return text
    try:
        document = _from_json(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except ValueError:
        raise ValueError("the payload starts like JSON but is not valid JSON") from None
    if text.count("{") + text.count("[") > limits.NESTING and _deeper_than(document, limits.NESTING):
        raise ValueError(_TOO_DEEP)
    return document


def _from_json(text: str) -> object:
    try:
        return _JSON.decode(text)
    except ValueError:  # firmware that builds its JSON with printf leaves a last comma, or a bare nan or ovf
        return _JSON.decode(_SLIP.sub(_mended, text))


def _mended(slip: re.Match[str]) -> str:
    if word := slip[2]:
        return word.lower() if word.lower() in ("true", "false") else "null"
    return slip[1] or ""


def _deeper_than(document: object, levels: int) -> bool:
    if not isinstance(document, dict | list):
        return False
    inner = document.values() if isinstance(document, dict) else document
    return levels == 0 or any(_deeper_than(item, levels - 1) for item in inner)
