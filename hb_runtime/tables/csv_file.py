"""Tables as people, spreadsheets and loggers save them, read a row at a time. Every error is a BadInput."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from ..config_file import in_file, suggest
from ..errors import BadInput
from .csv_layout import Layout, Row, bare, find_layout, is_figure, is_words, plain
from .csv_text import lines

TOP = 300  # lines from which the layout is judged
FOOTER = 20  # rows; a longer run of rows that look like a footer is data

_END = "\0"  # a line after the last; it ends up inside a cell if a quote is left open
_SUMMARY = re.compile(r"((grand )?totals?|sum(me)?|gesamt|average|avg|mean|median|m(in|ax)(imum)?|count|std.*):?", re.I)
_COMMENT = re.compile(r"# |```|#[A-Za-z][a-z]")  # but not #N/A, #REF! or #17


def open_table(path: Path, having: Iterable[str] = ()) -> "Table":
    """`having` names columns that are expected. It helps to tell the header from a title, and is not enforced."""
    with closing(lines(path)) as text, in_file(path):
        top = list(islice((line if line.strip() else "\n" for line in text), TOP))
        return Table(path, find_layout(top, set(map(bare, having)) - {""}))


class Table:
    def __init__(self, path: Path, layout: Layout) -> None:
        self.path, self.separator, self._layout = path, layout.separator, layout
        self.ends_mid_line = False  # known once the rows have been read to the end
        self.unnamed = frozenset(at for at, name in enumerate(layout.names) if not name)
        self.columns = tuple(" ".join(name.split()) or f"column {at + 1}" for at, name in enumerate(layout.names))

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def find(self, name: str) -> int:
        """A column's index. Letter case, spaces and punctuation count only where they tell two columns apart."""
        found = self._matches(name)
        if not found:
            raise BadInput(f'{self.path}: there is no column "{name}"; {suggest(name, self.columns)}')
        if len(found) > 1:
            first, second, *_ = found
            raise BadInput(f'{self.path}: columns {first + 1} and {second + 1} are both called "{name}"; rename one')
        return found[0]

    def fault(self, line: int, column: int, problem: str) -> BadInput:
        """An error about one cell, to be raised."""
        return BadInput(f'{self.path}: line {line}, column "{self.columns[column]}": {problem}')

    def rows(self) -> Iterator[Row]:
        """The data rows, each with one cell for every column. Every call starts from the top."""
        width, header = len(self.columns), self._layout.header
        preamble = {_folded(cells) for cells in self._layout.preamble}
        starts = {cells[0] for cells in preamble}  # spares folding every row
        held: list[Row] = []  # rows such as "Total", which are data only if more data follows
        for row in self._records():
            line, cells = row
            if self._is_note(cells) or (cells[0].casefold() in starts and _folded(cells) in preamble):
                continue
            if len(cells) != width:
                if any(cells[width:]) and len(cells) != len(header):  # else it is a remark beside the table
                    raise BadInput(
                        f"{self.path}: line {line}, column {width + 1}: there are more cells than the header's {width} "
                        f"names; name every column, and put quotes around a cell that holds {self.separator!r}"
                    )
                cells[width:] = []
                cells += [""] * (width - len(cells))
            if len(held) < FOOTER and self._may_be_footer(cells):
                held.append(row)
                continue
            if held:
                yield from held
                held.clear()
            yield row

    def _records(self) -> Iterator[Row]:
        after = self._layout.after
        with closing(lines(self.path)) as text:
            reader = csv.reader(
                self._to_the_end(islice(text, after - 1, None)), delimiter=self.separator, skipinitialspace=True
            )
            line = after
            try:
                for cells in reader:
                    end = after + reader.line_num
                    if end > line + 1:
                        self._check_quotes(line, cells)
                    if line > after and cells != [_END] and any(cells := [cell.strip() for cell in cells]):
                        yield Row(line, cells)
                    line = end
            except csv.Error as error:
                raise BadInput(f"{self.path}: line {line}: a cell is too long; is a quote left open?") from error

    def _to_the_end(self, text: Iterable[str]) -> Iterator[str]:
        line = ""
        for line in text:
            yield line
        self.ends_mid_line = not line.endswith("\n")
        yield _END

    def _check_quotes(self, line: int, cells: list[str]) -> None:
        """A cell may hold line breaks, but not whole rows."""
        for at, cell in enumerate(cells):
            inner = cell.split("\n")[1:-1]
            swallows = inner and all(each.count(self.separator) >= len(self.columns) - 1 for each in inner)
            if swallows or cell.endswith(_END):
                raise BadInput(f"{self.path}: line {line}, column {at + 1}: a quote is left open; close or remove it")

    def _is_note(self, cells: list[str]) -> bool:
        """A comment, or a logger's line of prose among the figures."""
        first = cells[0]
        if _COMMENT.match(first):
            return first.startswith("# ") or self._layout.starts_with_figures or len(cells) != len(self.columns)
        if self._layout.starts_with_figures:
            return not is_figure(first) if len(cells) == 1 else is_words(first) and not any(cells[1:])
        return len(cells) == 1 and " " in first and is_words(first)

    def _may_be_footer(self, cells: list[str]) -> bool:
        first, among_figures = cells[0], self._layout.starts_with_figures
        if not cells[-1] and among_figures and is_words(first) and not any(map(str.isdigit, first)):
            return True
        return bool(_SUMMARY.fullmatch(first)) and (among_figures or "" in cells)

    def _matches(self, name: str) -> list[int]:
        forms: tuple[Callable[[str], str], ...] = (str.strip, plain, bare)
        for form in forms:
            if (wanted := form(name)) and (found := [at for at, it in enumerate(self.columns) if form(it) == wanted]):
                return found
        return []


def _folded(cells: list[str]) -> tuple[str, ...]:
    return tuple(cell.casefold() for cell in cells)
