"""A Modbus connection, by pymodbus, and how numbers lie in its registers."""

import logging
import math
import socket
import struct
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from msgspec import Meta

from ..config_file import SettingError, split_url
from ..errors import require
from . import DeviceDown
from .serial_port import check_framing, open_port

Table = Literal["holding", "input", "coil", "discrete"]
NumberType = Literal["uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64"]
WordOrder = Literal["high-first", "low-first"]
Register = Annotated[int, Meta(ge=0, le=65_536)]
UnitId = Annotated[int, Meta(ge=0, le=255)]

PORT = 502
TIMEOUT = 1.0  # seconds for an answer; a request is tried twice
LATEST = 5  # timeouts for which a late RTU reply is waited for at most
REGISTERS = 65_536  # in a table
MOST_READ = 125  # registers in one request, by the protocol

_FORMATS = dict(zip(get_args(NumberType), (">H", ">h", ">I", ">i", ">Q", ">q", ">f", ">d"), strict=True))
_READS = {
    "holding": "read_holding_registers",
    "input": "read_input_registers",
    "coil": "read_coils",
    "discrete": "read_discrete_inputs",
}
_REFUSALS = {
    1: "it does not offer this function; check the table",
    2: "it has no such register; check the table, and the number: 40001 in a manual is holding register 0",
    3: "it does not accept this request; check the register and the type",
    4: "it reports a failure of its own",
    6: "it is busy",
}
_BEHIND_A_GATEWAY = (10, 11)  # exception codes by which a Modbus gateway says that it cannot reach the unit


class Refused(Exception):
    """Says why a device that is up did not carry out a request."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.lasting = code in (1, 2, 3)  # the same request would be refused again


class Address(NamedTuple):
    """Names a Modbus connection: a host and its port, or a serial port."""

    scheme: str
    place: str
    port: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError."""
        scheme, _, path = text.partition("://")
        if scheme == "rtu" and path and path.isprintable():
            return cls(scheme, path)
        if (url := split_url(text, "tcp", "rtu+tcp")) and not (url.path.strip("/") or url.query):
            return cls(url.scheme, url.hostname or "", url.port or PORT)
        raise SettingError("modbus", 'not an address; write "tcp://plc:502", or "rtu:///dev/ttyUSB0" for a serial port')

    def check_line(self, baud: int | None, framing: str | None) -> None:
        check_framing(framing)
        if self.scheme != "rtu" and (baud or framing):
            raise SettingError("baud" if baud else "framing", 'is for a serial port, as in "rtu:///dev/ttyUSB0"')

    def __str__(self) -> str:
        host = f"[{self.place}]" if ":" in self.place else self.place
        return f"rtu://{self.place}" if self.scheme == "rtu" else f"{self.scheme}://{host}:{self.port}"


def size_of(kind: NumberType) -> int:
    """In registers."""
    return struct.calcsize(_FORMATS[kind]) // 2


def decode(words: Sequence[int], kind: NumberType, order: WordOrder) -> int | float:
    data = struct.pack(f">{len(words)}H", *(words if order == "high-first" else reversed(words)))
    number: int | float = struct.unpack(_FORMATS[kind], data)[0]
    return number


def encode(number: int, kind: NumberType, order: WordOrder) -> list[int]:
    """Raises struct.error if the number does not fit."""
    words = list(struct.unpack(f">{size_of(kind)}H", struct.pack(_FORMATS[kind], number)))
    return words if order == "high-first" else words[::-1]


class Connection:
    """Makes requests to the units at one address, from one thread. It connects when needed, and again after a fault.

    A request raises DeviceDown or Refused.
    """

    def __init__(self, address: Address, baud: int | None, framing: str | None, timeout: float | None) -> None:
        """Opens nothing. Raises ValueError if the library is missing."""
        require("pymodbus.client:", "modbus")
        if address.scheme == "rtu":
            require("serial:", "modbus")
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL + 1)  # it would log each failed attempt
        self.address, self._baud, self._framing, self._timeout = address, baud, framing, timeout or TIMEOUT
        self._client: Any = None
        self._unanswered: dict[int, float] = {}  # by unit, since when a reply may still be on its way

    def read(self, unit: int, table: Table, first: int, count: int) -> list[int]:
        def send(client: Any) -> Any:
            return getattr(client, _READS[table])(first, count=count, device_id=unit)

        reply = self._request(unit, send) if self.address.scheme == "tcp" else self._request_in_step(unit, send)
        in_bits = table in ("coil", "discrete")
        words = [int(bit) for bit in reply.bits[:count]] if in_bits else list(reply.registers)
        if len(words) != count:
            raise Refused(f"{self.address} sent {len(words)} values in place of {count}", 3)
        return words

    def write(self, unit: int, first: int, words: list[int]) -> None:
        self._request(unit, lambda client: client.write_registers(first, words, device_id=unit))

    def close(self) -> None:
        if client := self._client:
            self._client = None
            client.close()

    def _request_in_step(self, unit: int, send: Callable[[Any], Any]) -> Any:
        """An RTU reply does not name its request. So once one is overdue, the next that comes is not believed."""
        for _ in range(2):
            try:
                reply = self._request(unit, send)
                if unit not in self._unanswered:
                    return reply
            except Refused:
                if unit not in self._unanswered:
                    raise
            self._let_replies_pass(time.monotonic() - self._unanswered.pop(unit))
        raise DeviceDown(f"unit {unit} at {self.address} answers too late; set a longer timeout")

    def _let_replies_pass(self, delay: float) -> None:
        """Drop what arrives until the line has been quiet for as long as the unit may take."""
        from pymodbus import ModbusException

        needed, quiet = min(math.ceil(delay / self._timeout), LATEST), 0
        with suppress(ModbusException, OSError):  # which the next request will meet too
            for _ in range(4 * LATEST):  # a faulty line is never quiet
                if (quiet := 0 if self._client.recv(None) else quiet + 1) >= needed:
                    return

    def _request(self, unit: int, send: Callable[[Any], Any]) -> Any:
        from pymodbus import ModbusException

        for _ in range(2):  # a frame may be lost, and many devices close a connection that has been idle
            self._client = self._client or self._connect()
            sent = time.monotonic()
            try:
                reply = send(self._client)
            except (ModbusException, OSError):
                self._unanswered.setdefault(unit, sent)
                self.close()
                continue
            if not reply.isError():
                return reply
            if (code := reply.exception_code) in _BEHIND_A_GATEWAY:
                break
            cause = _REFUSALS.get(code, f"exception code {code}")
            raise Refused(f"unit {unit} at {self.address} refused: {cause}", code)
        what = "unit_id, baud, framing and the wiring" if self.address.scheme == "rtu" else "unit_id and the device"
        raise DeviceDown(f"unit {unit} at {self.address} does not answer; check {what}")

    def _connect(self) -> Any:
        """The socket is opened here, because pymodbus does not say why it could not."""
        from pymodbus import FramerType
        from pymodbus.client import ModbusSerialClient, ModbusTcpClient

        scheme, place, port = self.address
        if scheme == "rtu":
            opened = open_port(place, self._baud, self._framing, self._timeout)
            line = ModbusSerialClient(place, baudrate=opened.baudrate, timeout=self._timeout, retries=0)
            line.socket = opened
            return line
        framer = FramerType.SOCKET if scheme == "tcp" else FramerType.RTU
        client = ModbusTcpClient(place, port=port, framer=framer, timeout=self._timeout, retries=0)
        try:
            client.socket = socket.create_connection((place, port), self._timeout)
        except OSError as error:
            cause = error.strerror or error
            raise DeviceDown(f"cannot reach {self.address}: {cause}; check the address, and that it is on") from error
        return client
