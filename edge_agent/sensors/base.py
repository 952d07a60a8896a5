"""What every kind of sensor is given and what it must do."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from hb_maths.model import Plain
from hb_runtime.config_file import SettingError
from protocol.durations import Duration
from protocol.payloads import ABSENT, as_value, fields, pick

from .conditions import Condition
from .windows import Stat

Value = float | str
Range = tuple[float, float]

FIELDS_SHOWN = 30  # in a message about a payload that lacks the wanted one


class NoValue(Exception):
    """A read or a message that gave nothing. The text may quote the device, so it stays on this machine."""


class Status(NamedTuple):
    """What a sensor has at one moment."""

    values: Mapping[str, Value]  # by the suffix of the feature's name: "" for the value itself, ".mean", ...
    age: float | None = None  # seconds since it was last heard
    why: str = ""  # it has no value; this goes to the gateway, so it holds nothing that was measured
    detail: str = ""  # the same for the person at this machine
    pending: bool = False
    retained: bool = False  # the value is the broker's copy, and may be older than `age`
    silence_means: Value | None = None  # what it will read if it goes on hearing nothing at all


class Options(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """The keys of every kind."""

    range: Range | None = None

    def open(self, folder: Path) -> "Sensor":
        """Each kind makes its sensor, without starting it. Raises ValueError if the options do not fit together."""
        raise NotImplementedError


class MeasuredOptions(Options, kw_only=True, frozen=True):
    """The keys of every kind whose values come from outside."""

    field: str | None = None
    scale: float = 1.0
    max_age: Duration | None = None
    when_silent: float | str | bool | None = None
    window: Duration | None = None
    stats: tuple[Stat, ...] | None = None
    since: Condition | None = None

    def check(self) -> None:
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


class Sensor(ABC):
    """Times are seconds of `time.monotonic`."""

    wall: Callable[[], float] = time.time

    def __init__(self, options: Options) -> None:
        if options.range and not -math.inf < options.range[0] < options.range[1] < math.inf:
            raise SettingError("range", "expected the lowest value and then the highest, such as [0, 100]")
        self.features: dict[str, Range | None] = {"": options.range}  # by suffix

    @abstractmethod
    def status(self, key: str | None, now: float) -> Status:
        """What it has for a round. It never blocks."""

    def start(self, name: str) -> None:  # noqa: B027
        """Begin any work in the background. The name is for the log."""

    def stop(self) -> None:  # noqa: B027
        """End that work, without waiting for it."""

    def dump(self, now: float, stopping: bool) -> Plain:
        """Its past, or None if it has none to keep. What is bulky is given only when `stopping`."""
        return None

    def load(self, state: Plain, now: float, downtime: float | None) -> None:  # noqa: B027
        """Go on from a dump, before `start`. `downtime` is the seconds since, or None if they cannot be known."""


def contents(document: object) -> str:
    """What a payload does hold, for someone looking for the right field."""
    if names := list(islice(fields(document), FIELDS_SHOWN + 1)):
        listed = ", ".join(name[:80] if name.isprintable() else repr(name[:80]) for name in names[:FIELDS_SHOWN])
        return f"the fields are {listed}{', ...' if len(names) > FIELDS_SHOWN else ''}"
    return f"the whole payload is {document!r:.60}"
