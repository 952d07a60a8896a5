"""Tables as people, spreadsheets and loggers save them, read a row at a time. Every error is a BadInput."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

from hb_runtime.config_file import in_file, suggest
from hb_runtime.errors import BadInput
from hb_runtime.readings.payloads import fold
from hb_runtime.readings.times import read_time

from .csv_layout import Layout, Row, bare, find_layout, is_text
from .csv_text import encoding_of, lines
from .form import AS_FOUND, Form

TOP = 300  # lines from which the layout is judged
FOOTER = 20  # rows; a longer run of rows that look like a footer is data

_END = "\0"  # a line after the last; it ends up inside a cell if a quote is left open
_TOTAL = re.compile(
    r"((grand )?totals?|sum(me)?|gesamt|average|avg|mean|median|m(in|ax)(imum)?|count|std\.?( ?d?ev\w*\.?)?):?", re.I
)

Place = tuple[int, int, str]  # a cell, after its line and its column


def open_table(path: Path, having: Iterable[str] = (), form: Form = AS_FOUND) -> "CsvTable":
    """`having` names columns that are expected. It helps to tell the header from a title, and is not enforced."""
    encoding = form.encoding or encoding_of(path)
    with closing(lines(path, encoding)) as text, in_file(path):
        top = list(islice((line if line.strip() else "\n" for line in text), TOP + (form.header_line or 0)))
        return CsvTable(path, encoding, find_layout(top, set(map(bare, having)) - {""}, form), form)


class CsvTable:
    """Gives the columns and data rows of a CSV file, and keeps account of every row that it does not give."""

    def __init__(self, path: Path, encoding: str, layout: Layout, form: Form) -> None:
        self.form = form
        self.path, self.separator, self._encoding, self._layout = path, layout.separator, encoding, layout
        self.unnamed = frozenset(at for at, name in enumerate(layout.names) if not name)
        self.columns = tuple(" ".join(name.split()) or f"column {at + 1}" for at, name in enumerate(layout.names))
        # These two are known once the rows have been read to the end.
        self.ends_mid_line = False
        self._set_aside: dict[str, list[range]] = {}  # lines, by the reason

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

    def times(self, cells: Sequence[Place]) -> list[float]:
        """The Unix time in each Place. Day and month are told apart by all the cells together."""
        order = self.form.date_order
        ways = [order == "day-first"] if order else [True, False]
        if all(cell[:4].isdecimal() for _, _, cell in cells):
            del ways[1:]
        readings = [[read_time(cell, day_first=way) for _, _, cell in cells] for way in ways]
        if not (whole := [times for times in readings if None not in times]):
            line, column, cell = cells[max(times.index(None) for times in readings)]
            raise self.fault(line, column, f"{cell!r:.40} is not a time; write it like 2026-03-02T09:30:00")
        for (line, column, cell), one, other in zip(cells, whole[0], whole[-1], strict=True):
            if one != other:
                way_out = "add --date-order day-first or --date-order month-first"
                raise self.fault(line, column, f'"{cell}" may have the day or the month first; {way_out}')
        return [time for time in whole[0] if time is not None]

    def rows(self, *, widening: bool = False) -> Iterator[Row]:
        """The data rows, each with one cell for every column. Every call starts from the top.

        A later header may have the columns in another order. With `widening` it may also add some to `columns`.
        """
        header, preamble = self._layout.header, self._layout.preamble
        self._set_aside = {}
        for line, _ in preamble:
            if line != header.line:
                self.set_aside(line, "above the header" if line < header.line else "units below the header")
        repeats = {_folded(cells) for _, cells in preamble}
        starts = {cells[0] for cells in repeats}  # spares folding every row
        held: list[Row] = []  # rows such as "Total", which are data only if more data follows
        names = {form for name in self._layout.names if name for form in (name, name.lower(), name.upper())}
        order: list[int | None] | None = None  # under a later header, where each column's cell is
        for row in self._records():
            if row.cells[0].casefold() in starts and _folded(row.cells) in repeats:
                self.set_aside(row.line, "the header or a title again")
                order = None if _folded(row.cells) == _folded(header.cells) else order
            elif not names.isdisjoint(row.cells) and self._is_header(row.cells):
                self.set_aside(
                    row.line, "a header with other columns or another order, by which the rows below it are read"
                )
                order = self._order_under(row, widening)
            elif self._is_comment(row.cells):
                self.set_aside(row.line, "a comment")
            else:
                held.append(self._fitted(row, order))
                if len(held) > FOOTER or not self._may_be_footer(held[-1].cells):
                    yield from held
                    held.clear()
        for row in held:
            self.set_aside(row.line, "a total or a footer")

    def set_aside(self, line: int, reason: str) -> None:
        runs = self._set_aside.setdefault(reason, [])
        runs.append(range(runs.pop().start if runs and runs[-1].stop == line else line, line + 1))

    def notices(self) -> Iterator[str]:
        """What the user must be told of the latest reading: a sentence for each reason to set lines aside."""
        if self._encoding == "cp1252" and not self.form.encoding:
            yield "Read the file as Windows-1252, since it is not UTF-8; --encoding names another."
        for reason, runs in self._set_aside.items():
            noun = "line" if sum(map(len, runs)) == 1 else "lines"
            numbers = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
            yield f"Set aside {noun} {numbers} ({reason})."

    def _is_header(self, cells: list[str]) -> bool:
        """Whether a row names the same columns, or some of them and has no figure where the data has figures."""
        named, known = [fold(cell) for cell in cells if cell], {fold(name) for name in self._layout.names if name}
        if len(set(named)) < len(named) or len(known.intersection(named)) < 2:
            return False
        return known == set(named) or (bool(self._layout.figures) and all(map(is_text, named)))

    def _order_under(self, header: Row, widening: bool) -> list[int | None]:
        places = {fold(cell): at for at, cell in enumerate(header.cells) if cell}
        for name in [cell for cell in header.cells if cell and fold(cell) not in map(fold, self.columns)]:
            if not widening:
                raise BadInput(
                    f'{self.path}: line {header.line}: another table starts here, with a column "{name}" that the '
                    "first lacks; save each table by itself, or give both the same columns"
                )
            self.columns += (name,)
        return [places.get(fold(name)) for name in self.columns]

    def _fitted(self, row: Row, order: list[int | None] | None) -> Row:
        """With one cell for each column."""
        (line, cells), width = row, len(self.columns)
        if order:
            beyond = cells[max(at or 0 for at in order) + 1 :]
            cells = ["" if at is None or at >= len(cells) else cells[at] for at in order] + beyond
        if any(cells[width:]):
            if len(cells) != len(self._layout.header.cells):
                raise BadInput(
                    f"{self.path}: line {line}, column {width + 1}: there are more cells than the header's {width} "
                    f"names; name every column, and put quotes around a cell that holds {self.separator!r}"
                )
            self.set_aside(line, "only the cells to the right of the table")
        return Row(line, cells[:width] + [""] * (width - len(cells)))

    def _records(self) -> Iterator[Row]:
        after = self._layout.preamble[-1].line
        with closing(lines(self.path, self._encoding, self.set_aside)) as text:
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

    def _is_comment(self, cells: list[str]) -> bool:
        """A row that is marked as one, or text that stands alone where a number or a single word belongs."""
        first = cells[0]
        if first.startswith(("# ", "```", "#group", "#datatype", "#default")) or (
            first.startswith("#") and len(cells) < len(self.columns)
        ):
            return True
        return not any(cells[1:]) and is_text(first) and (0 in self._layout.figures or " " in first)

    def _may_be_footer(self, cells: list[str]) -> bool:
        """Figures after a word such as "Total", or an unfinished row with words where a number belongs."""
        first, among_figures = cells[0], 0 in self._layout.figures
        if _TOTAL.fullmatch(first) and (among_figures or ("" in cells and not any(map(is_text, cells[1:])))):
            return True
        return among_figures and not cells[-1] and is_text(first) and not any(map(str.isdigit, first))

    def _matches(self, name: str) -> list[int]:
        forms: tuple[Callable[[str], str], ...] = (str.strip, fold, bare)
        for form in forms:
            if (wanted := form(name)) and (found := [at for at, it in enumerate(self.columns) if form(it) == wanted]):
                return found
        return []


def _folded(cells: list[str]) -> tuple[str, ...]:
    return tuple(cell.casefold() for cell in cells)
