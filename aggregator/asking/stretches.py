"""Which stretch of the last day is worth a question.

Hindsight cuts the day. The state seldom changes without an event, so the start of a silence gets the class that it had
later, when more was known. A long silence is a stretch of its own, and elsewhere a stretch is a run of one class. Its
worth is the mean doubt of the rounds' own decisions in that class, times a small power of its length.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np


class Moment(NamedTuple):
    """One past round."""

    round: int
    wall: float
    probs: Sequence[float]
    event: float  # when a sensor last changed; the same all through a silence
    novelty: float
    explored: bool
    settled: bool  # it was labelled, or asked about


class Stretch(NamedTuple):
    """A stretch that could be asked about."""

    worth: float
    start: float
    end: float
    round: int  # one in its middle
    guess: int


@dataclass(frozen=True)
class StretchFinder:
    """Times are in seconds."""

    shortest: float = 12 * 60
    longest: float = (
        4 * 3600
    )  # but for a silence; a stretch that has lasted this long may be asked about before its end
    silence: float = 30 * 60
    smoothing: int = 9  # rounds
    obvious: float = 0.08  # a mean doubt under which nobody is asked
    novelty: float = 0.3  # the doubt in a round that is like no label
    length_power: float = 0.3

    def best(self, moments: Sequence[Moment]) -> Stretch | None:
        """`moments` are in the order of time, about a minute apart, and end now."""
        return max(self._stretches(moments), default=None) if len(moments) >= self.smoothing else None

    def _stretches(self, moments: Sequence[Moment]) -> Iterator[Stretch]:
        walls, probs = np.array([each.wall for each in moments]), np.array([each.probs for each in moments])
        classes, silences = self._in_hindsight(moments, walls, probs)
        doubts = np.maximum(
            1 - probs[np.arange(len(probs)), classes], [self.novelty * each.novelty for each in moments]
        )
        breaks = (np.diff(walls, prepend=walls[0]) > max(self.shortest, 3 * np.median(np.diff(walls)))).cumsum()
        keys = list(zip(classes.tolist(), silences, breaks.tolist(), [each.settled for each in moments], strict=True))
        for (guess, silence, _, settled), run in groupby(range(len(moments)), keys.__getitem__):
            places = list(run)
            first, last = places[0], places[-1]
            length = walls[last] - walls[first]
            if settled or length < (self.longest if last == len(moments) - 1 else self.shortest):
                continue
            if length > self.longest and silence < 0:  # the most doubtful part of it
                count = int(len(places) * self.longest / length)
                first += int(np.convolve(doubts[first : last + 1], np.ones(count), "valid").argmax())
                last = first + count - 1
            doubt = float(doubts[first : last + 1].mean())
            if doubt > self.obvious and any(each.explored for each in moments[first : last + 1]):
                worth = doubt * (min(length, self.longest) / self.longest) ** self.length_power
                yield Stretch(worth, moments[first].wall, moments[last].wall, moments[(first + last) // 2].round, guess)

    def _in_hindsight(
        self, moments: Sequence[Moment], walls: np.ndarray, probs: np.ndarray
    ) -> tuple[np.ndarray, list[int]]:
        """Each round's class, and the number of the long silence that it is in, or -1."""
        known, silences = probs.copy(), [-1] * len(moments)
        for event, run in groupby(range(len(moments)), lambda at: moments[at].event):
            places = list(run)
            if event:  # a task with numbers alone has no events, and so no silences
                early = [at for at in places if walls[at] <= walls[places[0]] + self.silence]
                if places[0]:  # the first silence began before these rounds
                    known[early] = probs[early[-1]]
                if walls[places[-1]] - walls[places[0]] >= self.silence:
                    silences[places[0] : places[-1] + 1] = [places[0]] * len(places)
        smooth = np.apply_along_axis(np.convolve, 0, known, np.ones(self.smoothing), "same")
        edges = np.diff(silences, prepend=-1, append=-1) != 0  # smoothing would only blur those of a silence
        is_sharp = (np.array(silences) >= 0) & (
            np.convolve(edges[1:] | edges[:-1], np.ones(self.smoothing), "same") > 0
        )
        return np.where(is_sharp, known.argmax(1), smooth.argmax(1)), silences
