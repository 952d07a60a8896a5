"""What every kind of input is given, and what it must do."""

import math
from collections.abc import Hashable, Mapping
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import Struct

from edge_agent.features.base import FeatureSettings, Range, Value
from edge_agent.features.conditions import Condition
from edge_agent.features.sensor import Sensor
from edge_agent.features.windows import DEFAULT_STATS, Stat
from hb_runtime.config_file import SettingError
from hb_runtime.environment import Environment
from hb_runtime.loop import IdleNode
from protocol.durations import Duration
from protocol.payloads import ABSENT, as_value, fields, pick

FIELDS_SHOWN = 30  # in a message about a payload that lacks the wanted one


class NoValue(Exception):
    """Says why a read or a message gave nothing. The text may quote the device, so it stays on this machine."""


class Options(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """Holds the config keys that every kind of sensor takes."""

    range: Range | None = None

    @property
    def source(self) -> Hashable:
        """The connection or call behind the sensor. Sensors of one kind that have the same share an input."""
        return None

    @property
    def features(self) -> FeatureSettings:
        return FeatureSettings(self.range)

    def check(self, folder: Path) -> None:
        """Raises ValueError if the keys do not fit together. It opens nothing and runs none of the user's code."""
        if self.range and not -math.inf < self.range[0] < self.range[1] < math.inf:
            raise SettingError("range", "expected the lowest value and then the highest, such as [0, 100]")


class MeasuredOptions(Options, kw_only=True, frozen=True):
    """Holds the keys of every kind whose values come from outside, and picks a sensor's value from a document."""

    field: str | None = None
    scale: float = 1.0
    max_age: Duration | None = None
    when_silent: float | str | bool | None = None
    window: Duration | None = None
    stats: tuple[Stat, ...] | None = None
    since: Condition | None = None

    @property
    def features(self) -> FeatureSettings:
        stats = (DEFAULT_STATS if self.stats is None else self.stats) if self.window else ()
        return FeatureSettings(self.range, self.max_age, as_value(self.when_silent), self.window, stats, self.since)

    def check(self, folder: Path) -> None:
        super().check(folder)
        if not math.isfinite(self.scale) or self.scale == 0:
            raise SettingError("scale", "expected a number other than 0, such as 0.001")
        if self.field == "":
            raise SettingError("field", "is empty; name a field, or leave the key out for a plain value")
        if self.stats is not None and self.window is None:
            raise SettingError("stats", 'needs a window; add one, such as window = "5m"')
        if self.when_silent is not None and self.max_age is None:
            raise SettingError("when_silent", 'needs to know how long a silence is; add max_age, such as "30s"')
        if self.when_silent is not None and as_value(self.when_silent) is None:
            raise SettingError("when_silent", "means missing, which a silent sensor is anyway; leave the key out")

    def value_in(self, document: object) -> Value | None:
        """The scaled value, or None where the device says that it has none. Raises NoValue where it says nothing."""
        raw = pick(document, self.field)
        if raw is ABSENT:
            if isinstance(document, str) and as_value(document) is None:  # "unavailable" in place of the JSON
                return None
            raise NoValue(f'there is no field "{self.field}"; {contents(document)}')
        if isinstance(raw, Mapping | list | tuple):
            raise NoValue(f"this is more than one value, so name one with field; {contents(document)}")
        value = as_value(raw)
        return as_value(value * self.scale) if isinstance(value, float) else value


OptionsT = TypeVar("OptionsT", bound=Options)


class Input(IdleNode, Generic[OptionsT]):
    """Reports timed values from one source to the sensors that share it. It takes all time from `env`.

    It is a node of the program's loop, so it can have `routes`. Its `stop` must not wait, and may be called twice.
    """

    OPTIONS: type[OptionsT]

    def __init__(self, options: OptionsT, folder: Path, env: Environment) -> None:
        """`options` are those of its first sensor, and paths are relative to `folder`. Raises ValueError."""
        self._options, self._folder, self._env = options, folder, env

    def add(self, sensor: Sensor, options: OptionsT) -> None:
        """Called for each of its sensors, before `start`."""
        raise NotImplementedError

    def start(self) -> None:
        """Connect, or begin to poll."""


def contents(document: object) -> str:
    """What a payload does hold, for someone looking for the right field."""
    if names := list(islice(fields(document), FIELDS_SHOWN + 1)):
        listed = ", ".join(name[:80] if name.isprintable() else repr(name[:80]) for name in names[:FIELDS_SHOWN])
        return f"the fields are {listed}{', ...' if len(names) > FIELDS_SHOWN else ''}"
    return f"the whole payload is {document!r:.60}"
