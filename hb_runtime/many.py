"""One table of a config that stands for many like machines."""

import re
from collections.abc import Iterator
from typing import Any

from .config_file import SettingError, inside, suggest

_NAME = r"[^\W\d][\w-]*"  # so that the {3} of a regular expression is no placeholder
_PLACEHOLDER = re.compile(rf"\{{(\{{{_NAME}\}})\}}|\{{({_NAME})\}}")
_EXAMPLE = '["pump-1", "pump-2"] or [{ name = "pump-1", host = "plc-1" }, ...]'


def expand(name: str, table: Any) -> Iterator[tuple[str, Any]]:
    """The name and table of each machine in the table's `each`, with the placeholders filled in. Raises ValueError.

    A table without `each` stands for itself, and its braces mean nothing.
    """
    if not isinstance(table, dict) or "each" not in table:
        yield name, table
        return
    machines, shared = table["each"], {key: value for key, value in table.items() if key != "each"}
    if not isinstance(machines, list) or not machines:
        raise SettingError("each", f"expected a list of machines, such as {_EXAMPLE}")
    for machine in machines:
        values = machine if isinstance(machine, dict) else {"name": machine}
        yield _in_text(name, values), _filled(shared, values)


def is_many(table: object) -> bool:
    return isinstance(table, dict) and "each" in table


def _filled(value: Any, values: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        filled = {}
        for key, inner in value.items():
            with inside(key):
                filled[_in_text(key, values)] = _filled(inner, values)
        return filled
    if isinstance(value, list):
        return [_filled(inner, values) for inner in value]
    if not isinstance(value, str):
        return value
    if (alone := _PLACEHOLDER.fullmatch(value)) and alone[2] in values:
        return values[alone[2]]  # a number or a list stays one
    return _in_text(value, values)


def _in_text(text: str, values: dict[str, Any]) -> str:
    def fill(found: re.Match[str]) -> str:
        literal, name = found.groups()
        if literal:
            return literal
        if name not in values:
            machine = next(iter(values.values()), "")
            way_out = f"{suggest(name, values)} (for the braces themselves, write {{{{{name}}}}})"
            raise ValueError(f'the machine {machine!r} in "each" has no "{name}"; {way_out}')
        if isinstance(values[name], list | dict):
            raise ValueError(f'"{name}" is a list or a table, which cannot be part of a text; write "{{{name}}}" alone')
        return str(values[name])

    return _PLACEHOLDER.sub(fill, text)
