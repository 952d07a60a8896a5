"""What a cell of a table means: a number in the file's own notation, a category, a class, or nothing."""

import math
import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from hb_runtime.readings.payloads import as_value, fold
from hb_runtime.readings.quantities import Mark, read_quantity, tidy
from hb_runtime.readings.values import Notation, ValueReader, is_blank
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


class CellProblem(NamedTuple):
    """Why a column cannot be read, and the line that shows it."""

    line: int
    problem: str


class ColumnReader:
    """Reads one column as a live sensor would be read, after a first pass that shows how its numbers are written."""

    def __init__(self) -> None:
        self._reader = ValueReader()
        self.marks: set[Mark] = set()  # of the cells that can be read in one way only
        # The first line and cell with a plain number that can be read in two ways, by the mark that it holds.
        self.doubts: dict[Mark, tuple[int, str]] = {}
        self._strays, self._first_stray = 0, (0, "")

    @property
    def notation(self) -> Notation:
        return self._reader.notation

    def see(self, line: int, cell: str) -> None:
        reader = self._reader
        value = reader.read(cell)
        if isinstance(value, str) or (value is None and reader.note):
            self._strays += 1
            self._first_stray = self._first_stray if self._strays > 1 else (line, cell)
        elif ("," in cell or ("." in cell and "." not in self.marks)) and (found := read_quantity(cell)):
            if len(found.by_mark) == 1:
                self.marks.update(found.by_mark)
            elif found.is_ambiguous and not found.unit:
                self.doubts.setdefault("," if "," in cell else ".", (line, cell))

    def settle(self, file_marks: set[Mark]) -> CellProblem | None:
        """Choose the decimal mark, by this column's cells or else the whole file's. Says what cannot be read."""
        marks, self._reader.learning = self.marks or file_marks, False
        self.notation.mark = next(iter(marks)) if len(marks) == 1 else "."
        if len(marks) != 1 and (doubt := self.doubts.get(",") or ("," in marks and self.doubts.get("."))):
            line, cell = doubt
            return CellProblem(
                line,
                f'"{cell}" may have a decimal mark or a thousands separator; '
                "save the file with decimal points and without thousands separators",
            )
        return None

    def notice(self, name: str) -> str | None:
        """What the user must be told of the cells that count as missing, though they hold something."""
        if not (self._strays and self.notation.is_numeric):
            return None
        (line, cell), unit = self._first_stray, self.notation.unit
        return (
            f'Took {count(self._strays, "cell")} of "{name}" as missing, for not being a number'
            f"{f' in {unit}' if unit else ''}; the first is {cell!r:.40} in line {line}."
        )

    def read(self, cell: str) -> float | str | None:
        return self._reader.read(cell) if cell else None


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
