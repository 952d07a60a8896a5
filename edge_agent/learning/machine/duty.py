"""How long a machine runs and rests, and how often it starts, against the most that it did when it was well.

    distance = ALARM (value / most - 1) / (times - 1)

so the alarm comes at `times` the most. A run or a rest counts until the next one has ended.
"""

from collections.abc import Iterable

from msgspec import Struct

from protocol.votes import ALARM

NAMES = ("run time", "rest time", "starts")


class Duty(Struct):
    """Times a machine's cycles, in seconds."""

    running: bool | None = None
    since: float | None = None  # None until a start or a stop has been seen
    last_run: float = 0.0
    last_rest: float = 0.0
    starts: list[float] = []

    def follow(self, now: float, running: bool, cycles: int = 4) -> list[float]:
        """One value for each of NAMES. The rate of starts is taken over so many `cycles`."""
        lasted = 0.0 if self.since is None else now - self.since
        if self.running is not None and running != self.running:
            if running:
                self.last_rest, self.starts = lasted, [*self.starts[-cycles:], now]
            else:
                self.last_run = lasted
            self.since, lasted = now, 0.0
        self.running = running
        rate = cycles / (self.starts[-1] - self.starts[0]) if len(self.starts) > cycles else 0.0
        return [max(self.last_run, lasted * running), max(self.last_rest, lasted * (not running)), rate]


def most_duty(history: Iterable[tuple[float, bool]], fewest: int = 8, night: float = 4 * 3600) -> list[float]:
    """The most of each value, or 0 for one that cannot be judged.

    None can with under `fewest` starts. A machine that has rested for a `night` may as well rest for a holiday.
    """
    duty, most, starts = Duty(), [0.0] * len(NAMES), set()
    for now, running in history:
        most = [max(pair) for pair in zip(most, duty.follow(now, running), strict=True)]
        starts.update(duty.starts)
    run, rest, rate = most
    return [run, rest * (rest < night), rate] if len(starts) >= fewest else [0.0] * len(NAMES)


def duty_distances(values: Iterable[float], most: Iterable[float], times: float = 2.5) -> list[float]:
    pairs = zip(values, most, strict=True)
    return [max(0.0, ALARM * (value / limit - 1) / (times - 1)) if limit else 0.0 for value, limit in pairs]
