"""What every kind of input is given, and what it must do."""

import json
import logging
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Generic, TypeVar

from msgspec import Meta, Struct

from edge_agent.features.base import FeatureSettings, Range
from edge_agent.features.conditions import Condition
from edge_agent.features.sensor import Sensor
from edge_agent.features.windows import DEFAULT_STATS, Stat
from hb_runtime.config_file import SettingError, inside
from hb_runtime.environment import Environment
from hb_runtime.home_assistant.server import Server
from hb_runtime.loop import IdleNode
from hb_runtime.readings.payloads import ABSENT, as_value, pick, unit_beside, unpacked
from hb_runtime.readings.quantities import Mark
from protocol.documents import Payload, as_key
from protocol.durations import Duration

from .selection import Absent, NoValue, Selection, contents
from .waveform import Measure, Waveform

log = logging.getLogger(__name__)

KEPT = 5000  # keyed measurements: 40 minutes between station and trigger at two parts a second, in about 1 MB

Given = float | str | bool  # a value, as a config gives it
Unit = tuple[str, str]  # as it is given beside a value, and the kind of quantity; either may be empty


class Options(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """Holds the config keys that every kind of sensor takes."""

    SOURCE: ClassVar[tuple[str, ...]] = ()  # the attributes that name its connection or call
    range: Range | None = None

    @property
    def source(self) -> Hashable:
        """The connection or call behind the sensor. Sensors of one kind that have the same share an input."""
        return json.dumps([getattr(self, name) for name in self.SOURCE], sort_keys=True, default=str)

    @property
    def features(self) -> FeatureSettings:
        return FeatureSettings(self.range)

    def check(self, folder: Path) -> None:
        """Raises ValueError if the keys do not fit together. It opens nothing and runs none of the user's code."""
        if self.range and not -math.inf < self.range[0] < self.range[1] < math.inf:
            raise SettingError("range", "expected the lowest value and then the highest, such as [0, 100]")

    def refuse(self, *keys: str, why: str) -> None:
        """Raises SettingError for the first of these keys that is set."""
        for key in keys:
            if getattr(self, key) not in (None, ()):
                raise SettingError(key, why)


class MeasuredOptions(Options, kw_only=True, frozen=True):
    """Holds the keys of every kind whose values come from outside, and picks a sensor's value from a document."""

    field: str | None = None
    query: str | None = None
    pattern: str | None = None
    missing: tuple[Given, ...] | Given = ()
    when_absent: Given | None = None
    unique: str | None = None
    decimal: Mark | None = None
    scale: float = 1.0
    max_age: Duration | None = None
    when_silent: Given | None = None
    window: Duration | None = None
    stats: tuple[Stat, ...] | None = None
    since: Condition | None = None
    key: str | None = None
    keep: Annotated[int, Meta(ge=1, le=10_000_000)] | None = None
    waveform: Waveform | None = None
    health: bool = True

    @property
    def features(self) -> FeatureSettings:
        return FeatureSettings(
            range=self.range,
            max_age=self.max_age,
            when_silent=as_value(self.when_silent),
            window=self.window,
            stats=(DEFAULT_STATS if self.stats is None else self.stats) if self.window else (),
            since=self.since,
            keep=(self.keep or KEPT) if self.key else None,
            missing=self.missing if isinstance(self.missing, tuple) else (self.missing,),
            health=self.health,
            decimal=self.decimal,
        )

    @property
    def picks(self) -> bool:
        """Whether its value is one part of a JSON document."""
        return self.field is not None or self.query is not None

    def check(self, folder: Path) -> None:
        super().check(folder)
        if not math.isfinite(self.scale) or self.scale == 0:
            raise SettingError("scale", "expected a number other than 0, such as 0.001")
        Selection(self.field, self.query, self.pattern).check()
        if self.when_absent is not None and not self.picks and self.pattern is None:
            raise SettingError("when_absent", "needs to know what may be absent; add field, query or pattern")
        if self.unique == "":
            raise SettingError("unique", 'is empty; name the field that tells messages apart, such as "time"')
        if self.stats is not None and self.window is None:
            raise SettingError("stats", 'needs a window; add one, such as window = "5m"')
        if self.when_silent is not None and self.max_age is None:
            raise SettingError("when_silent", 'needs to know how long a silence is; add max_age, such as "30s"')
        if self.when_silent is not None and as_value(self.when_silent) is None:
            raise SettingError("when_silent", "means missing, which a silent sensor is anyway; leave the key out")
        self._check_key()
        if self.waveform:
            with inside("waveform"):
                self.waveform.check()
            why = "is about one value, and a waveform gives several; leave it out"
            self.refuse("range", "since", "missing", "when_absent", "when_silent", why=why)

    def feed(
        self, sensor: Sensor, document: object, now: float, *, retained: bool = False, unit: Unit | None = None
    ) -> None:
        """Report to `sensor` the value that a message or a read holds for it. Raises NoValue or ValueError."""
        document = Payload(document) if isinstance(document, bytes) else document
        key, note = self._key_in(document), ""
        try:
            value = sensor.reader.read(self._value_in(document), *(unit or self._unit_in(document)))
            value, note = as_value(value * self.scale) if isinstance(value, float) else value, sensor.reader.note
        except Absent:
            if self.when_absent is None:
                raise
            value = as_value(self.when_absent)
        if self.unique is not None:
            identity = pick(_document_of(document), self.unique)
            if identity is ABSENT or identity is None:
                note = note or f'there is no field "{self.unique}" for unique, so a repeated message counts again'
            elif sensor.repeats.is_repeat((identity, key, value), now):
                return
        if note and not sensor.problem:
            log.warning("sensor %s: %s", sensor.name, note)
        sensor.report(value, now, key=key, retained=retained, problem=note)

    def _check_key(self) -> None:
        if self.key is None:
            self.refuse("keep", why='counts keyed measurements; add key = "...", or leave it out')
            return
        if not self.key:
            raise SettingError("key", 'is empty; name the field that holds the id, such as "part_id"')
        if not self.picks:
            if self.pattern is None:
                raise SettingError("key", 'needs the field that holds the measurement; add field = "..."')
            with inside("key"):
                Selection(None, None, self.key).check()
        why = "follows a value through time, which a sensor with a key does not; remove one"
        self.refuse("window", "since", "when_silent", why=why)

    def _key_in(self, message: object) -> str:
        """The id of the part that a message is about, or "" for a sensor with no key."""
        if self.key is None:
            return ""
        if self.picks:
            found = pick(message.document if isinstance(message, Payload) else message, self.key)
        else:  # the value is found by a pattern, and so is the id
            found = Selection(None, None, self.key).find(message)
        if (key := as_key(found)) is None:
            raise Absent(f'there is no id in "{self.key}"; {contents(_document_of(message))}')
        return key

    def _value_in(self, document: object) -> object:
        """One value as the device gave it, or None where it says that it has none."""
        raw = Selection(self.field, self.query, self.pattern).find(document)
        if isinstance(self.waveform, Measure):
            return None if raw is None else self.waveform.of(unpacked(raw))
        if isinstance(raw, Mapping | list | tuple):
            held = contents(raw if self.query else _document_of(document))
            raise NoValue(f"this is more than one value, so name one with field; {held}")
        return raw

    def _unit_in(self, document: object) -> Unit:
        if self.field is None or self.query is not None or self.waveform:
            return "", ""
        return unit_beside(_document_of(document), self.field), ""


OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(eq=False, repr=False)
class Input(IdleNode, Generic[OptionsT]):
    """Reports timed values from one source to the sensors that share it. It takes all time from `env`.

    It is a node of the program's loop, so it can have `routes`. Its `stop` must not wait, and may be called twice.
    """

    _options: OptionsT  # those of its first sensor
    _folder: Path  # to which paths are relative
    _env: Environment
    _home_assistant: Server | None

    def __post_init__(self) -> None:
        """Opens nothing. Raises ValueError."""

    def add(self, sensor: Sensor, options: OptionsT) -> None:
        """Called for each of its sensors, before `start`."""
        raise NotImplementedError

    def start(self) -> None:
        """Connect, or begin to poll."""


def log_failure(sensor: Sensor, cause: str, nth: int = 1) -> None:
    """One line for a run of messages that give no value, at the `nth` of them."""
    if sensor.tracker.failures == nth and sensor.settings.health:
        log.warning("sensor %s: %s", sensor.name, cause)


def _document_of(source: object) -> object:
    """The document in a Payload, which is empty if that cannot be read. Anything else is as it is."""
    try:
        return source.document if isinstance(source, Payload) else source
    except ValueError:
        return ""
