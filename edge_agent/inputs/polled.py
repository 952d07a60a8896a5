"""The base of inputs that must ask for their values."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from edge_agent.features.base import FeatureSettings
from edge_agent.features.sensor import Sensor
from hb_runtime.config_file import SettingError
from protocol.documents import Payload
from protocol.durations import Duration

from .background import BackgroundInput
from .base import MeasuredOptions
from .selection import NoValue

log = logging.getLogger(__name__)

# Without `max_age`, a value outlives two failed reads, which are routine, and lasts at least LEAST_AGE seconds.
READS_PER_AGE = 3
LEAST_AGE = 30.0


class PolledOptions(MeasuredOptions, kw_only=True, frozen=True):
    """Holds the keys of every kind that is polled."""

    every: Duration | None = None

    @property
    def usual_interval(self) -> float:
        """Seconds between reads, unless the config says."""
        return 1.0

    @property
    def interval(self) -> float:
        return self.every or min(self.usual_interval, (self.max_age or LEAST_AGE) / READS_PER_AGE)

    @property
    def features(self) -> FeatureSettings:
        usual_age = None if self.key else max(LEAST_AGE, READS_PER_AGE * self.interval)
        return replace(super().features, max_age=self.max_age or usual_age)

    def check(self, folder: Path) -> None:
        super().check(folder)
        if self.every and self.max_age and self.max_age <= self.every:
            raise SettingError("max_age", 'would end a value before the next read; make it longer than "every"')


class TextOptions(PolledOptions, kw_only=True, frozen=True):
    """Holds the keys of the kinds that read text, and picks a sensor's value from that text."""

    def _value_in(self, document: object) -> object:
        if isinstance(document, Payload) and self.when_absent is None and not document.data.strip(b"\0 \t\r\n"):
            raise NoValue("there was nothing to read")
        raw = super()._value_in(document)
        if isinstance(raw, str) and "\n" in raw and self.field is None:
            raise NoValue(f"there are several lines, so pick the value with pattern: {raw!r:.80}")
        return raw


PolledT = TypeVar("PolledT", bound=PolledOptions)


class PolledInput(BackgroundInput[PolledT]):
    """Reads its source once for all the sensors that are due."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._due: dict[Sensor, float] = {}
        self._reading_since: float | None = None

    def read(self) -> object:
        """A document in which each sensor finds its value. It may block, and raise anything."""
        raise NotImplementedError

    def add(self, sensor: Sensor, options: PolledT) -> None:
        super().add(sensor, options)
        self._due[sensor], sensor.explain = -math.inf, self._explain

    def start(self) -> None:
        for sensor in self._sensors:
            sensor.listen(True, self._env.now())
        super().start()

    def step(self) -> float:
        began = self._reading_since = self._env.now()
        # Sensors that are nearly due come along, so that intervals such as 1 s and 5 s share their reads.
        horizon = max(began, min(self._due.values())) + min(each.interval for each in self._sensors.values()) / 2
        due = {sensor: options for sensor, options in self._sensors.items() if self._due[sensor] <= horizon}
        self._refresh(due)
        now, self._reading_since = self._env.now(), None
        for sensor, options in due.items():  # a read slower than the interval is still followed by a rest
            self._due[sensor] = max(began + options.interval, now + options.interval / 10)
        return max(0.0, min(self._due.values()) - now)

    def _refresh(self, due: Mapping[Sensor, PolledT]) -> None:
        try:
            document = self.read()
        except BaseException as error:  # users' code may even call sys.exit
            self._fail(list(due), error)
        else:
            for sensor, options in due.items():
                self._feed(sensor, options, document)

    def _feed(self, sensor: Sensor, options: PolledT, document: object) -> None:
        try:
            if options.key is None or document is not None:  # or else no part has been measured
                options.feed(sensor, document, self._env.now())
        except BaseException as error:
            self._fail([sensor], error)

    def _fail(self, sensors: Sequence[Sensor], error: BaseException) -> None:
        problem = str(error) if isinstance(error, NoValue) else f"{type(error).__name__}: {error}"
        problem = "".join(filter(str.isprintable, " ".join(problem.split())))
        newly_failed = [sensor.name for sensor in sensors if not sensor.problem]
        for sensor in sensors:
            sensor.problem = problem
        if newly_failed and not self._stopped.is_set():
            log.warning("sensor %s: %s", ", ".join(newly_failed), problem)

    def _explain(self, now: float) -> str:
        since = self._reading_since
        return "" if since is None else f"a read has not returned after {max(0, now - since):.0f} s"
