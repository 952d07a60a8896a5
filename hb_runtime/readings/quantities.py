"""Numbers as devices and people write them: with either decimal mark, thousands separators and a unit."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

from protocol import limits

Mark = Literal[".", ","]  # the decimal mark

# A unit is any short run of letters and signs. It has digits only where units do: m3, m/s2, s^-1, inH2O, l/100km.
_SIGN = r"(?:[^\W\d_]|[%°‰$€£¥\ufffd\"])"
_WORD = rf"{_SIGN}(?:{_SIGN}|[/*·⋅().-]|(?<=[mst])-?[123](?!\d)|(?<=in)[23]|\^-?\d|(?<=[ho])2|(?<=/)100)*+"
_QUANTITY = re.compile(
    r"(?P<sign>[-+(]?)(?P<currency>[$€£¥]?) ?"
    r"(?P<digits>\d{1,3}(?:[ '\u2019]\d{3})+(?:[.,]\d+)?|[\d.,]*\d(?:[.,]$|[.,](?=e))?)(?P<exponent>e[-+]?\d+)?"
    rf"(?P<end>[-)]?)(?:(?P<gap> ?\*? ?)(?P<unit>(?:/|(?<= )1/)?{_WORD}(?: (?:/ )?{_WORD}){{0,2}}|\[{_WORD}\]))?",
    re.I,
)
_FORMS: dict[Mark, re.Pattern[str]] = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?"),
}
_FINE_UNITS = ("W", "VA", "Wh", "mA", "mV", "ppm", "ppb", "lx", "rpm", "Pa", "hPa", "mbar")  # none is read to 0.001
_NO_UNIT = re.compile(r"st|nd|rd|th|[ap]m|e|x[a-f]+", re.I)  # 2nd, 5 pm, a cut exponent, 0xFF


class Quantity(NamedTuple):
    """Holds a number that was read from text, before it is known which decimal mark its source uses."""

    by_mark: dict[Mark, float]  # its value under each decimal mark that it could be written with
    unit: str  # as written, or empty
    may_be_code: bool  # such as 3A or 5G

    def value(self, mark: Mark = ".") -> float:
        return self.by_mark[mark] if mark in self.by_mark else next(iter(self.by_mark.values()))

    @property
    def is_ambiguous(self) -> bool:
        """As 1,234 is."""
        return self.value(".") != self.value(",")

    @property
    def shows(self) -> Mark | None:
        """The decimal mark that its source must be using, as 0,5 and 1,234.5 show."""
        return next(iter(self.by_mark)) if len(self.by_mark) == 1 else None

    @property
    def usual_mark(self) -> Mark | None:
        """For one that is ambiguous, where nothing else tells. 1.250 is about one, and 1,250 W is a thousand."""
        return "." if abs(self.value(".")) < abs(self.value(",")) or self.unit in _FINE_UNITS else None


def read_quantity(text: str) -> Quantity | None:
    """None if the text is anything but one number, with or without a unit."""
    return _read(text) if len(text) <= limits.KEY_LENGTH else None


def tidy(text: str) -> str:
    """Text without invisible characters and stray spaces."""
    if not text.isprintable():
        text = "".join(char for char in text if char.isprintable() or char.isspace())
    return " ".join(text.split())


@lru_cache(maxsize=256)
def _read(text: str) -> Quantity | None:
    form = _QUANTITY.fullmatch(tidy(unicodedata.normalize("NFKC", text)).replace("\u2212", "-"))
    if not form or (form["sign"] == "(") != (form["end"] == ")"):
        return None
    digits, unit = re.sub(r"[ '\u2019]", "", form["digits"]), form["unit"] or ""
    if _NO_UNIT.fullmatch(unit) or (unit and form["end"] == "-"):
        return None
    sign = -1 if form["sign"] == "-" or form["end"] else 1
    by_mark: dict[Mark, float] = {}
    for mark, pattern in _FORMS.items():
        if pattern.fullmatch(digits):
            plain = digits.replace("," if mark == "." else ".", "").replace(",", ".")
            by_mark[mark] = sign * float(plain + (form["exponent"] or ""))
    may_be_code = bool(re.fullmatch(r"\d[a-ux-z]", form[0], re.I))  # 5W and 5V are measurements
    return Quantity(by_mark, form["currency"] + unit.strip("[]"), may_be_code) if by_mark else None
