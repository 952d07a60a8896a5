"""The lines that a scale, a gauge or a microcontroller prints on a serial port."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from edge_agent.features.base import FeatureSettings
from edge_agent.features.sensor import Sensor
from hb_runtime.config_file import SettingError
from hb_runtime.devices import DeviceDown, back_off
from hb_runtime.devices.serial_port import Baud, check_framing, open_port
from hb_runtime.errors import require
from protocol import limits
from protocol.documents import Payload

from .background import BackgroundInput
from .base import MeasuredOptions
from .selection import NoValue

MAX_AGE = 120.0  # seconds, unless the config says; a cable that is pulled shows only as silence
QUIET = 0.2  # seconds without a byte, after which the next one begins a line
REST = 0.002  # seconds between reads, in which bytes gather

_LINE_END = re.compile(rb"[\r\n\x02\x03]")  # many scales put STX and ETX around a weight


class SerialOptions(MeasuredOptions, kw_only=True, frozen=True):
    """Holds the keys of a `serial` sensor."""

    SOURCE = ("serial",)
    serial: str
    baud: Baud | None = None
    framing: str | None = None

    @property
    def features(self) -> FeatureSettings:
        return replace(super().features, max_age=self.max_age or (None if self.key else MAX_AGE))

    def check(self, folder: Path) -> None:
        super().check(folder)
        check_framing(self.framing)
        if not self.serial or not self.serial.isprintable():
            raise SettingError("serial", 'expected the path of a port, such as "/dev/ttyUSB0"')


class Lines:
    """Cuts a stream of bytes into whole lines. It drops one whose start it has missed, as 123.5 might read 3.5."""

    def __init__(self) -> None:
        self._begun, self._whole = b"", False

    def take(self, data: bytes) -> list[bytes]:
        """No data means that the port has been quiet."""
        if not data and not self._begun:
            self._whole = True
        *lines, self._begun = _LINE_END.split(self._begun + data)
        if lines and not self._whole:
            lines, self._whole = lines[1:], True
        if len(self._begun) > limits.MESSAGE_BYTES:
            self._begun, self._whole = b"?", False
        return [line for line in lines if line.strip()]


class SerialInput(BackgroundInput[SerialOptions]):
    """Listens to one port, and gives each line to all the sensors on it."""

    SHARED = ("baud", "framing")
    CLOSE_WAIT = 10 * QUIET  # so that the port is free for whoever opens it next

    def __post_init__(self) -> None:
        super().__post_init__()
        require("serial:", "serial")
        self._fed: set[Sensor] = set()
        self._port: Any = None
        self._lines, self._failures = Lines(), 0

    def add(self, sensor: Sensor, options: SerialOptions) -> None:
        super().add(sensor, options)
        waiting = f"no whole line has come from {options.serial}; check baud and framing"
        sensor.explain = lambda now: "" if sensor in self._fed else waiting

    def step(self) -> float:
        try:
            data = self._read()
        except DeviceDown as down:
            self._failures += 1
            for sensor in self._sensors:
                sensor.listen(False, self._env.now())
            self._mark_missing(list(self._sensors), str(down), again=self._failures > 1)
            return back_off(self._failures)
        self._failures = 0
        for line in self._lines.take(data):
            self._deliver(Payload(line))
        return REST

    def close(self) -> None:
        if port := self._port:
            self._port = None
            port.close()

    def _read(self) -> bytes:
        options = self._options
        if self._port is None:
            self._port = open_port(str(self._folder / options.serial), options.baud, options.framing, QUIET)
            self._lines, self._fed = Lines(), set()
            for sensor in self._sensors:
                sensor.listen(True, self._env.now())
                sensor.problem = ""
        try:
            return bytes(self._port.read(self._port.in_waiting or 1))
        except OSError as error:
            self.close()
            raise DeviceDown(f"lost {options.serial}; check that the device is plugged in") from error

    def _deliver(self, line: Payload) -> None:
        for sensor, options in self._sensors.items():
            try:
                options.feed(sensor, line, self._env.now())
                self._fed.add(sensor)
            except (NoValue, ValueError) as error:  # a device prints other lines too
                if sensor not in self._fed:
                    sensor.problem = str(error)
