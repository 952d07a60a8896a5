"""Which features a sensor has, and their values at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hb_runtime.readings.quantities import Mark
from hb_runtime.readings.values import Value as Value

from .conditions import Condition
from .windows import Stat

Range = tuple[float, float]


@dataclass(frozen=True)
class FeatureSettings:
    """Says how one sensor's values become features, whatever its kind."""

    range: Range | None = None
    max_age: float | None = None
    when_silent: Value | None = None
    window: float | None = None
    stats: tuple[Stat, ...] = ()
    since: Condition | None = None
    keep: int | None = None  # measurements, for a sensor that keeps them by a part's key and not through time
    missing: tuple[Value | bool, ...] = ()  # what the device says when it has no value
    period: float = 0.0  # of a clock
    health: bool = True  # whether it is watched, and its value ends when it is found dead
    vouched_for: bool = False  # its source says when it is unavailable, so silence means no change
    decimal: Mark | None = None

    @property
    def ranges(self) -> dict[str, Range | None]:
        """The features and their declared ranges, by the suffix of their names: "" for the value, ".mean", ..."""
        stats = {f".{stat}": self.range if stat in ("mean", "min", "max") else None for stat in self.stats}
        return {"": self.range} | stats | ({".since": None} if self.since else {})


class Status(NamedTuple):
    """Holds a sensor's features at one moment, or the reason why it has none."""

    values: Mapping[str, Value]  # by suffix
    age: float | None = None  # seconds since it was last heard
    why: str = ""  # this goes to the gateway, so it holds nothing that was measured
    pending: bool = False  # a measurement under the round's key has yet to arrive
    retained: bool = False  # the value is the broker's copy, and may be older than `age`
