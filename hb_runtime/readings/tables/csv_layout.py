"""Where a table starts and how its cells are separated, judged from the top of the file."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise, takewhile
from statistics import median_low
from typing import NamedTuple

SEPARATORS = "\t;|,"  # a tie goes to the earlier, since commas also occur within numbers and names

_FIGURE = re.compile(r"[-+\u2212(]?[.,]?\d[\d \xa0\u202f.,:/'+\-eETZ)%]*(?: ?[AP]M| UTC)?")
_NO_FIGURE = re.compile(r"|n/?a|nan|null|none|unknown|unavailable|-?inf|\?|#.*|<na>", re.I)
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")  # what pandas calls a column that had no name
_TYPE = re.compile(r"[(\[].*|str(ing)?|text|object|categor\w+|nominal|discrete|bool(ean)?|enum|none|n/a", re.I)
_HINT = re.compile(r'"?sep=(.)"?\s*', re.I)
_ANY_SEPARATOR = re.compile(f"[{SEPARATORS}]")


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
    starts_with_figures: bool  # the first column holds numbers or times
    has_figures: bool  # any column does


def find_layout(top: Sequence[str], having: Collection[str]) -> Layout:
    """`having` holds names, made `bare`, that the header is likely to have. Raises ValueError."""
    hint = _HINT.fullmatch(top[0]) if top else None
    if hint and hint[1] in SEPARATORS + " :":
        separator, top = hint[1], ["\n", *top[1:]]
    else:
        separator = max(SEPARATORS, key=lambda each: _fit(list(_split(top, each))))
    rows = list(_split(top, separator))
    if not rows:
        raise ValueError("the file is empty; export it again")
    width = _usual_width(rows)
    if width < 2:
        raise ValueError("there is only one column; separate the columns with commas, semicolons or tabs")
    body = _DataSample([row.cells for row in rows if len(row.cells) > 1], width)
    header = _find_header(rows, body, having)
    above = rows[: rows.index(header)]
    if any(_heads_like(header, *pair) for pair in pairwise(above)):  # then only the first table is judged
        end = max(row.line for row in above if any(map(is_figure, row.cells)))
        return find_layout([hint[0], *top[1:end]] if hint else top[:end], having)
    names = ["" if _UNNAMED.fullmatch(cell) else cell for cell in body.aligned(header.cells)]
    names[0] = names[0].removeprefix("# ")  # as numpy writes it
    while len(names) > 1 and not names[-1] and len(names) - 1 not in body.used:
        names.pop()
    below = rows.index(header) + 1
    units = takewhile(lambda row: body.is_units(row.cells), rows[below : below + 2])
    return Layout(separator, header, [*rows[:below], *units], names, 0 in body.figures, bool(body.figures))


def plain(name: str) -> str:
    """A name without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def bare(name: str) -> str:
    """Only its letters and digits."""
    return re.sub(r"[\W_]", "", plain(name))


def is_figure(cell: str) -> bool:
    """A number, a date or a time."""
    return bool(_FIGURE.fullmatch(cell))


def is_text(cell: str) -> bool:
    """Neither a figure, with or without a unit, nor a way to say that one is missing."""
    return not (re.match(r"[-+\u2212]?[.,]?\d", cell) or is_figure(cell) or _NO_FIGURE.fullmatch(cell))


class _DataSample:
    """Tells a header from data, by what the rows in the later half of the top of the file look like."""

    def __init__(self, rows: list[list[str]], width: int) -> None:
        self.rows, self.width = rows[len(rows) // 2 :], width
        filled = Counter(at for cells in self.rows for at, cell in enumerate(cells) if not _NO_FIGURE.fullmatch(cell))
        figures = Counter(at for cells in self.rows for at, cell in enumerate(cells) if is_figure(cell))
        self.used = {at for cells in self.rows for at, cell in enumerate(cells) if cell}
        self.figures = {at for at, count in figures.items() if 2 * count > filled[at]}
        self.usual_fill = median_low(sum(map(bool, cells)) for cells in self.rows)
        firsts = [cells[0] for cells in self.rows]
        # Rows that are too long because of a decimal comma have bare digits in their second cell.
        self.has_row_names = len(set(firsts)) == len(firsts) and not all(cells[1].isdigit() for cells in self.rows)
        self.has_row_names |= all(map(str.isdecimal, firsts)) and _counts_up(firsts)

    def aligned(self, header: list[str]) -> list[str]:
        """R writes no name above the row names, so its header is one cell short."""
        short = len(header) == self.width - 1 and self.width - 1 in self.used
        return ["", *header] if short and self.has_row_names else header

    def covered(self, header: list[str]) -> int:
        """How many columns it would name. The first may go without."""
        return sum(1 for at, cell in enumerate(self.aligned(header)) if cell and at and at in self.used)

    def is_data(self, cells: list[str]) -> bool:
        found = [is_figure(cell) for at, cell in enumerate(cells) if at in self.figures and cell]
        return 2 * sum(found) > len(found)

    def names_text(self, cells: list[str]) -> bool:
        """Whether it has a name of its own over each column of text, which a row of units or of types has not."""
        words = [cell for at, cell in enumerate(cells) if at in self.used - self.figures]
        own = not any(cell in words for row in self.rows for cell in row) and len(set(cells)) == len(cells)
        return own and bool(words) and all(len(bare(cell)) > 2 and not _TYPE.fullmatch(cell) for cell in words)

    def is_units(self, cells: list[str]) -> bool:
        words = [cell for at, cell in enumerate(cells) if at in self.figures and not _NO_FIGURE.fullmatch(cell)]
        recurs = any(
            cell and at not in self.figures and cell in (other[at] for other in self.rows if at < len(other))
            for at, cell in enumerate(cells)
        )
        return bool(words) and not recurs and not any(map(is_figure, cells))


def _find_header(rows: list[Row], body: _DataSample, having: Collection[str]) -> Row:
    """Of the rows above the data, the one that names most columns. Titles and notes name few. Looks break a tie."""

    def expected(row: Row) -> int:
        return sum(bare(cell) in having for cell in row.cells)

    def opens_block(row: Row) -> bool:
        """Whether it has words over figures, less above it, and something below. A row of units has more above."""
        has_words = any(is_text(cell) for at, cell in enumerate(row.cells) if at in body.figures)
        return has_words and covered.get(row.line - 1, 0) < covered[row.line] and row.line + 1 in covered

    def under_a_title(row: Row) -> bool:
        """Whether it is the last row above figures, and reads more like names than like units."""
        below = rows[rows.index(row) + 1 :][:1]
        return body.names_text(row.cells) and any(body.is_data(each.cells) for each in below)

    def merit(row: Row) -> tuple[int, ...]:
        cells = row.cells
        return (
            expected(row) > 1,
            covered[row.line],
            expected(row),
            not (cells[0].startswith("# ") or cells[0].endswith(":")),
            len(cells) >= body.width - 1,
            body.aligned(cells) == cells,
            not (body.figures and any(map(is_figure, cells))),
            row.line if opens_block(row) or under_a_title(row) else 0,
        )

    covered = {row.line: body.covered(row.cells) for row in rows}
    candidates: list[Row] = []
    for row in rows:
        numbered = [cell for cell in row.cells if cell] == [str(n) for n in range(len(body.used) - (not row.cells[0]))]
        if not body.is_data(row.cells) or expected(row) or (numbered and not candidates):  # pandas names 0, 1, 2
            candidates.append(row)
        elif sum(map(bool, row.cells)) >= body.usual_fill:
            break
    header = max(candidates, key=merit, default=None)
    if header is None or 2 * covered[header.line] < max(not expected(header), len(body.used) - 1):
        raise ValueError("no row above the data names the columns; add a header row")
    return header


def _heads_like(header: Row, row: Row, below: Row) -> bool:
    """Whether `row` is the header of an earlier table, with mostly the same names, to which another was joined."""
    names, shared = {*header.cells} - {""}, {*header.cells} & {*row.cells} - {""}
    has_data = len(below.cells) == len(row.cells) and any(map(is_figure, below.cells))
    return has_data and len(shared) > max(1, len(names) / 2)


def _split(top: Iterable[str], separator: str) -> Iterator[Row]:
    reader, line = csv.reader(top, delimiter=separator, skipinitialspace=True), 1
    with suppress(csv.Error):  # it is reported when the rows are read
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield Row(line, cells)
            line = reader.line_num + 1


def _usual_width(rows: list[Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width] * (width - 1), width))


def _fit(rows: list[Row]) -> float:
    """The right separator gives rows of one width, and leaves no other separator within the cells."""
    if not rows or (width := _usual_width(rows)) < 2:
        return 0.0
    even = [row.cells for row in rows if len(row.cells) == width]
    cells = [cell for row in even[-20:] for cell in row]
    clean = sum(not _ANY_SEPARATOR.search(cell) or is_figure(cell) for cell in cells)
    split = sum(len(row.cells) > 1 for row in rows)
    return (len(even) + 2 * split) / len(rows) + clean / len(cells)


def _counts_up(cells: list[str]) -> bool:
    return len(cells[0]) < 20 and cells == [str(int(cells[0]) + step) for step in range(len(cells))]
