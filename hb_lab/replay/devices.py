"""Who sees which columns: `--device` and `--devices`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from hb_runtime import config_file, plugins
from hb_runtime.config_file import convert, in_file, inside
from hb_runtime.errors import BadInput
from protocol.topics import check_name


class Device(Struct, forbid_unknown_fields=True):
    """The columns, rules and ranges of one replayed agent."""

    columns: list[str]
    rule: dict[str, dict[str, Any]] = {}
    range: dict[str, tuple[float, float]] = {}

    def table(self, task: str, lines: Iterable[dict[str, Any]]) -> dict[str, Any]:
        """As the agent would stand in a config. `lines` say where each column's values come from."""
        sensors = dict(zip(self.columns, lines, strict=False))
        for column, bounds in self.range.items():
            sensors[column] = sensors[column] | {"range": bounds}
        return {"task": task, "sensor": sensors, "rule": self.rule}


def from_flags(flags: Sequence[str]) -> dict[str, Device]:
    devices: dict[str, Device] = {}
    for flag in flags:
        name, _, columns = (part.strip() for part in flag.partition("="))
        if not columns.strip(", "):
            raise BadInput(f'--device: "{flag}" should read NAME=COLUMN,COLUMN, such as desk=co2,light')
        if name in devices:
            raise BadInput(f'--device: "{name}" is given twice; list all its columns at once')
        with in_file("--device"):
            devices[check_name(name)] = Device(_split(columns))
    return devices


def from_file(path: Path) -> dict[str, Device]:
    devices = {}
    with in_file(path):
        for name, table in config_file.read(path).items():
            with inside(name):
                table = _split(table) if isinstance(table, str) else table
                device = convert({"columns": table} if isinstance(table, list) else table, Device)
                for rule in device.rule.values():
                    if isinstance(rule.get("python"), str):
                        rule["python"] = plugins.anchored(rule["python"], path.parent)
                for column in device.range.keys() - device.columns:
                    raise ValueError(f'range: "{column}" is not one of its columns; add it there, or mend the name')
                devices[check_name(name)] = device
        if not devices:
            raise ValueError('names no device; write one a line, such as desk = ["co2", "light"]')
    return devices


def _split(columns: str) -> list[str]:
    return [column.strip() for column in columns.split(",") if column.strip()]
