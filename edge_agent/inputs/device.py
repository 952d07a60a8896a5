"""The base of polled inputs that keep a connection to a machine, which may be down."""

import logging
import threading
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from edge_agent.features.sensor import Sensor
from hb_runtime.config_file import SettingError
from hb_runtime.devices import DeviceDown, back_off
from hb_runtime.environment import Environment

from .base import NoValue, OptionsT
from .polled import PolledInput, PolledOptions

log = logging.getLogger(__name__)

CLOSE_WAIT = 0.1  # seconds for a read to end when the program does


class Unavailable(NoValue):
    """Says why a device that answers has no value for a sensor. The value that the sensor had ends."""


def merged(shared: OptionsT, options: OptionsT, *keys: str) -> OptionsT:
    """`shared`, with those of a connection's `keys` that `options` gives. Raises ValueError where they disagree."""
    given = {key: value for key in keys if (value := getattr(options, key)) is not None}
    for key, value in given.items():
        if getattr(shared, key) not in (None, value):
            raise SettingError(key, "differs from that of another sensor on this connection; give it on only one")
    return replace(shared, **given)


def mark_missing(sensors: Sequence[Sensor], problem: str, now: float) -> None:
    """End the sensors' values at once, and log it unless that is known."""
    if news := [sensor.name for sensor in sensors if sensor.problem != problem]:
        log.warning("sensor %s: %s", ", ".join(dict.fromkeys(news)), problem)
    for sensor in sensors:
        if sensor.settings.keep or sensor.settings.when_silent is not None:  # a report would break the silence
            sensor.problem = problem
        else:
            sensor.report(None, now, problem=problem)


class DeviceOptions(PolledOptions, kw_only=True, frozen=True):
    """Holds the keys of the kinds that ask a machine for its values."""

    @property
    def responder(self) -> Hashable:
        """Which of the devices on the connection it asks. Each can be down by itself."""
        return None

    def check(self, folder: Path) -> None:
        if self.key is not None:
            raise SettingError("key", "needs messages that hold a part's id beside its measurement; leave it out")
        super().check(folder)


DeviceT = TypeVar("DeviceT", bound=DeviceOptions)


class DeviceInput(PolledInput[DeviceT]):
    """Polls the devices on one connection. One that is down has missing values, and is asked ever more rarely."""

    def __init__(self, options: DeviceT, folder: Path, env: Environment) -> None:
        super().__init__(options, folder, env)
        self._down: dict[Hashable, tuple[int, float]] = {}  # the failures in a row, and when to try again
        self._in_use = threading.Lock()

    def read(self, wanted: Sequence[DeviceT]) -> Sequence[object]:
        """The value of each, or an Unavailable in its place. All have one responder. Raises DeviceDown."""
        raise NotImplementedError

    def close(self) -> None:
        """End the connection. No read is going on, and none follows. It may be called twice."""
        raise NotImplementedError

    def start(self) -> None:
        self._env.cleanup.callback(self._finish)
        super().start()

    def _refresh(self, due: Mapping[Sensor, DeviceT]) -> None:
        for responder in dict.fromkeys(options.responder for options in due.values()):
            failures, retry_at = self._down.get(responder, (0, self._env.now()))
            asked = {sensor: options for sensor, options in due.items() if options.responder == responder}
            with self._in_use:
                if retry_at <= self._env.now() and not self._stopped.is_set():
                    self._ask(responder, asked, failures)
        if self._stopped.is_set():  # the program may have given up waiting for this read
            self._finish()

    def _ask(self, responder: Hashable, asked: Mapping[Sensor, DeviceT], failures: int) -> None:
        try:
            values = self.read(list(asked.values()))
        except DeviceDown as down:
            now, sensors = self._env.now(), [each for each, its in self._sensors.items() if its.responder == responder]
            self._down[responder] = failures + 1, now + back_off(failures + 1)
            for sensor in sensors if failures else ():  # one line is enough, also if the cause changes
                sensor.problem = str(down)
            mark_missing(sensors, str(down), now)
        except Exception as error:
            self._fail(list(asked), error)
        else:
            self._down.pop(responder, None)
            for (sensor, options), value in zip(asked.items(), values, strict=True):
                if isinstance(value, Unavailable):
                    mark_missing([sensor], str(value), self._env.now())
                else:
                    self._feed(sensor, options, value)

    def _finish(self) -> None:
        self._stopped.set()
        if self._in_use.acquire(timeout=CLOSE_WAIT):
            self.close()
            self._in_use.release()
