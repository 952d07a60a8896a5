"""What a cell of a table means: a number in the file's own notation, a category, a class, or nothing."""

import math
import re
from collections import Counter
from functools import lru_cache

from hb_runtime.readings.payloads import as_value, fold
from hb_runtime.readings.quantities import Mark, tidy
from hb_runtime.readings.values import ValueReader, is_blank
from hb_runtime.terminal import count
from protocol.documents import as_key

_NO_CLASS = frozenset({"na", "n/a", "nan", "null", "undef", "unknown", "unavailable"})  # "none" may well be a class

CACHED = 4096  # cells; categories and classes repeat


@lru_cache(maxsize=CACHED)
def is_missing(cell: str) -> bool:
    return as_value(cell) is None or is_blank(cell)


@lru_cache(maxsize=CACHED)
def class_of(cell: str) -> str | None:
    """A class as this cell spells it, tidied: 1.0 is 1, and a closing full stop is dropped."""
    text = tidy(cell)
    if text != "-" and (fold(text) in _NO_CLASS or is_blank(text)):
        return None
    if re.fullmatch(r"-?\d+[.,]\d+", text):
        return as_key(text.replace(",", "."))
    return text.removesuffix(".").rstrip() or None


class ColumnReader:
    """Reads one column as a live sensor would be read, after a first pass that shows its unit and its kind."""

    def __init__(self) -> None:
        self._reader = ValueReader(decimal=".")
        self._strays, self._first_stray = 0, (0, "")

    def see(self, line: int, cell: str, unit: str = "") -> None:
        value = self._reader.read(cell, unit)
        if isinstance(value, str) or (value is None and self._reader.note):
            self._strays += 1
            self._first_stray = self._first_stray if self._strays > 1 else (line, cell)

    def settle(self, decimal: Mark) -> None:
        """End the first pass."""
        self._reader.decimal, self._reader.learning = decimal, False

    def notice(self, name: str) -> str | None:
        """What the user must be told of the cells that count as missing, though they hold something."""
        notation, (line, cell) = self._reader.notation, self._first_stray
        if not (self._strays and notation.is_numeric):
            return None
        return (
            f'Took {count(self._strays, "cell")} of "{name}" as missing, for not being a number'
            f"{f' in {notation.unit}' if notation.unit else ''}; the first is {cell!r:.40} in line {line}."
        )

    def read(self, cell: str, unit: str = "") -> float | str | None:
        return self._reader.read(cell, unit) if cell else None


class ClassSpellings:
    """Collects the classes of a label column. Spellings that differ in letter case or spacing are one class."""

    def __init__(self) -> None:
        self._spellings: dict[str, Counter[str]] = {}

    def __len__(self) -> int:
        return len(self._spellings)

    def see(self, cell: str) -> None:
        if name := class_of(cell):
            self._spellings.setdefault(fold(name), Counter())[name] += 1

    def drop_if_cut(self, cell: str) -> bool:
        """Forget the label of an unfinished last line if it is only the start of a class, and say whether it was."""
        start = fold(cell)
        is_new = start in self._spellings and self._spellings[start].total() == 1 and not start.isdecimal()
        if is_new and any(name != start and name.startswith(start) for name in self._spellings):
            del self._spellings[start]
            return True
        return False

    def names(self) -> dict[str, str]:
        """Each class in its commonest spelling, by its folded name, in an order that no row has a say in."""
        folded = self._spellings.keys() - (set() if "+" in self._spellings else {"-"})  # a dash alone means no label
        ordered = sorted(folded, key=lambda name: (int(name) if re.fullmatch(r"-?\d{1,18}", name) else math.inf, name))
        return {name: max(self._spellings[name].items(), key=lambda item: item[::-1])[0] for name in ordered}
