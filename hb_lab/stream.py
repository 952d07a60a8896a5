"""A labelled file as rounds. Every error is a BadInput, raised before the first row is given out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path

from hb_runtime.errors import BadInput
from hb_runtime.readings import units
from hb_runtime.readings.payloads import fold
from hb_runtime.readings.tables.csv_file import CsvTable, open_table
from hb_runtime.readings.tables.decimal_marks import DecimalMarks
from hb_runtime.readings.tables.form import AS_FOUND, Form
from protocol import limits

from . import columns
from .cells import ClassSpellings, ColumnReader, class_of, is_missing

Devices = Mapping[str, Sequence[str]]


def open_stream(
    path: Path, label: str | None = None, devices: Devices | None = None, form: Form = AS_FOUND
) -> "Stream":
    """`devices` says which agent sees which columns; by default each column that measures something is an agent."""
    named = [column for seen in (devices or {}).values() for column in seen]
    return Stream(open_table(Path(path), [label or "label", *named], form), label, devices)


class Stream:
    """Turns a labelled table into rounds. Iterating gives each row's values that are not missing, and its class."""

    def __init__(self, table: CsvTable, label: str | None, devices: Devices | None) -> None:
        self._table = table
        head = [row.cells for row in islice(table.rows(), columns.HEAD)]
        if not head:
            raise BadInput(f"{table.path}: there are no rows below the header; export it again")
        heads = {at: [cells[at] for cells in head] for at in range(len(table.columns))}
        names = {at: "" if at in table.unnamed else table.columns[at] for at in heads}
        if label or table.has("label"):
            self._label = table.find(label or "label")
        else:
            self._label = max((at for at in heads if not columns.is_afterthought(names[at], heads[at])), default=0)
        self.label = table.columns[self._label]
        del heads[self._label]

        aside = {at: why for at in heads if (why := columns.why_set_aside(names[at], heads[at]))}
        if table.has("_time") and table.has("result") and "table" in table.columns:  # InfluxDB numbers its series
            aside[table.columns.index("table")] = "id"
        self._units = {
            at: unit
            for at, unit in columns.unit_columns(table.columns).items()
            if {at, unit} <= heads.keys() and all(map(units.is_known, filter(None, heads[unit]))) and any(heads[unit])
        }
        aside |= dict.fromkeys(self._units.values(), "unit")
        unfilled = [at for at in heads if at not in aside and all(map(is_missing, heads[at]))]
        aside |= dict.fromkeys(_empty_throughout(table, unfilled), "empty")
        spacings = (columns.spacing(names[at], heads[at]) for at, why in aside.items() if why == "time")
        self.spacing = min(filter(None, spacings), default=None)

        if devices is None:
            devices = _one_each([table.columns[at] for at in heads if at not in aside])
        self.devices = {agent: tuple(dict.fromkeys(seen)) for agent, seen in devices.items()}
        self._features = {name: table.find(name) for seen in self.devices.values() for name in seen}
        self._check_devices()
        self._columns = {at: ColumnReader() for at in self._features.values()}
        self.set_aside = {table.columns[at]: why for at, why in aside.items() if at not in self._columns}

        self.rows = self.unlabelled = 0
        self._classes = self._survey()
        self.classes = tuple(self._classes.values())
        self.notices = list(table.notices())  # of the lines and cells that were set aside
        self.notices += filter(None, (column.notice(table.columns[at]) for at, column in self._columns.items()))

    def __iter__(self) -> Iterator[tuple[dict[str, float | str], str | None]]:
        readers = [(name, at, self._columns[at].read) for name, at in self._features.items()]
        for _, cells in islice(self._table.rows(), self.rows):  # a logger may still be adding rows
            values = {
                name: value
                for name, at, read in readers
                if (value := read(cells[at], self._unit(cells, at))) is not None
            }
            yield values, self._classes.get(_class_key(cells[self._label]))

    def _unit(self, cells: list[str], column: int) -> str:
        return cells[self._units[column]] if column in self._units else ""

    def _check_devices(self) -> None:
        path = self._table.path
        if not self._features:
            raise BadInput(f"{path}: every column is the label, a time, an id or empty; name one to use with --device")
        if len(self.devices) > limits.AGENTS:
            raise BadInput(f"{path}: {len(self.devices)} agents are over {limits.AGENTS}; group columns with --devices")
        for agent, seen in self.devices.items():
            if not 0 < len(seen) <= limits.FEATURES:
                raise BadInput(f'{path}: "{agent}" has {len(seen)} columns; give it 1 to {limits.FEATURES}')
            if any(self._features[name] == self._label for name in seen):
                raise BadInput(f'{path}: "{agent}" would see the label, "{self.label}"; leave it out, or set --label')

    def _survey(self) -> dict[str, str]:
        """The first pass: count the rows, and learn the classes and how numbers are written."""
        table, classes, marks = self._table, ClassSpellings(), DecimalMarks(self._table)
        watchers = [(at, column.see) for at, column in self._columns.items()]
        for line, cells in table.rows():
            self.rows += 1
            for at, see in watchers:
                see(line, cells[at], self._unit(cells, at))
                marks.see(at, line, at, cells[at])
            classes.see(cell := cells[self._label])
            self.unlabelled += class_of(cell) in (None, "-")
            if len(classes) > limits.CLASSES:
                problem = f"there are over {limits.CLASSES} classes; name the column that holds them with --label"
                raise table.fault(line, self._label, problem)
            if len(cell) > limits.NAME_LENGTH:
                problem = f"a class has over {limits.NAME_LENGTH} characters; shorten it, or set --label"
                raise table.fault(line, self._label, problem)
        if table.ends_mid_line and classes.drop_if_cut(cell):
            table.set_aside(line, "only the label, which is cut short")
        for at, column in self._columns.items():
            column.settle(marks.of(at))
        names = classes.names()
        if len(names) < 2:
            found = f'only the class "{next(iter(names.values()))}"' if names else "no labels"
            raise BadInput(
                f'{table.path}: column "{self.label}" has {found}, and learning needs two classes; '
                "label more rows, or name another column with --label"
            )
        return names


@lru_cache(maxsize=1024)
def _class_key(cell: str) -> str:
    return fold(class_of(cell) or "")


def _empty_throughout(table: CsvTable, columns: list[int]) -> list[int]:
    for _, cells in table.rows():
        if not (columns := [at for at in columns if is_missing(cells[at])]):
            break
    return columns


def _one_each(names: list[str]) -> Devices:
    """An agent for each column, under the column's name as far as that can stand in a topic."""
    devices: dict[str, list[str]] = {}
    for name in names:
        fit = "".join(char for char in re.sub(r"[/\\+#]", "_", name) if char.isprintable())
        agent = stem = re.sub(r"^[\W_]+", "", fit)[: limits.NAME_LENGTH - 5].strip() or "column"
        copies = 1
        while agent in devices:
            copies += 1
            agent = f"{stem}_{copies}"
        devices[agent] = [name]
    return devices
