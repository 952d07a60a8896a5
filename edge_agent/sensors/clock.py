"""The local hour and weekday."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from .base import Options, Sensor, Status


class ClockOptions(Options, kw_only=True, frozen=True):
    clock: Literal["hour", "weekday"]

    def open(self, folder: Path) -> Sensor:
        return Clock(self)


class Clock(Sensor):
    def __init__(self, options: ClockOptions) -> None:
        super().__init__(options)
        self._is_hour = options.clock == "hour"
        self.features = {"": options.range or (0.0, 24.0 if self._is_hour else 6.0)}

    def status(self, key: str | None, now: float) -> Status:
        local = datetime.fromtimestamp(self.wall())
        return Status({"": local.hour + local.minute / 60 if self._is_hour else float(local.weekday())}, 0.0)
