"""What was true at each time: the states of one entity, or a file of spans."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from operator import itemgetter
from pathlib import Path

from hb_lab.cells import ClassSpellings, class_of
from hb_runtime.errors import BadInput
from hb_runtime.readings.payloads import fold
from hb_runtime.readings.tables.csv_file import open_table
from hb_runtime.readings.tables.form import AS_FOUND, Form
from protocol import limits

from .states import History

MOSTLY = 0.8

Change = tuple[float, str | None]  # from this time on, this class holds, or none is known


class Truth:
    """Gives the true class at any time, or None where it is not known."""

    def __init__(self, changes: Iterable[Change], source: str, entity: str | None = None) -> None:
        """`changes` are in the order of time. `source` is for messages. Raises BadInput."""
        self.source, self.entity, self.notices = source, entity, list[str]()
        changes, spellings = list(dict(changes).items()), ClassSpellings()
        for _, name in changes:
            spellings.see(name or "")
            if len(spellings) > limits.CLASSES:
                raise BadInput(f"{source} has over {limits.CLASSES} classes; name another truth with --label")
        names = spellings.names()
        self.classes = tuple(names.values())
        self.clear()
        for at, said in changes:
            self.note(at, names.get(fold(class_of(said or "") or "")))

    def clear(self) -> None:
        self.changes: list[Change] = [(-math.inf, None)]

    def note(self, time: float, name: str | None) -> None:
        """From this time on, which is the latest so far."""
        if name != self.changes[-1][1]:
            self.changes.append((time, name))

    def at(self, time: float) -> str | None:
        return self.changes[bisect_right(self.changes, time, key=itemgetter(0)) - 1][1]

    def spans(self, start: float, end: float) -> list[tuple[float, float, str]]:
        """Each start, end and class between two times."""
        edges = pairwise([*self.changes, (math.inf, None)])
        return [(max(a, start), min(b, end), name) for (a, name), (b, _) in edges if name and a < end and b > start]

    def mostly(self, start: float, end: float) -> str | None:
        """The class of a moment, or the one that held for four fifths of a stretch."""
        if start == end:
            return self.at(start)
        held: dict[str, float] = defaultdict(float)
        for a, b, name in self.spans(start, end):
            held[name] += b - a
        return next((name for name in held if held[name] >= MOSTLY * (end - start)), None)

    def renamed(self, names: Mapping[str | None, str | None]) -> "Truth":
        """`names` gives each class its new name. Under None it may have the class for the times that have none."""
        return Truth([(max(at, 0.0), names.get(name)) for at, name in self.changes], self.source, self.entity)


def from_entity(history: History, name: str) -> Truth:
    """Each state holds until the next. Raises BadInput."""
    entity = history.find(name)
    return Truth(history.states[entity], f'{history.source}: "{entity}"', entity)


def likely_entity(history: History) -> str:
    """The entity called `label`, or else the only one that could be a truth. Raises BadInput."""
    if len(named := history.matches("label")) == 1:
        return named[0]
    fit = [entity for entity, states in history.states.items() if _has_classes([state for _, state in states])]
    if len(fit) != 1 or fit[0].startswith(("sensor.", "binary_sensor.")):  # a door is no truth for having two states
        such_as = f", such as {', '.join(fit[:10])}" if fit else ""
        raise BadInput(
            f"{history.source} is a history, with a row for each sensor and time; name the entity that holds the truth "
            f"with --label{such_as}, or give --truth a file of spans with the columns from,to,class"
        )
    return fit[0]


def from_file(path: Path, form: Form = AS_FOUND) -> Truth:
    """Of a table with the columns from, to and class. Raises BadInput."""
    table = open_table(path, ["from", "to", "class"], form)
    start, end, named = (
        table.find(other if table.has(other) and not table.has(name) else name)
        for name, other in (("from", "start"), ("to", "end"), ("class", "label"))
    )
    if not (rows := list(table.rows())):
        raise BadInput(f"{path}: there are no spans below the header; add rows with from,to,class")
    times = iter(table.times([(line, at, cells[at]) for line, cells in rows for at in (start, end)]))
    changes: list[Change] = []
    until, earlier, its_line = -math.inf, "", 0
    for since, to, name, line in sorted((next(times), next(times), cells[named], line) for line, cells in rows):
        where = f"{path}: line {line}"
        if to < since:
            raise BadInput(f"{where}: the span ends before it starts; mend its times")
        if class_of(name) is None:
            raise BadInput(f"{where}: the span has no class; add one, or remove it")
        if since < until:
            if fold(name) != fold(earlier):
                raise BadInput(f'{where}: "{name}" overlaps "{earlier}" in line {its_line}; mend their times')
            changes.pop()
        until, earlier, its_line = max(until, to), name, line
        changes += [(since, name), (until, None)]
    truth = Truth(changes, str(path))
    truth.notices += (f"{path}: {notice}" for notice in table.notices())
    return truth


def _has_classes(states: Sequence[str]) -> bool:
    names = {fold(name) for state in set(states) if (name := class_of(state))}
    return 2 <= len(names) <= 10 and not any("." in name for name in names)
