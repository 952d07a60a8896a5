"""Measurements of parts."""

import math
import sys
from collections import OrderedDict

from hb_maths.model import Plain
from protocol.documents import as_key

from .base import Status, Value

LONG_AGO = 1e9  # seconds; a measurement of unknown age must not pass for that of a later part with its key


class KeyedHistory:
    """Keeps one sensor's latest measurements, each under the key of its part."""

    def __init__(self, keep: int, max_age: float | None) -> None:
        self._keep, self._max_age = keep, max_age or math.inf
        self._kept: OrderedDict[str, tuple[Value | None, float]] = OrderedDict()

    @property
    def latest_key(self) -> str | None:
        return next(reversed(self._kept), None)

    def report(self, key: str, value: Value | None, now: float, retained: bool) -> None:
        if retained and key in self._kept and self._kept[key][0] == value:  # sent again on reconnecting
            return
        self._kept[sys.intern(key)] = (value, now)
        self._kept.move_to_end(key)
        if len(self._kept) > self._keep:
            self._kept.popitem(last=False)

    def status(self, key: str | None, now: float) -> Status:
        if key is None:
            return Status({}, None, "no key to look up")
        kept = self._kept.get(key) or self._kept.get(as_key(key) or "")
        if kept is None or now - kept[1] >= self._max_age:
            return Status({}, None, "nothing measured under this key", pending=True)
        value, heard = kept
        return Status({}, now - heard, "reported as missing") if value is None else Status({"": value}, now - heard)

    def dump(self, now: float) -> Plain:
        return [(key, value, now - heard) for key, (value, heard) in self._kept.items()]

    def load(self, state: Plain, now: float, downtime: float | None) -> None:
        if downtime is not None or self._max_age == math.inf:
            for key, value, age in state[-self._keep :]:
                self._kept[sys.intern(key)] = (value, now - (LONG_AGO if downtime is None else downtime) - age)
