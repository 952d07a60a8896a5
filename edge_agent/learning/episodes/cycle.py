"""An appliance rests, runs, and only then has finished. What is hard is to tell a pause from the end.

Past pauses decide, each weighted by w, which is how like this one it was: as far into its cycle, and after a like burst
of work. Hindsight says which of them were ends. After t seconds of rest, the cycle has finished when

    sum of w S(t / length) over those that resumed  <  ODDS * sum of w over those that ended,    S(r) = 1 / (1 + r^4)

With no past, that is after `FIRST_WAIT`.
"""

import math
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, field

from .programmes import Programmes
from .tracks import HOUR, MINUTE, weight_of

Phase = Literal["resting", "running", "finished"]

FIRST_WAIT = 3 * MINUTE
SHORTEST_PAUSE, LONGEST_PAUSE = 40.0, HOUR
SHORTEST_RUN = 5 * MINUTE  # of work; less is a door lock or a pump
SUSTAINED = 0.55  # the share of the last five minutes spent working, which a tumble or a drain does not reach
ODDS = 0.3
UNLIKE = 0.03  # the weight of an end that no past one is like
WIDTHS = 0.3, 0.3, 0.9, 0.5, 1.0  # of the kernel, for the logarithms in a pause's context
PAUSES = 200  # that are remembered


class Pause(Struct, array_like=True):
    """A rest that began during a cycle."""

    began: float
    context: list[float]  # time and energy so far, the last burst's length and power, and the pause before it
    length: float = 0.0
    outcome: Literal["open", "resumed", "tail", "ended"] = "open"  # after a tail come only short bursts

    def likeness(self, other: "Pause") -> float:
        """Student's kernel, whose heavy tails forgive one odd measure."""
        apart = zip(self.context, other.context, WIDTHS, strict=True)
        return math.prod((1 + ((a - b) / width) ** 2 / 4) ** -2 for a, b, width in apart)


class Cycle(Struct):
    """Follows one appliance through its cycles."""

    phase: Phase = "resting"
    now: float = 0.0
    power: float = 0.0  # 0 at rest
    started: float | None = None  # the cycle that hindsight has yet to close
    worked: float = 0.0
    energy: float = 0.0
    duty: float = 0.0
    sustained: float = 0.0  # when the work last was
    burst: float = 0.0  # when the last one began
    burst_power: float = 0.0
    rested: float = 0.0  # seconds before that burst
    pause: Pause | None = None
    pauses: list[Pause] = []
    programmes: Programmes = field(default_factory=Programmes)

    @property
    def rest(self) -> float:
        return self.now - self.pause.began if self.pause else 0.0

    def follow(self, now: float, power: float) -> None:
        """`power` holds from `now` on, and is 0 while it does not work."""
        seconds, self.now = now - self.now, now
        self.duty += weight_of(seconds, 5 * MINUTE) * (bool(self.power) - self.duty)
        if self.power:
            self.worked, self.energy = self.worked + seconds, self.energy + seconds * self.power
            self.burst_power += max(weight_of(seconds, 2 * MINUTE), seconds / (now - self.burst + 1e-9)) * (
                self.power - self.burst_power
            )
            if self.duty > SUSTAINED:
                self.phase, self.sustained = "running", now
        elif self.rest > LONGEST_PAUSE:
            self._close()
        if self.started is not None:
            self.programmes.follow(now - self.started, self.energy)
        if power and not self.power:
            self._resume()
        elif self.power and not power and self.started is not None:
            sizes = (
                now - self.started + MINUTE,
                self.energy,
                now - self.burst + 30,
                self.burst_power,
                self.rested + MINUTE,
            )
            self.pause = Pause(now, [math.log(size + 1e-9) for size in sizes])
        self.power = power

    def judge(self, told: Mapping[float, bool]) -> None:
        """End the run if this rest is the end. `told` says of labelled pauses, by their start, whether they were."""
        if self.phase == "running" and self.pause and self.rest >= SHORTEST_PAUSE and self._has_ended(self.pause, told):
            self.phase = "finished" if self.worked >= SHORTEST_RUN else "resting"

    def door_moved(self) -> None:
        if not self.power:
            self._close()
            self.phase = "resting"

    def is_in_doubt(self, told: Mapping[float, bool]) -> bool:
        """Whether short bursts have followed a long rest, and no label says if those belong to the run."""
        is_long = self.pause is not None and self.rested > FIRST_WAIT and self.sustained < self.burst
        return is_long and sum(each.outcome == "tail" and each.began in told for each in self.pauses) < 2

    def _has_ended(self, pause: Pause, told: Mapping[float, bool]) -> bool:
        tails = [told[each.began] for each in self.pauses if each.outcome == "tail" and each.began in told]
        tails_end = 2 * sum(tails) > len(tails)
        ended, resumes = UNLIKE, ODDS * UNLIKE * (1 + 3**4) / (1 + (3 * self.rest / FIRST_WAIT) ** 4)
        for past in self.pauses:
            if past.outcome == "open":
                continue
            if past.outcome == "ended" or told.get(past.began, past.outcome == "tail" and tails_end):
                ended += pause.likeness(past)
            else:
                resumes += pause.likeness(past) / (1 + (self.rest / past.length) ** 4)
        return resumes < ODDS * ended or self.rest > LONGEST_PAUSE

    def _resume(self) -> None:
        if self.started is None:
            self.phase, self.started, self.worked, self.energy, self.rested = "running", self.now, 0.0, 0.0, 0.0
            self.programmes.begin()
            self.burst = self.now
        elif self.pause and self.rest >= SHORTEST_PAUSE:
            self.pause.length = self.rested = self.rest
            self.pauses.append(self.pause)
            self.burst = self.now
        self.pause = None

    def _close(self) -> None:
        """With hindsight: the last rest was the end, and those before it were pauses."""
        if self.started is None or self.pause is None:
            return
        if self.worked >= SHORTEST_RUN:
            self.programmes.end(self.pause.began - self.started)
        self.started, own = None, [each for each in self.pauses if each.outcome == "open"]
        self.pauses = [each for each in self.pauses if each.outcome != "open"]
        if self.worked >= SHORTEST_RUN:
            for pause in own:
                pause.outcome = "tail" if pause.began >= self.sustained else "resumed"
            self.pause.outcome = "ended"
            self.pauses += [*own, self.pause]
        while len(self.pauses) > PAUSES:  # short pauses go first, as they teach least
            self.pauses.remove(min(self.pauses[: PAUSES // 2], key=lambda each: each.length or FIRST_WAIT))
        if self.phase == "running":
            self.phase = "finished" if self.worked >= SHORTEST_RUN else "resting"
