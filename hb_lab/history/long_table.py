"""Long tables, with a row for each sensor and time: Home Assistant's history.csv, InfluxDB's export and their like."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from hb_lab import columns
from hb_runtime.errors import BadInput
from hb_runtime.readings import units
from hb_runtime.readings.quantities import Mark, read_quantity
from hb_runtime.readings.tables.csv_file import CsvTable, open_table
from hb_runtime.readings.tables.csv_layout import bare, is_text
from hb_runtime.readings.tables.decimal_marks import DecimalMarks
from hb_runtime.readings.tables.form import AS_FOUND, Form

from .states import History

ROWS = 5_000_000  # states; a history is sorted in memory, at about 250 bytes each
SAMPLE = 100_000  # rows, by which a table is judged where the names of its columns leave doubt

_NOT_TAGS = ("result", "table", "_start", "_stop", "_time", "_value", "_field", "_measurement")
# Names of columns, made `bare`.
_TIMES = ("lastchanged", "lastupdated", "lastupdatedts", "time", "timestamp", "datetime")  # the best first
_VALUE = re.compile(r"(?:var|tag|sensor|raw)?(?:value|val)|state|reading|payload|(?:mess)?wert")
_SENSOR = re.compile(
    r"(?:entity|sensor|tag|topic|metric|item|var|variable|field|measurement|channel|parameter|signal|point|series|)"
    r"(?:id|name|path|type|)"
)
_PLACE = re.compile(r"(?:device|host|machine|location|room|domain|node)(?:id|name|)|tags")
_UNIT = re.compile(r"units?(?:ofmeasurement)?|einheit")
_QUALITY = re.compile(r"quality|validity")

_State = tuple[str, str, int]  # an entity, what it said, and in which column
_Rows = Iterator[tuple[int, list[str], list[_State]]]  # each row's line, its cells and its states


class _Roles(NamedTuple):
    """Says which column of a long table holds what."""

    names: list[int]  # together they name the entity
    value: int
    unit: int | None = None
    quality: int | None = None
    label: int | None = None


def open_history(
    path: Path, label: str | None = None, *, wide_too: bool = False, form: Form = AS_FOUND
) -> History | None:
    """None if the table is not a long one. With `wide_too`, each column beside a time is an entity. Raises BadInput."""
    table = open_table(path, [label or "label", "entity_id", "last_changed", "state", "_time", "_value"], form)
    times, changes_only = _time_columns(table), False
    may_be_long = bool(times) and form.layout != "wide"
    if may_be_long and {"_time", "_value"} <= {*table.columns}:
        times, rows = [table.find("_time")], _of_influx(table)
    elif may_be_long and table.has("entity_id") and table.has("state") and bare(table.columns[times[0]])[:4] == "last":
        rows, changes_only = _of_home_assistant(table, times), True
    elif may_be_long and (roles := _roles_by_name(table, times, label) or _roles_by_shape(table, times, label)):
        rows = _of_long(table, roles)
    elif form.layout == "long":
        raise BadInput(f"{path}: a long table needs three columns; name them time, sensor and value")
    elif not wide_too:
        return None
    elif times:
        rows = _of_wide(table, times)
    else:
        raise BadInput(f"{path}: there is no column of times, which configs and spans need; add one")
    return History(_by_entity(table, times, rows), changes_only, str(path), list(table.notices()))


def _by_entity(table: CsvTable, times: list[int], rows: _Rows) -> dict[str, list[tuple[float, str]]]:
    cells, said, marks = [], [], DecimalMarks(table)
    for line, row, states in rows:
        time = row[times[0]]
        if times[1:] and (":" in time) != (":" in row[times[1]]) and not time.isdecimal():  # a date, and a time of day
            time = " ".join(sorted([time, row[times[1]]], key=lambda cell: ":" in cell))
        for entity, state, column in states:
            marks.see(entity, line, column, state)
            cells.append((line, times[0], time))
            said.append((sys.intern(entity), sys.intern(state)))
        if len(said) > ROWS:
            raise BadInput(f"{table.path}: there are over {ROWS:,} states; export fewer days or entities")
    if not said:
        raise BadInput(f"{table.path}: there are no rows below the header; export it again")
    by_entity, mark_of = defaultdict(list), {entity: marks.of(entity) for entity in dict(said)}
    for at, (entity, state) in zip(table.times(cells), said, strict=True):
        by_entity[entity].append((at, _with_point(state, mark_of[entity])))
    for states_of_one in by_entity.values():
        if states_of_one[0][0] > states_of_one[-1][0]:  # newest first, which holds within one second too
            states_of_one.reverse()
    return {entity: sorted(by_entity[entity], key=itemgetter(0)) for entity in sorted(by_entity)}


def _with_point(state: str, mark: Mark) -> str:
    """A number in the form that needs no flag."""
    if ("," in state or (mark == "," and "." in state)) and (found := read_quantity(state)):
        return f"{found.value(mark):.15g} {found.unit}".rstrip()
    return state


def _with_unit(state: str, unit: str) -> str:
    return f"{state} {unit}" if state[-1:].isdigit() and units.is_known(unit) else state


def _time_columns(table: CsvTable) -> list[int]:
    """The best first."""
    head = [row.cells for row in islice(table.rows(widening="_value" in table.columns), columns.HEAD)]
    ranks = {}
    for at, name in enumerate(table.columns):
        cells = [row[at] for row in head if at < len(row)]
        if bare(name) in _TIMES or (bare(name) != "state" and columns.why_set_aside(name, cells) == "time"):
            ranks[at] = _TIMES.index(bare(name)) if bare(name) in _TIMES else len(_TIMES)
    return sorted(ranks, key=ranks.__getitem__)


def _beside(table: CsvTable, taken: list[int]) -> dict[int, str]:
    """The other columns, but for those of notes and those without a name."""
    named = {at: name for at, name in enumerate(table.columns) if at not in (*taken, *table.unnamed)}
    return {at: name for at, name in named.items() if not columns.NOTES_NAME.fullmatch(bare(name))}


def _roles_by_name(table: CsvTable, times: list[int], label: str | None) -> _Roles | None:
    """Of a table that has a value, what it is a value of, and no other measurement."""
    rest = {at: bare(name) for at, name in _beside(table, times).items()}

    def take(pattern: re.Pattern[str] | str) -> list[int]:
        found = [at for at, name in rest.items() if name and re.fullmatch(pattern, name)]
        for at in found:
            del rest[at]
        return found

    labels, _ = take(re.escape(bare(label or "label"))), take("id|index")
    values, sensors, places = take(_VALUE), take(_SENSOR), take(_PLACE)
    extras = (next(iter(found), None) for found in (take(_UNIT), take(_QUALITY), labels))
    is_long = table.form.layout == "long"
    if (rest and not is_long) or len(values) != 1 or not sensors:
        return None
    if labels and not is_long:  # it is a history only if the rows of one time share their label
        said = [(cells[times[0]], cells[labels[0]]) for _, cells in islice(table.rows(), SAMPLE)]
        if not len(dict(said)) == len(set(said)) <= len(said) * 2 / 3:
            return None
    return _Roles(sorted(sensors + places), values[0], *extras)


def _roles_by_shape(table: CsvTable, times: list[int], label: str | None) -> _Roles | None:
    """Of a table with two more columns under any names, of which one lists several names for each time."""
    rest = list(_beside(table, times))
    if len(rest) != 2 or table.has(label or "label"):
        return None
    rows = [cells for _, cells in islice(table.rows(), SAMPLE)]
    if table.form.layout is None and len({tuple(row[at] for at in times) for row in rows}) > len(rows) * 2 / 3:
        return None
    for name, value in (rest, rest[::-1]):
        once_a_time = len({(*(cells[at] for at in times), cells[name]) for cells in rows}) == len(rows)
        if once_a_time and all(is_text(cells[name]) for cells in rows):
            return _Roles([name], value)
    return None


def _of_home_assistant(table: CsvTable, times: list[int]) -> _Rows:
    """A thermostat's attributes have columns of their own, and each becomes an entity."""
    entity, state = table.find("entity_id"), table.find("state")
    others = _beside(table, [entity, state, *times])
    unit = next((at for at, name in others.items() if _UNIT.fullmatch(bare(name))), None)
    for line, cells in table.rows():
        if not cells[entity]:
            table.set_aside(line, "no entity")
            continue
        attributes = [
            (f"{cells[entity]}.{name}", cells[at], at) for at, name in others.items() if cells[at] and at != unit
        ]
        said = cells[state] if unit is None else _with_unit(cells[state], cells[unit])
        yield line, cells, [(cells[entity], said, state), *attributes]


def _of_influx(table: CsvTable) -> _Rows:
    """An entity is named measurement.tag.field. One that Home Assistant wrote keeps its own id."""
    for line, cells in table.rows(widening=True):
        row = {table.columns[at]: cell for at, cell in enumerate(cells) if at not in table.unnamed}
        field = row.get("_field", "")
        if row.get("domain") and row.get("entity_id"):
            parts = [row["domain"], row["entity_id"], "" if field == "value" else field]
        else:
            parts = [row.get("_measurement", ""), *(row[tag] for tag in sorted(row) if tag not in _NOT_TAGS), field]
        entity = ".".join(filter(None, parts)) or f"table {row.get('table', 0)}"
        yield line, cells, [(entity, row["_value"], table.columns.index("_value"))]


def _of_long(table: CsvTable, roles: _Roles) -> _Rows:
    for line, cells in table.rows():
        entity, state = ".".join(cells[at] for at in roles.names if cells[at]), cells[roles.value]
        if not entity:
            table.set_aside(line, "no entity")
            continue
        if roles.unit is not None:
            state = _with_unit(state, cells[roles.unit])
        if roles.quality is not None and cells[roles.quality].lower().startswith("bad"):
            state = ""
        labels = [] if roles.label is None else [(table.columns[roles.label], cells[roles.label], roles.label)]
        yield line, cells, [(entity, state, roles.value), *labels]


def _of_wide(table: CsvTable, times: list[int]) -> _Rows:
    entities, unit_of = _beside(table, times), columns.unit_columns(table.columns)
    for line, cells in table.rows():
        said = {at: _with_unit(cells[at], cells[unit_of[at]]) if at in unit_of else cells[at] for at in entities}
        yield line, cells, [(entities[at], state, at) for at, state in said.items() if state]
