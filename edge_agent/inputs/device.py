"""The base of polled inputs that keep a connection to a machine, which may be down."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from edge_agent.features.sensor import Sensor
from hb_runtime.devices import DeviceDown, back_off

from .polled import PolledInput, PolledOptions
from .selection import NoValue


class Unavailable(NoValue):
    """Says why a device that answers has no value for a sensor. The value that the sensor had ends."""


class DeviceOptions(PolledOptions, kw_only=True, frozen=True):
    """Holds the keys of the kinds that ask a machine for its values."""

    @property
    def responder(self) -> Hashable:
        """Which of the devices on the connection it asks. Each can be down by itself."""
        return None

    def check(self, folder: Path) -> None:
        self.refuse("key", why="needs messages that hold a part's id beside its measurement; leave it out")
        super().check(folder)


DeviceT = TypeVar("DeviceT", bound=DeviceOptions)


class DeviceInput(PolledInput[DeviceT]):
    """Polls the devices on one connection. One that is down has missing values, and is asked ever more rarely."""

    CLOSE_WAIT = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._down: dict[Hashable, tuple[int, float]] = {}  # the failures in a row, and when to try again

    def read_each(self, wanted: Sequence[DeviceT]) -> Sequence[object]:
        """The value of each, or an Unavailable in its place. All have one responder. Raises DeviceDown."""
        raise NotImplementedError

    def _refresh(self, due: Mapping[Sensor, DeviceT]) -> None:
        for responder in dict.fromkeys(options.responder for options in due.values()):
            failures, retry_at = self._down.get(responder, (0, self._env.now()))
            asked = {sensor: options for sensor, options in due.items() if options.responder == responder}
            if retry_at <= self._env.now() and not self._stopped.is_set():
                self._ask(responder, asked, failures)

    def _ask(self, responder: Hashable, asked: Mapping[Sensor, DeviceT], failures: int) -> None:
        try:
            values = self.read_each(list(asked.values()))
        except DeviceDown as down:
            self._down[responder] = failures + 1, self._env.now() + back_off(failures + 1)
            sensors = [sensor for sensor, options in self._sensors.items() if options.responder == responder]
            self._mark_missing(sensors, str(down), again=failures > 0)
        except Exception as error:
            self._fail(list(asked), error)
        else:
            self._down.pop(responder, None)
            for (sensor, options), value in zip(asked.items(), values, strict=True):
                if isinstance(value, Unavailable):
                    self._mark_missing([sensor], str(value))
                else:
                    self._feed(sensor, options, value)
