"""`max_miss_rate`: call a costly class even when it is not the likeliest, as seldom as its limit allows.

Labelled rounds are not a fair sample, since questions go where the decision is in doubt. So rounds are sorted into
bins by the probability that the class was given. Every round says how full a bin is, and the labelled ones how often
the class is true in it. The product is where the class's rounds lie, and the threshold cuts off the allowed share.
Where labels show more misses than that, the share shrinks until they are made up for.
"""

import math
from collections.abc import Mapping

import numpy as np

from hb_maths.model import Memo, Model, Plain, Probs
from protocol.spec import TaskSpec

from .base import Fused

BINS = 64
BIN_WIDTH = 0.2  # in log odds; the bins reach from a probability of 0.00005 to 0.94
LOWEST = -10.0  # log odds
ROUNDS_FADE = 0.9995  # a round; the probabilities shift as the agents learn
EARLY_FADE = 0.95  # before any example, since the first will shift them all
MISSES_KEPT = 30  # old labels fade over as many examples as would hold this many allowed misses
TRUST = 2.0  # examples that a bin needs before its own count matters as much as the stated probability
FLAT = 1e-6  # probabilities as even as this come from agents that know nothing yet
PROOF = 3.0  # the rule of three: a miss rate under r cannot be shown with fewer than 3 / r examples

PAYBACK = 0.1  # the allowed share shrinks by this much for each labelled miss that was one too many
MOST_DEBT = 12.0  # misses
UNTRIED = 3  # examples with a stated probability that the bins need before they are believed
STANDS_OUT = 8  # bins above the median round; until then, that is where the class is called
STIFFNESS = np.diag([0.25, 1.0])  # labels' worth of belief that the log odds need no shift, and no stretch

_LOG_ODDS = np.column_stack([np.ones(BINS), LOWEST + BIN_WIDTH * (np.arange(BINS) + 0.5)])
_AS_STATED = np.array([0.0, 1.0])


class _Limit:
    """Counts one costly class's rounds and labels in bins, and finds its threshold."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self.rounds, self.labelled, self.true = np.zeros(BINS), np.zeros(BINS), np.zeros(BINS)
        self.examples = 0
        self.debt = 0.0  # labelled misses beyond the limit
        self.line = _AS_STATED  # from stated log odds to true ones
        self.estimate()

    def see(self, at: int) -> None:
        self.rounds *= ROUNDS_FADE if self.examples else EARLY_FADE
        self.rounds[at] += 1

    def learn(self, at: int, called: bool, true: bool) -> None:
        if true:
            fade = 1 - self.rate / MISSES_KEPT
            self.labelled *= fade
            self.true *= fade
            self.true[at] += 1
            self.debt = min(MOST_DEBT, max(0.0, self.debt + (not called) - self.rate))
        self.labelled[at] += 1
        for _ in range(2):  # steps of Newton's method, cut short so that they cannot overshoot
            risk = self._along_line()
            slope = (self.true - self.labelled * risk) @ _LOG_ODDS - STIFFNESS @ (self.line - _AS_STATED)
            step = np.linalg.solve(_LOG_ODDS.T * (self.labelled * risk * (1 - risk)) @ _LOG_ODDS + STIFFNESS, slope)
            self.line = self.line + step / max(1.0, np.abs(step).max() * 2)
        self.estimate()

    def estimate(self) -> None:
        """How often the class is true in each bin: the stated probability, corrected overall and then bin by bin."""
        overall = self._along_line()
        self._risk = overall * (self.true + TRUST) / (self.labelled * overall + TRUST)
        self._tried = self.true.sum() > UNTRIED - 0.5

    def threshold(self) -> int:
        """The lowest bin in which the class is called. Never bin 0, where the published fusers put most rounds."""
        if not self._tried:
            below = self.rounds.cumsum()
            return min(_bin(0.5), int(below.searchsorted(below[-1] / 2)) + STANDS_OUT)
        below = (self.rounds * self._risk).cumsum()
        allowed = self.rate * math.exp(-PAYBACK * self.debt)
        return max(1, int(below.searchsorted(allowed * below[-1], side="right")))

    def _along_line(self) -> Probs:
        return np.asarray(1 / (1 + np.exp(-_LOG_ODDS @ self.line)))


class Threshold(Model):
    """Calls a costly class early enough to keep its misses under their limit."""

    def __init__(self, spec: TaskSpec, max_miss_rate: Mapping[str, float]) -> None:
        self._limits = {name: _Limit(rate) for name, rate in max_miss_rate.items()}
        self._index = {name: spec.classes.index(name) for name in max_miss_rate}

    def choose(self, fused: Fused) -> tuple[int, Memo]:
        """The class to call. Of several past their thresholds, the one that is furthest past wins."""
        if not self._limits or np.ptp(fused.probs) < FLAT:
            return fused.choice, None
        choice, furthest, memo = fused.choice, -1, {}
        for name, limit in self._limits.items():
            at = _bin(fused.probs[self._index[name]])
            limit.see(at)
            if not limit.examples:  # the probability then rests on other things, and says nothing of later ones
                continue
            past = at - limit.threshold()
            memo[name] = [at, past >= 0]
            if past > furthest:
                choice, furthest = self._index[name], past
        return choice, memo

    def learn(self, memo: Memo, y: int) -> None:
        """Spot checks count like other labels: the bins already undo the bias of chosen questions."""
        for name, limit in self._limits.items():
            limit.examples += y == self._index[name]
            if memo and name in memo:
                at, called = memo[name]
                limit.learn(at, called, y == self._index[name])

    def suspicion(self, fused: Fused) -> float:
        """The share of recent rounds that looked less like a costly class than this one; 0 without a limit."""
        shares = (
            limit.rounds[: _bin(fused.probs[self._index[name]])].sum() / max(1.0, limit.rounds.sum())
            for name, limit in self._limits.items()
        )
        return float(max(shares, default=0.0))

    def report(self) -> dict[str, dict[str, float | int | bool]]:
        """For each costly class: its limit, its labelled examples, and whether those are enough to hold the limit."""
        return {
            name: {"limit": limit.rate, "examples": limit.examples, "enough": limit.examples * limit.rate >= PROOF}
            for name, limit in self._limits.items()
        }

    def seen(self) -> Plain:
        return {name: limit.rounds.copy() for name, limit in self._limits.items()}

    def learnt(self) -> Plain:
        return {
            name: [limit.examples, limit.labelled.copy(), limit.true.copy(), limit.line, limit.debt]
            for name, limit in self._limits.items()
        }

    def load(self, seen: Plain, learnt: Plain) -> None:
        for name, limit in self._limits.items():
            if seen and name in seen:
                limit.rounds = np.array(seen[name])
            if learnt and name in learnt:
                limit.examples, labelled, true, limit.line, limit.debt = learnt[name]
                limit.labelled, limit.true = np.array(labelled), np.array(true)
                limit.estimate()


def _bin(p: float) -> int:
    p = min(max(float(p), 1e-9), 1 - 1e-9)
    return min(max(int((math.log(p / (1 - p)) - LOWEST) / BIN_WIDTH), 0), BINS - 1)
