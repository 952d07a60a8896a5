"""Statistics over the last stretch of time, in bounded memory.

A value counts for as long as it stood, since many devices report only on change. The past is kept as pieces, and
neighbours are merged while together they span under 1/GRAIN of the window. So there are at most about 2 * GRAIN of
them at any message rate, and the far edge of the window is blurred by at most one grain.
"""

import math
from collections import deque
from functools import reduce
from typing import Literal, NamedTuple, Self

from hb_maths.model import Plain

Stat = Literal["mean", "deviation", "min", "max", "slope", "count", "changes"]
DEFAULT_STATS: tuple[Stat, ...] = ("mean", "deviation", "min", "max", "slope", "count")

GRAIN = 50  # pieces to a window: 2 % of blur, for under 0.2 ms a round
SLOPE_COVER = 0.1  # share of the window that must have values; two reports a moment apart give a wild slope


class _Piece(NamedTuple):
    """Sums up the value over one stretch of time."""

    start: float
    end: float
    seconds: float  # for which there was a value
    time: float  # the means
    value: float
    time_time: float  # integrals of products of the distances from those means
    time_value: float
    value_value: float
    low: float
    high: float

    @classmethod
    def flat(cls, start: float, end: float, value: float) -> Self:
        seconds = end - start
        return cls(start, end, seconds, start + seconds / 2, value, seconds**3 / 12, 0.0, 0.0, value, value)

    def then(self, later: "_Piece") -> "_Piece":
        seconds = self.seconds + later.seconds
        share = later.seconds / seconds if seconds else 1.0
        weight, dt, dv = self.seconds * share, later.time - self.time, later.value - self.value
        return _Piece(
            self.start,
            later.end,
            seconds,
            self.time + share * dt,
            self.value + share * dv,
            self.time_time + later.time_time + weight * dt * dt,
            self.time_value + later.time_value + weight * dt * dv,
            self.value_value + later.value_value + weight * dv * dv,
            min(self.low, later.low),
            max(self.high, later.high),
        )


class _Tally:
    """Counts how often something happened within the window."""

    def __init__(self, length: float) -> None:
        self._length = length
        self.bursts: deque[tuple[float, int]] = deque(maxlen=GRAIN + 2)

    def add(self, now: float) -> None:
        if self.bursts and now - self.bursts[-1][0] < self._length / GRAIN:
            start, count = self.bursts[-1]
            self.bursts[-1] = (start, count + 1)
        else:
            self.bursts.append((now, 1))

    def total(self, now: float) -> float:
        return float(sum(count for start, count in self.bursts if start > now - self._length))


class Window:
    """Computes statistics of a value over the last `length` seconds. Times must never go back."""

    def __init__(self, length: float) -> None:
        self._length = length
        self._pieces: deque[_Piece] = deque()
        self._value: float | str | None = None
        self._known: float | str | None = None  # the last value that was not missing
        self._from = 0.0
        self._events, self._changes = _Tally(length), _Tally(length)

    def set(self, value: float | str | None, now: float, event: bool) -> None:
        """From `now` on this value stands. `event` is false for one that was not reported just now."""
        if event and value:
            self._events.add(now)
        if value == self._value:
            return
        if value is not None:
            if self._known not in (None, value):
                self._changes.add(now)
            self._known = value
        if isinstance(self._value, float):
            piece = _Piece.flat(self._from, now, self._value)
            if self._pieces and now - self._pieces[-1].start <= self._length / GRAIN:
                piece = self._pieces.pop().then(piece)
            self._pieces.append(piece)
        self._value, self._from = value, now
        self._forget(now - self._length)

    def stats(self, now: float) -> dict[Stat, float]:
        """Those that can be had. A category has only `count` and `changes`."""
        edge = now - self._length
        self._forget(edge)
        found: dict[Stat, float] = {"count": self._events.total(now), "changes": self._changes.total(now)}
        pieces = list(self._pieces)
        if isinstance(self._value, float):
            pieces.append(_Piece.flat(self._from, now, self._value))
        if pieces:
            first = pieces[0]
            if first.start < edge and first.low == first.high:  # a longer piece is always flat
                pieces[0] = _Piece.flat(edge, first.end, first.value)
            whole = reduce(_Piece.then, pieces)
            variance = whole.value_value / whole.seconds if whole.seconds else 0.0
            found |= {"mean": whole.value, "deviation": math.sqrt(variance), "min": whole.low, "max": whole.high}
            if whole.seconds >= SLOPE_COVER * self._length and whole.time_time:
                found["slope"] = whole.time_value / whole.time_time
        return {stat: number for stat, number in found.items() if math.isfinite(number)}

    def is_steady(self, now: float) -> bool:
        """Whether nothing has happened within it, so that its statistics stay as they are."""
        last_event = self._events.bursts[-1][0] if self._events.bursts else -math.inf
        return max(self._from, last_event) <= now - self._length

    def dump(self) -> Plain:
        return [[*self._pieces], [*self._events.bursts], [*self._changes.bursts], self._value, self._known, self._from]

    def load(self, state: Plain) -> None:
        pieces, events, changes, self._value, self._known, self._from = state
        self._pieces.extend(map(_Piece._make, pieces))
        self._events.bursts.extend(events)
        self._changes.bursts.extend(changes)

    def _forget(self, edge: float) -> None:
        while self._pieces and self._pieces[0].end <= edge:
            self._pieces.popleft()
