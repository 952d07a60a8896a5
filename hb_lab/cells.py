"""What a cell of a table means: a number in the file's own notation, a category, a class, or nothing."""

import math
import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from typing import Literal, NamedTuple

from protocol.payloads import UNITS, as_key, as_value, fold

Mark = Literal[".", ","]  # the decimal mark

_EMPTY = re.compile(r"[-?.\u2013\u2014]*|<na>|nat|\\n|#(n/a|nv|div/0!|value!|wert!|num!|ref!|name\?|null!)|#+|err:\d+")
_NO_CLASS = frozenset({"na", "n/a", "nan", "null", "unknown", "unavailable"})  # "none" may well be a class
_NUMBER = re.compile(
    r"(?P<sign>[-+(]?)(?P<currency>[$€£]?) ?"
    r"(?P<digits>\d{1,3}(?:[ '\u2019]\d{3})+(?:[.,]\d+)?|[\d.,]*\d[.,]?)(?P<exponent>e[-+]?\d+)?"
    rf"(?P<end>[-)]?)(?: ?(?P<unit>{UNITS}))?"
)
_FORMS: dict[Mark, re.Pattern[str]] = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?"),
}
_WITH_COMMA = re.compile(r"-?\d+,\d{1,2}|-?\d+,\d{4,}")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234 and 1,234

CACHED = 4096  # cells; categories and classes repeat
STRAY_SHARE = 0.1  # text in fewer cells than this, among whole numbers, is a slip and not a category


class Number(NamedTuple):
    """A cell read as a number, before it is known which decimal mark the file uses."""

    by_mark: dict[Mark, float]  # its value under each decimal mark that it could be written with
    unit: str


@lru_cache(maxsize=CACHED)
def number(cell: str) -> Number | None:
    form = _NUMBER.fullmatch(fold(cell).replace("\u2212", "-"))
    if not form or (form["sign"] == "(") != (form["end"] == ")"):
        return None
    unit = form["currency"] or form["unit"] or ""
    if unit.isalpha() and len(unit) == 1 and form["digits"].isdecimal() and " " not in form[0]:
        return None  # 3A and 3C are categories
    digits = re.sub(r"[ '\u2019]", "", form["digits"])
    sign = -1 if form["sign"] == "-" or form["end"] else 1
    by_mark: dict[Mark, float] = {}
    for mark, pattern in _FORMS.items():
        if pattern.fullmatch(digits):
            plain = digits.replace("," if mark == "." else ".", "").replace(",", ".")
            by_mark[mark] = sign * float(plain + (form["exponent"] or ""))
    return Number(by_mark, unit) if by_mark else None


@lru_cache(maxsize=CACHED)
def is_missing(cell: str) -> bool:
    return as_value(cell) is None or bool(_EMPTY.fullmatch(fold(cell)))


@lru_cache(maxsize=CACHED)
def class_of(cell: str) -> str | None:
    """A class as this cell spells it, tidied: 1.0 is 1, and a closing full stop is dropped."""
    text = " ".join("".join(char for char in cell if char.isprintable() or char.isspace()).split())
    if text != "-" and (fold(text) in _NO_CLASS or _EMPTY.fullmatch(fold(text))):
        return None
    if re.fullmatch(r"-?\d+[.,]\d+", text):
        return as_key(text.replace(",", "."))
    return text.removesuffix(".").rstrip() or None


class CellProblem(NamedTuple):
    """Why a column cannot be read, and the line that shows it."""

    line: int
    problem: str


class ColumnReader:
    """Reads one column's cells, after a first pass over them in which it learns how numbers are written."""

    def __init__(self) -> None:
        self.marks: set[Mark] = set()  # of the cells that can be read in one way only
        self._mark: Mark = "."
        self._numbers = self._texts = 0
        # Each of these keeps the first line and cell of its kind.
        self.doubts: dict[Mark, tuple[int, str]] = {}  # numbers that can be read in two ways, by the mark they hold
        self._text: tuple[int, str] | None = None
        self._units: dict[str, tuple[int, str]] = {}

    def see(self, line: int, cell: str) -> None:
        try:
            value = float(cell)
        except ValueError:
            if cell:
                self._see_unusual(line, cell)
            return
        if "_" in cell:
            self._see_unusual(line, cell)
        elif math.isfinite(value):
            self._numbers += 1
            if "." not in self.marks and "." in cell:
                if _EITHER.fullmatch(cell):
                    self.doubts.setdefault(".", (line, cell))
                else:
                    self.marks.add(".")

    def settle(self, file_marks: set[Mark]) -> CellProblem | None:
        """Choose the decimal mark, by this column's cells or else the whole file's. Says what cannot be read."""
        marks = self.marks or file_marks
        if len(marks) == 1:
            (self._mark,) = marks
        elif doubt := self.doubts.get(",") or ("," in marks and self.doubts.get(".")):
            line, cell = doubt
            return CellProblem(
                line,
                f'"{cell}" may have a decimal mark or a thousands separator; '
                "save the file with decimal points and without thousands separators",
            )
        has_fractions = self.marks or self.doubts
        if (stray := self._text) and self._texts < self._numbers * (1 if has_fractions else STRAY_SHARE):
            return CellProblem(stray[0], f"{stray[1][:40]!r} stands among numbers; write a number, or empty the cell")
        if len(self._units) > 1 and self._texts < self._numbers:
            (_, earlier), (line, cell) = self._units.values()
            return CellProblem(line, f'"{cell}" has another unit than "{earlier}"; give the whole column in one unit')
        return None

    def read(self, cell: str) -> float | str | None:
        if not cell:
            return None
        try:
            if "_" not in cell and (self._mark == "." or "." not in cell):
                value = float(cell if self._mark == "." else cell.replace(",", "."))
                return value if math.isfinite(value) else None
        except ValueError:
            pass
        if found := number(cell):
            return as_value(found.by_mark.get(self._mark, next(iter(found.by_mark.values()))))
        return None if is_missing(cell) else as_value(cell)

    def _see_unusual(self, line: int, cell: str) -> None:
        if "," in self.marks and _WITH_COMMA.fullmatch(cell):
            self._numbers += 1
        elif found := number(cell):
            self._numbers += 1
            if len(found.by_mark) == 1:
                self.marks.update(found.by_mark)
            elif found.by_mark["."] != found.by_mark[","]:
                self.doubts.setdefault("," if "," in cell else ".", (line, cell))
            if found.unit and len(self._units) < 2:
                self._units.setdefault(found.unit, (line, cell))
        elif isinstance(as_value(cell), str) and not is_missing(cell):
            self._texts += 1
            self._text = self._text or (line, cell)


def marks_of(columns: Collection[ColumnReader], separator: str) -> set[Mark]:
    """The decimal marks that a file is known to use."""
    marks = {mark for column in columns for mark in column.marks}
    if not marks and separator == ";" and {mark for column in columns for mark in column.doubts} == {","}:
        return {","}  # which is why it has semicolons
    return marks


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
