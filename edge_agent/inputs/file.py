"""A value in a file: sysfs, hwmon, IIO, 1-wire, or one that another program writes."""

import re
from pathlib import Path

from hb_runtime.config_file import SettingError
from hb_runtime.readings.payloads import as_value

from . import paths
from .onewire import Thermometer, is_thermometer
from .polled import PolledInput, TextOptions
from .selection import NoValue

_IIO_RAW = re.compile(r"(in_([a-z]+).*)_raw")


class FileOptions(TextOptions, kw_only=True, frozen=True):
    """Holds the keys of a `file` sensor."""

    SOURCE = ("file", "device")
    file: str
    device: str | None = None

    @property
    def usual_interval(self) -> float:
        return Thermometer.EVERY if is_thermometer(Path(self.file)) else super().usual_interval

    def check(self, folder: Path) -> None:
        super().check(folder)
        if not self.file or not self.file.isprintable():
            raise SettingError("file", f"{self.file!r} is not a path; put one with backslashes in single quotes")


class FileInput(PolledInput[FileOptions]):
    """Reads one file, and knows the formats of 1-wire and IIO."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._thermometer = Thermometer()

    def read(self) -> object:
        path = paths.find(self._options.file, self._folder, self._options.device)
        if is_thermometer(path):
            return self._thermometer.thousandths(path)
        if channel := _IIO_RAW.fullmatch(path.name):
            offset, scale = _attribute(path, channel, "offset", 0.0), _attribute(path, channel, "scale", 1.0)
            return (_number(path) + offset) * scale
        return paths.read(path)


def _attribute(raw: Path, channel: re.Match[str], name: str, default: float) -> float:
    """An IIO channel has its own scale and offset, or shares those of its type."""
    own, kind = channel[1], channel[2]
    differential = [f"in_{kind}-{kind}"] if "-" in own else []
    for stem in (own, *differential, f"in_{kind}"):
        if (path := raw.with_name(f"{stem}_{name}")).exists():
            return _number(path)
    return default


def _number(path: Path) -> float:
    value = as_value(paths.read(path).decode(errors="replace"))
    if not isinstance(value, float):
        raise NoValue(f"{path} holds no number")
    return value
