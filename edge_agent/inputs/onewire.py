"""1-wire thermometers such as the DS18B20, with their checksum and their false readings."""

import re
from pathlib import Path

from hb_runtime.config_file import SettingError

from . import paths
from .polled import PolledInput, PolledOptions
from .selection import NoValue

DEVICES = Path("/sys/bus/w1/devices")

# In thousandths of a degree Celsius.
POWER_ON = 85_000  # what the chip holds before its first measurement
NEAR = 3_000  # 85 °C is believed when the reading before it was this close
LOWEST, HIGHEST = -55_000, 125_000  # the chip's range; on low power it gives about 127,940

_THERMOCOUPLE = "3b-"  # the one family with a wider range and no such power-on value
_FOLDER = re.compile(r"(10|22|28|3b|42)[-*].*")


def is_thermometer(path: Path) -> bool:
    return path.name == "w1_slave" or (path.name == "temperature" and bool(_FOLDER.fullmatch(path.parent.name)))


class Thermometer:
    """Reads one probe, and refuses the false values that such probes give."""

    EVERY = 10.0  # seconds; a measurement holds the bus for 750 ms and warms the chip

    def __init__(self) -> None:
        self._last: int | None = None

    def thousandths(self, path: Path) -> int:
        text = paths.read(path).decode(errors="replace").strip()
        check = text.partition("\n")[0]
        if path.name == "w1_slave" and text and not check.rstrip().endswith("YES"):
            raise NoValue(f"{path}: the checksum failed; check the wiring")
        if check.startswith("00 " * 9):  # zeros pass the checksum
            raise NoValue(f"{path}: the probe sent only zeros; check the pull-up resistor")
        if not (found := re.search(r"(?:^|t=)(-?\d{1,9})$", text)):
            raise NoValue(f"{path}: the probe gave no temperature")
        value = int(found[1])
        if not path.parent.name.startswith(_THERMOCOUPLE):
            if value == POWER_ON and (self._last is None or abs(self._last - value) > NEAR):
                raise NoValue(f"{path}: 85 °C is the probe's value at power-on; check its supply if this lasts")
            if not LOWEST <= value <= HIGHEST:
                raise NoValue(f"{path}: {value / 1000:g} °C is outside the probe's range; check its supply")
        self._last = value
        return value


class OneWireOptions(PolledOptions, kw_only=True, frozen=True):
    """Holds the keys of a `onewire` sensor."""

    SOURCE = ("onewire",)
    onewire: str

    @property
    def usual_interval(self) -> float:
        return Thermometer.EVERY

    def check(self, folder: Path) -> None:
        super().check(folder)
        if not self.onewire or not self.onewire.isprintable():
            raise SettingError("onewire", 'expected the id of a probe, such as "28-0316a2799aff" or "28-*"')


class OneWireInput(PolledInput[OneWireOptions]):
    """Reads a 1-wire thermometer, in degrees Celsius."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._thermometer = Thermometer()

    def read(self) -> object:
        return self._thermometer.thousandths(paths.find(f"{self._options.onewire}/w1_slave", DEVICES)) / 1000
