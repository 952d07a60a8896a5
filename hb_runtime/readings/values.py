"""The rules that turn what one sensor says into its values, live and in replay."""

import math
import re
from collections.abc import Collection

import msgspec

from . import units
from .payloads import as_value, category, fold
from .quantities import Mark, Quantity, read_quantity

Value = float | str

# A source with at most CODES whole numbers, such as a fan's 1, 2, 3 and "auto", may have words among them. It does once
# it has changed to a word WORDS_SEEN times, and at least WORD_SHARE as often as to a number.
CODES = 8
WORDS_SEEN = 5
WORD_SHARE = 0.1

_PLAIN = re.compile(r"-?[0-9]{1,30}(\.[0-9]+)?")
_BLANK = re.compile(r"[-?.\u2013\u2014]*|<na>|nat|\\n|#(n/a|nv|div/0!|value!|wert!|num!|ref!|name\?|null!)|#+|err:\d+")


class Notation(msgspec.Struct):
    """Holds what a sensor's values have shown of how it writes them. It is stored with what the agent has learnt."""

    unit: str = ""  # the first that was seen
    mark: Mark | None = None  # the decimal mark by which 1,250 and 1.250 are read; once set, it never changes
    shown: str = ""  # the decimal marks in numbers that can be read in one way only
    bare: bool = False  # it has given a number other than 0 with no unit
    numbers: int = 0  # times that it changed to a number
    texts: int = 0
    codes: list[float] | None = []  # its different numbers, while they are few and whole

    @property
    def is_numeric(self) -> bool:
        """Each spell of errors but the first follows a number. Text that comes more often than that is categories."""
        if self.codes is not None and self.texts >= max(WORDS_SEEN, WORD_SHARE * self.numbers):
            return False
        return self.numbers > 0 and self.texts <= self.numbers + 1


class ValueReader:
    """Reads the values of one sensor or column: numbers in the first unit seen, categories, or None for missing."""

    def __init__(self, missing: Collection[object] = (), decimal: Mark | None = None) -> None:
        self.decimal = decimal  # if it is known beforehand
        self.notation = Notation()
        self.learning = True  # a table's reader stops after its first pass, so that every row is read alike
        self.note = ""  # why the latest value was set aside or is in doubt; it quotes the value
        self._missing = [marker for each in missing if (marker := as_value(each)) is not None]
        self._fractions = [each for each in self._missing if isinstance(each, float) and not each.is_integer()]
        self._last: Value | None = None
        self._unit_may_change = False

    def load(self, notation: Notation, *, same_source: bool) -> None:
        """A sensor whose config has changed keeps only its unit, and only if its next unit can be converted to it."""
        self.notation = notation if same_source else Notation(notation.unit)
        self._unit_may_change = not same_source

    def read(self, raw: object, unit: str = "", kind: str = "") -> Value | None:
        """`unit` is one that is given beside the value, and `kind` is Home Assistant's device class."""
        self.note = ""
        quantity = None
        if not isinstance(raw, str):
            value = as_value(raw)
            if not isinstance(value, float) or isinstance(raw, bool):
                return self._kept(value)
            quantity = Quantity({".": value, ",": value}, "", False)
        elif _PLAIN.fullmatch(raw) and ("." not in raw or (self.decimal or self.notation.shown) == "."):
            quantity = Quantity(dict.fromkeys((".", ","), float(raw)), "", False)  # by far the commonest case
        if quantity := quantity or read_quantity(str(raw)):
            # A word beside a number may be no unit at all, but the name of a device or of its place.
            if unit and not quantity.unit and units.is_known(unit):
                quantity = quantity._replace(unit=unit)
            if self._fits(quantity, kind):
                return self._quantity(quantity, raw, kind)
        if quantity and quantity.unit == unit:
            raw = f"{raw} {unit}"
        value = self._kept(category(str(raw)) if quantity else as_value(raw))
        if isinstance(value, str):
            return None if is_blank(value) else self._text(value, raw, quantity)
        return value

    def _fits(self, quantity: Quantity, kind: str) -> bool:
        """Whether its unit is one that this sensor can have. The first such unit becomes the sensor's."""
        notation, unit = self.notation, quantity.unit
        if not unit or (notation.unit and units.convert(1.0, unit, notation.unit, kind) is not None):
            return True
        if not self.learning or quantity.may_be_code or (notation.unit and not self._unit_may_change):
            return False
        if notation.bare and not units.is_known(unit):  # after plain numbers, "404 Not Found" and "41.2N" are slips
            return False
        notation.unit = unit
        return True

    def _quantity(self, quantity: Quantity, raw: object, kind: str) -> Value | None:
        notation, unit = self.notation, quantity.unit
        if (value := self._by_mark(quantity)) is None:
            self.note = f'{raw!r:.40} may have a decimal mark or a thousands separator; set decimal = "," or "."'
            return None
        if not unit:
            return self._number(value)
        self._unit_may_change = False
        converted = units.convert(value, unit, notation.unit, kind)
        if converted is None or not math.isfinite(converted) or self._kept(value) is None:
            return None
        self._count(converted)
        could_be_name = value.is_integer() and (len(unit) == 1 or not units.is_known(unit))  # 12A among 12B and 14C
        return category(str(raw)) if could_be_name and notation.texts > notation.numbers + 1 else converted

    def _by_mark(self, quantity: Quantity) -> float | None:
        """An ambiguous number has one meaning for good, and none while the sensor's other numbers speak against it."""
        notation = self.notation
        if self.decimal:
            return quantity.value(self.decimal)
        if (shown := quantity.shows) and shown not in notation.shown:
            notation.mark, notation.shown = notation.mark or shown, notation.shown + shown
        if not quantity.is_ambiguous:
            return quantity.value()
        mark = notation.mark = notation.mark or quantity.usual_mark
        has_point = mark == "." and "." in notation.shown and abs(quantity.value(".")) < abs(quantity.value(","))
        return quantity.value(mark) if mark and (has_point or notation.shown in ("", mark)) else None

    def _number(self, value: float) -> Value | None:
        if not math.isfinite(value) or (self._missing and self._kept(value) is None):
            return None
        if self.learning:
            self.notation.bare |= value != 0
            self._count(value)
        return value

    def _text(self, text: str, raw: object, quantity: Quantity | None) -> str | None:
        self._count(text)
        if not self.notation.is_numeric:
            return text
        if quantity and self.notation.unit:
            self.note = (
                f"{raw!r:.40} cannot be converted to {self.notation.unit}, the first unit seen, so it is missing"
            )
        else:
            self.note = f"{raw!r:.40} stands among numbers, so it is missing"
        return None

    def _kept(self, value: Value | None) -> Value | None:
        """None for one of the `missing` values. A 32-bit float only comes close to a fraction such as -999.9."""
        if isinstance(value, float) and any(math.isclose(value, each, rel_tol=1e-7) for each in self._fractions):
            return None
        return None if value in self._missing else value

    def _count(self, value: Value) -> None:
        if not self.learning or value == self._last:
            return
        notation, self._last = self.notation, value
        if isinstance(value, str):
            notation.texts += 1
            return
        notation.numbers += 1
        if notation.codes is not None and value not in notation.codes:
            few = value.is_integer() and len(notation.codes) < CODES
            notation.codes = [*notation.codes, value] if few else None


def is_blank(text: str) -> bool:
    """Whether it is a dash or a spreadsheet's error, which stand where there is no value."""
    return bool(_BLANK.fullmatch(fold(text)))
