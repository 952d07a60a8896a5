"""The local hour and weekday."""

from datetime import datetime
from typing import Literal

from edge_agent.features.base import FeatureSettings
from edge_agent.features.sensor import Sensor

from .base import Input, Options


class ClockOptions(Options, kw_only=True, frozen=True):
    """Holds the keys of a `clock` sensor."""

    clock: Literal["hour", "weekday"]

    @property
    def features(self) -> FeatureSettings:
        last, period = (24.0, 24.0) if self.clock == "hour" else (6.0, 7.0)
        return FeatureSettings(self.range or (0.0, last), period=period)

    def value_at(self, wall: float) -> float:
        local = datetime.fromtimestamp(wall)
        return local.hour + local.minute / 60 if self.clock == "hour" else float(local.weekday())


class ClockInput(Input[ClockOptions]):
    """Gives the local time whenever a round asks for it."""

    def add(self, sensor: Sensor, options: ClockOptions) -> None:
        sensor.compute = lambda: options.value_at(self._env.wall())
