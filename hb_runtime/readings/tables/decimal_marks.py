"""Whether a table's 1,234 is a thousand or about one."""

from collections.abc import Hashable

from hb_runtime.readings.quantities import Mark, read_quantity

from .csv_file import CsvTable, Place


class DecimalMarks:
    """Finds the decimal mark of each series of cells: from the flag, or its own cells, or else the whole file's."""

    def __init__(self, table: CsvTable) -> None:
        self._table = table
        self._shown: dict[Hashable, set[Mark]] = {}  # by cells that can be read in one way only
        self._doubts: dict[tuple[Hashable, Mark], Place] = {}  # the first other cell, by the sign in it

    def see(self, series: Hashable, line: int, column: int, cell: str) -> None:
        if "," not in cell and ("." not in cell or "." in self._shown.get(series, ())):
            return
        if (found := read_quantity(cell)) and (mark := found.shows):
            self._shown.setdefault(series, set()).add(mark)
        elif found and found.is_ambiguous:
            self._doubts.setdefault((series, found.usual_mark or ","), (line, column, cell))

    def of(self, series: Hashable) -> Mark:
        """Call this once every cell has been seen. Raises BadInput."""
        marks = self._shown.get(series) or {mark for shown in self._shown.values() for mark in shown}
        if not marks and self._table.separator == ";" and {sign for _, sign in self._doubts} == {","}:
            marks = {","}  # which is why it has semicolons
        if given := self._table.form.decimal:
            return given
        if len(marks) == 1:
            return next(iter(marks))
        if doubt := self._doubts.get((series, ",")) or (marks and self._doubts.get((series, "."))):
            line, column, cell = doubt
            problem = "may have a decimal mark or a thousands separator; add --decimal , or --decimal ."
            raise self._table.fault(line, column, f'"{cell}" {problem}')
        return "."
