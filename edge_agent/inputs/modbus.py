"""The registers of a PLC, a drive or a meter, over Modbus TCP or RTU."""

from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from edge_agent.features.sensor import Sensor
from hb_runtime.config_file import SettingError
from hb_runtime.devices import modbus
from hb_runtime.devices.modbus import Address, Connection, NumberType, Refused, Register, Table, UnitId, WordOrder
from hb_runtime.devices.serial_port import Baud
from protocol.durations import Duration

from .device import DeviceInput, DeviceOptions, Unavailable

GAP = 8  # unwanted registers that are read along, which costs less than another request


class Span(NamedTuple):
    """Names a run of registers in one table, counted from 0."""

    table: Table
    first: int
    end: int


class ModbusOptions(DeviceOptions, kw_only=True, frozen=True):
    """Holds the keys of a `modbus` sensor."""

    SOURCE = ("address",)
    modbus: str
    register: Register
    type: NumberType | None = None
    table: Table = "holding"
    word_order: WordOrder = "high-first"
    bit: Annotated[int, Meta(ge=0, le=63)] | None = None
    count_from: Literal[0, 1] = 0
    unit_id: UnitId = 1
    baud: Baud | None = None
    framing: str | None = None
    timeout: Duration | None = None

    @property
    def address(self) -> Address:
        return Address.parse(self.modbus)

    @property
    def responder(self) -> Hashable:
        return self.unit_id

    @property
    def span(self) -> Span:
        first = self.register - self.count_from
        return Span(self.table, first, first + modbus.size_of(self.type or "uint16"))

    def check(self, folder: Path) -> None:
        super().check(folder)
        self.address.check_line(self.baud, self.framing)
        if self.span.first < 0 or self.span.end > modbus.REGISTERS:
            raise SettingError("register", f"is outside the table, which has {modbus.REGISTERS} from {self.count_from}")
        if self.table in ("coil", "discrete") and (self.type or self.bit is not None):
            raise SettingError("type" if self.type else "bit", f'"{self.table}" holds single bits; leave the key out')
        bits = 0 if "float" in (self.type or "") else 16 * (self.span.end - self.span.first)
        if self.bit is not None and self.bit >= bits:
            raise SettingError("bit", f"a {self.type or 'uint16'} has no such bit; the lowest of a whole number is 0")
        why = "does not apply to a register, which holds one number; leave the key out"
        self.refuse("field", "query", "pattern", "unique", "waveform", why=why)

    def number_in(self, words: Sequence[int]) -> float:
        number = modbus.decode(words, self.type or "uint16", self.word_order)
        if self.bit is not None:
            return int(number) >> self.bit & 1
        return float(str(np.float32(number))) if self.type == "float32" else number  # 21.3, and not 21.299999237


Words = dict[Span, Sequence[int] | Refused]


class ModbusInput(DeviceInput[ModbusOptions]):
    """Reads the registers of all the sensors at one address, over one connection and in few requests."""

    SHARED = ("baud", "framing", "timeout")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._refused: set[tuple[int, Span]] = set()  # blocks that a unit will not give at once

    def add(self, sensor: Sensor, options: ModbusOptions) -> None:
        super().add(sensor, options)
        self._connection = Connection(options.address, self._options.baud, self._options.framing, self._options.timeout)

    def read_each(self, wanted: Sequence[ModbusOptions]) -> list[object]:
        found: Words = {}
        for block in _neighbours(sorted({options.span for options in wanted})):
            found |= self._read_block(wanted[0].unit_id, block)
        words = (found[options.span] for options in wanted)
        return [
            Unavailable(str(its)) if isinstance(its, Refused) else options.number_in(its)
            for options, its in zip(wanted, words, strict=True)
        ]

    def close(self) -> None:
        self._connection.close()

    def _read_block(self, unit: int, spans: Sequence[Span]) -> Words:
        """A block that is refused is read in halves from then on, as many devices have holes between their values."""
        whole = Span(spans[0].table, spans[0].first, max(span.end for span in spans))
        if len(spans) == 1 or (unit, whole) not in self._refused:
            try:
                words = self._connection.read(unit, whole.table, whole.first, whole.end - whole.first)
                return {span: words[span.first - whole.first : span.end - whole.first] for span in spans}
            except Refused as refusal:
                if len(spans) == 1 or not refusal.lasting:
                    return dict.fromkeys(spans, refusal)
                self._refused.add((unit, whole))
        half = len(spans) // 2
        return self._read_block(unit, spans[:half]) | self._read_block(unit, spans[half:])


def _neighbours(spans: Sequence[Span]) -> Iterator[list[Span]]:
    """Sorted spans, in blocks that each fit one request."""
    block = [spans[0]]
    for span in spans[1:]:
        near = span.table == block[0].table and span.first <= max(each.end for each in block) + GAP
        if not near or span.end - block[0].first > modbus.MOST_READ:
            yield block
            block = []
        block.append(span)
    yield block
