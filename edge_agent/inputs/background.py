"""The base of inputs whose reads may block."""

import logging
import threading
from collections.abc import Sequence
from typing import ClassVar, TypeVar

from msgspec.structs import replace

from edge_agent.features.sensor import Sensor
from hb_runtime.config_file import SettingError

from .base import Input, MeasuredOptions

log = logging.getLogger(__name__)

MeasuredT = TypeVar("MeasuredT", bound=MeasuredOptions)


class BackgroundInput(Input[MeasuredT]):
    """Reads its source away from the loop, so that it delays no vote."""

    SHARED: ClassVar[tuple[str, ...]] = ()  # keys of its connection, which any one of its sensors may give
    CLOSE_WAIT: ClassVar[float] = 0.0  # seconds for a read to end when the program does

    def __post_init__(self) -> None:
        self._sensors: dict[Sensor, MeasuredT] = {}
        self._stopped, self._in_use = threading.Event(), threading.Lock()

    def step(self) -> float:
        """Read once. Returns the seconds until the next read."""
        raise NotImplementedError

    def close(self) -> None:
        """End its connection, if it keeps one. No read is going on, and none follows. It may be called twice."""

    def add(self, sensor: Sensor, options: MeasuredT) -> None:
        self._sensors[sensor] = options
        given = {key: value for key in self.SHARED if (value := getattr(options, key)) is not None}
        for key, value in given.items():
            if getattr(self._options, key) not in (None, value):
                raise SettingError(key, "differs from that of another sensor on this connection; give it on only one")
        self._options = replace(self._options, **given)

    def start(self) -> None:
        self._env.cleanup.callback(self._finish)
        self._env.repeat(self._step_unless_stopped, self._stopped)

    def stop(self, now: float) -> None:
        self._stopped.set()

    def _step_unless_stopped(self) -> float:
        with self._in_use:
            rest = 0.0 if self._stopped.is_set() else self.step()
        if self._stopped.is_set():  # the program may have given up waiting for this read
            self._finish()
        return rest

    def _finish(self) -> None:
        self._stopped.set()
        if self._in_use.acquire(timeout=self.CLOSE_WAIT):
            self.close()
            self._in_use.release()

    def _mark_missing(self, sensors: Sequence[Sensor], problem: str, *, again: bool = False) -> None:
        """End the sensors' values at once. One line in the log is enough, also if the cause changes."""
        if not again and (news := [sensor.name for sensor in sensors if sensor.problem != problem]):
            log.warning("sensor %s: %s", ", ".join(dict.fromkeys(news)), problem)
        for sensor in sensors:
            if sensor.settings.keep or sensor.settings.when_silent is not None:  # a report would break the silence
                sensor.problem = problem
            else:
                sensor.report(None, self._env.now(), problem=problem)
