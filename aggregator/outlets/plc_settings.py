"""`[task.X.plc]`: which registers of a PLC take a task's result, and how it is laid out in them."""

import struct
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from hb_runtime.config_file import SettingError, suggest
from hb_runtime.devices import modbus
from hb_runtime.devices.modbus import Address, Register, UnitId, WordOrder
from hb_runtime.devices.serial_port import Baud
from protocol.durations import Duration

UNKNOWN = 0  # the code of no class
ALARM_CODES = {"normal": 0, "unacknowledged": 1, "acknowledged": 2, "returned": 3, "shelved": 4}


class KeyRegisters(Struct, frozen=True, forbid_unknown_fields=True):
    """Says where and how a part's key is written."""

    register: Register
    type: Literal["uint16", "int16", "uint32", "int32", "uint64", "int64", "text"]
    length: Annotated[int, Meta(ge=1, le=200)] | None = None  # bytes of text
    word_order: WordOrder = "high-first"

    @property
    def size(self) -> int:
        return ((self.length or 0) + 1) // 2 if self.type == "text" else modbus.size_of(self.type)

    def words(self, key: str | None) -> list[int]:
        """Zeros for no key. Raises ValueError for a key that does not fit."""
        if key is None:
            return [0] * self.size
        if self.type == "text":
            if len(data := key.encode()) > (self.length or 0):
                raise ValueError(f"is longer than {self.length} bytes; raise plc.key.length")
            return list(struct.unpack(f">{self.size}H", data.ljust(2 * self.size, b"\0")))
        try:
            return modbus.encode(int(key.replace("_", "?")), self.type, self.word_order)  # int would read 1_2 as 12
        except (ValueError, struct.error):
            raise ValueError(f'is no {self.type}; give plc.key a larger type, or "text"') from None


class PlcSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """Holds the keys of one `[task.X.plc]`."""

    modbus: str
    state: Register
    key: KeyRegisters | None = None
    heartbeat: Register | None = None
    alarm: Register | None = None
    codes: dict[str, Annotated[int, Meta(ge=1, le=65_535)]] | None = None
    count_from: Literal[0, 1] = 0
    unit_id: UnitId = 1
    baud: Baud | None = None
    framing: str | None = None
    timeout: Duration | None = None

    @property
    def address(self) -> Address:
        return Address.parse(self.modbus)

    @property
    def registers(self) -> dict[str, range]:
        """What is written where, counted from 0, in the order of writing."""
        spans = {"state": (self.state, 1)}
        if self.alarm is not None:
            spans["alarm"] = self.alarm, 1
        if self.key:
            spans["key"] = self.key.register, self.key.size
        if self.heartbeat is not None:
            spans["heartbeat"] = self.heartbeat, 1
        return {name: range(at - self.count_from, at - self.count_from + size) for name, (at, size) in spans.items()}

    def codes_for(self, classes: Sequence[str]) -> dict[str, int]:
        return self.codes or {name: number for number, name in enumerate(classes, 1)}

    def check(self, classes: Sequence[str], has_alarm: bool) -> None:
        """Raises ValueError."""
        self.address.check_line(self.baud, self.framing)
        if self.alarm is not None and not has_alarm:
            raise SettingError("alarm", 'only a task with preset = "machine" has one')
        if self.key and (self.key.type == "text") != (self.key.length is not None):
            raise SettingError("key.length", 'goes with type = "text": the most bytes that a key has, such as 16')
        for name, span in self.registers.items():
            if span.start < 0 or span.stop > modbus.REGISTERS:
                raise SettingError(name, f"is outside the table, which has {modbus.REGISTERS} from {self.count_from}")
        codes = self.codes_for(classes)
        for name in codes:
            if name not in classes:
                raise SettingError("codes", f'"{name}" is not a class; {suggest(name, classes)}')
        for name in classes:
            if name not in codes:
                raise SettingError("codes", f'has no number for "{name}"; add one')


def refuse_clashes(plcs: dict[str, PlcSettings]) -> None:
    """Raises ValueError if two values would be written to one register, or one connection is described in two ways."""
    taken: dict[tuple[Address, int, int], str] = {}
    lines: dict[Address, tuple[object, ...]] = {}
    for task, plc in plcs.items():
        if lines.setdefault(plc.address, line := (plc.baud, plc.framing, plc.timeout)) != line:
            raise SettingError(f"task.{task}.plc", "has another baud, framing or timeout than a task at its address")
        for name, span in plc.registers.items():
            for register in span:
                key = f"task.{task}.plc.{name}"
                if (other := taken.setdefault((plc.address, plc.unit_id, register), key)) != key:
                    raise SettingError(key, f"register {register + plc.count_from} is taken by {other}; move one")
