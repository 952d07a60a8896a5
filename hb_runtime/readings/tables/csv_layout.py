"""Where a table starts and how its cells are separated, judged from the top of the file."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from hb_runtime.readings import units
from hb_runtime.readings.payloads import fold

from .form import Form

SEPARATORS = "\t;|,"  # a tie goes to the earlier, since commas also occur within numbers and names

_FIGURE = re.compile(r"[-+\u2212(]?[.,]?\d[\d \xa0\u202f.,:/'+\-eETZ)%]*(?: ?[AP]M| UTC)?")
_NO_FIGURE = re.compile(r"|n/?a|nan|null|none|unknown|unavailable|-?inf|\?|#.*|<na>", re.I)
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")  # what pandas calls a column that had no name
_TYPE = re.compile(r"[(\[].*|-+|units?|float\d*|int(eger)?\d*|double|real|numeric|number|continuous", re.I)
_HINT = re.compile(r'"?sep=(.)"?\s*', re.I)


class Row(NamedTuple):
    """The cells of one row, and its place in the file."""

    line: int  # where it starts, from 1
    cells: list[str]


class Layout(NamedTuple):
    """How to read a table: its separator, its header, and where its data starts."""

    separator: str
    header: Row
    preamble: list[Row]  # all above the data: titles, the header and units. Files that were joined repeat them
    names: list[str]  # one for each column; empty where it has none
    figures: set[int]  # the columns that hold numbers or times


def find_layout(top: Sequence[str], having: Collection[str], form: Form) -> Layout:
    """`having` holds names, made `bare`, that the header is likely to have. Raises ValueError."""
    if hint := _HINT.fullmatch(top[0]) if top else None:
        top = ["\n", *top[1:]]
    start = (form.header_line or 1) - 1
    separator = form.separator or (hint[1] if hint else max(SEPARATORS, key=lambda each: _fit(top[start:], each)))
    rows = list(_split(top, separator) if form.header_line else _first_table(_split(top, separator)))
    if not rows:
        raise ValueError("the file is empty; export it again")
    if not (wide := [row.cells for row in rows if len(row.cells) > 1 and row.line > start]):
        raise ValueError("there is only one column; name what stands between the columns with --separator")
    data = _DataSample(wide[len(wide) // 2 :])
    header = next(row for row in rows if row.line > start) if form.header_line else _find_header(rows, data, having)
    names = ["" if _UNNAMED.fullmatch(cell) else cell for cell in data.aligned(header.cells)]
    names[0] = names[0].removeprefix("# ")  # as numpy writes it
    while len(names) > 1 and not names[-1] and len(names) - 1 not in data.used:
        names.pop()
    below = rows.index(header) + 1
    unit_rows = takewhile(lambda row: data.may_be_units(row.cells), rows[below : below + 2])
    return Layout(separator, header, [*rows[:below], *unit_rows], names, data.figures)


def bare(name: str) -> str:
    """Only its letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", fold(name))


def is_text(cell: str) -> bool:
    """Neither a figure, with or without a unit, nor a way to say that one is missing."""
    return not (re.match(r"[-+\u2212]?[.,]?\d", cell) or _FIGURE.fullmatch(cell) or _NO_FIGURE.fullmatch(cell))


class _DataSample:
    """Tells a header from data, by what some rows of data look like."""

    def __init__(self, rows: list[list[str]]) -> None:
        self._rows = rows
        cells = [each for row in rows for each in enumerate(row) if each[1]]
        filled = Counter(at for at, cell in cells if not _NO_FIGURE.fullmatch(cell))
        figures = Counter(at for at, cell in cells if _FIGURE.fullmatch(cell))
        self.used = {at for at, _ in cells}
        self.figures = {at for at, count in figures.items() if 2 * count > filled[at]}
        self.usual_fill = sorted(sum(map(bool, row)) for row in rows)[(len(rows) - 1) // 2]
        # Rows that are too long because of a decimal comma have bare digits in their second cell.
        self._has_row_names = len({row[0] for row in rows}) == len(rows) and not all(row[1].isdigit() for row in rows)

    def aligned(self, header: list[str]) -> list[str]:
        """R writes no name above the row names, so its header is one cell short."""
        return ["", *header] if self._has_row_names and len(header) == max(self.used) else header

    def is_data(self, cells: list[str]) -> bool:
        found = [bool(_FIGURE.fullmatch(cell)) for at, cell in enumerate(cells) if at in self.figures and cell]
        return 2 * sum(found) > len(found)

    def may_be_units(self, cells: list[str]) -> bool:
        """Whether it has words over the figures, and nothing that the data has."""
        words = any(at in self.figures and not _NO_FIGURE.fullmatch(cell) for at, cell in enumerate(cells))
        texts = {each for row in self._rows for each in enumerate(row) if each[1] and each[0] not in self.figures}
        return words and texts.isdisjoint(enumerate(cells)) and not any(map(_FIGURE.fullmatch, cells))


def _find_header(rows: list[Row], data: _DataSample, having: Collection[str]) -> Row:
    """Of the rows above the data, the one that names most columns. Titles and notes name few."""

    def merit(row: Row) -> tuple[int, ...]:
        expected = sum(bare(cell) in having for cell in row.cells)
        covered = sum(1 for at, cell in enumerate(data.aligned(row.cells)) if cell and at and at in data.used)
        is_remark = row.cells[0].startswith("#") or row.cells[0].endswith(":")
        has_figures = bool(data.figures) and any(map(_FIGURE.fullmatch, row.cells))
        return expected > 1, covered, expected, not is_remark, data.aligned(row.cells) == row.cells, not has_figures

    above: list[Row] = []
    for row in rows:
        if not data.is_data(row.cells) or any(bare(cell) in having for cell in row.cells):
            above.append(row)
        elif sum(map(bool, row.cells)) >= data.usual_fill:
            break
    best = max(map(merit, above), default=(0, 0, 0))
    if not best[2] and 2 * best[1] < max(1, len(data.used) - 1):
        raise ValueError("no row above the data names the columns; add a header row, or name it with --header-line")
    header, *rivals = (row for row in above if merit(row) == best)
    for rival in rivals if data.figures else ():
        names = [cell for cell in rival.cells if cell]
        if len(set(names)) < len(names) or any(units.is_known(name) or _TYPE.fullmatch(name) for name in names):
            continue  # a row of units or of types
        if rival.line == header.line + 1 and rival.cells != header.cells:
            raise ValueError(f"line {header.line} or {rival.line} may name the columns; say which with --header-line")
        header = rival
    return header


def _first_table(rows: Iterable[Row]) -> Iterator[Row]:
    """Up to the header of another that was joined to it, whose columns may differ."""
    headers: list[set[str]] = []  # the rows of words that have had figures below them
    words: list[set[str]] = []
    for row in rows:
        names = {*row.cells} - {""}
        if any(map(_FIGURE.fullmatch, names)):
            headers, words = headers + words, []
        elif any(len(names & header) > max(1, len(header) / 2) for header in headers):
            return
        else:
            words.append(names)
        yield row


def _split(top: Iterable[str], separator: str) -> Iterator[Row]:
    reader, line = csv.reader(top, delimiter=separator, skipinitialspace=True), 1
    with suppress(csv.Error):  # it is reported when the rows are read
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield Row(line, cells)
            line = reader.line_num + 1


def _fit(top: Sequence[str], separator: str) -> float:
    """The right separator gives rows of one width, and leaves no other separator within the cells."""
    rows = [row.cells for row in _split(top, separator)]
    if not (widths := Counter(len(cells) for cells in rows if len(cells) > 1)):
        return 0.0
    ((width, even),) = widths.most_common(1)
    cells = [cell for row in rows if len(row) == width for cell in row][-200:]
    clean = sum(set(cell).isdisjoint(SEPARATORS) or bool(_FIGURE.fullmatch(cell)) for cell in cells)
    return (even + 2 * widths.total()) / len(rows) + clean / len(cells)
