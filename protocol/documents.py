"""JSON and keys as people and small devices write them."""

import json
import math
import re
import unicodedata
from functools import cached_property

from . import limits

NO_KEY = frozenset({"", "nan", "null", "none", "unavailable", "unknown"})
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
        return document_in(self.text)


def parse(payload: bytes) -> object:
    """The document in a payload that must be UTF-8 throughout, as an answer must. Raises ValueError."""
    try:
        payload.decode()
    except UnicodeDecodeError:
        raise ValueError("the payload is not UTF-8 text") from None
    return Payload(payload).document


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
    return text if len(text) <= limits.KEY_LENGTH and text.isprintable() and text.lower() not in NO_KEY else None


def document_in(text: str) -> object:
    text = text.strip("\ufeff\ufffd\0 \t\r\n")
    if not text.startswith(("{", "[", '"')):
        return text
    try:
        document = _from_json(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except ValueError:
        raise ValueError("the payload starts like JSON but is not valid JSON") from None
    if text.count("{") + text.count("[") > limits.NESTING and deeper_than(document, limits.NESTING):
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


def deeper_than(document: object, levels: int) -> bool:
    if not isinstance(document, dict | list):
        return False
    inner = document.values() if isinstance(document, dict) else document
    return levels == 0 or any(deeper_than(item, levels - 1) for item in inner)
