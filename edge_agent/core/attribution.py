"""Which sensors made a learner say what it said. docs/learner.md explains the method.

A sensor's credit for class y in a round is its Shapley value, sampled as by Strumbelj and Kononenko (2014). Start from
a stored round in which the learner says another class, and take the sensors over from this round one by one, in a
random order. Each is credited with the rise in P(y) at its step.

The functions are generators, which yield after each question to the learner so that the caller can do other work.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from functools import partial
from typing import TypeVar

from .what_if import Example, WhatIf

QUESTIONS = 1500  # to the learner for one explanation, at most, unless four orders need more
ORDERS = 4, 48  # of the sensors, at least and at most
UNLABELLED = 4  # rounds of a class, with which its labelled ones are left out: a learner knows those by heart

T = TypeVar("T")
Steps = Generator[None, None, T]
Shares = dict[str, float]


class Attribution:
    """Credits a learner's votes to its sensors, by comparing rounds. Run `sort` first."""

    def __init__(self, subject: WhatIf) -> None:
        self._subject, self._draw = subject, random.Random(0)
        self._by_class: dict[int, list[Example]] = {}

    def class_of(self, round: Example) -> int | None:
        probs = list(self._subject.probs(round, round, ()))
        return probs.index(max(probs)) if max(probs) > min(probs) else None

    def sort(self, unlabelled: Sequence[Example], labelled: Sequence[Example]) -> Steps[None]:
        """Group the stored rounds by what the learner says of them."""
        for rounds in (unlabelled, labelled):
            enough = {y for y, found in self._by_class.items() if len(found) >= UNLABELLED}
            for round in rounds:
                if (y := self.class_of(round)) is not None and y not in enough:
                    self._by_class.setdefault(y, []).append(round)
                yield

    def of_round(self, round: Example, y: int) -> Steps[Shares]:
        """Empty if the learner says nothing but y."""
        return self._average(lambda _turn: (round, y), bool(self._by_class.keys() - {y}))

    def overall(self, only: int | None) -> Steps[Shares]:
        """Over the stored rounds of one class, or of all, with each counting the same."""
        classes = [only] if only is not None and only in self._by_class else sorted(self._by_class)

        def pick(turn: int) -> tuple[Example, int]:
            y = classes[turn % len(classes)]
            return self._draw.choice(self._by_class[y]), y

        return self._average(pick, len(self._by_class) > 1, effort=4)

    def _average(self, pick: Callable[[int], tuple[Example, int]], possible: bool, effort: int = 1) -> Steps[Shares]:
        credit: Shares = defaultdict(float)
        for turn in range(_pairs(self._subject.sensors, effort) if possible else 0):
            round, y = pick(turn)
            other = self._draw.choice(self._by_class[self._draw.choice(sorted(self._by_class.keys() - {y}))])
            order = self._draw.sample(self._subject.sensors, len(self._subject.sensors))
            yield from _walk(partial(self._chance_of, y, round, other), order, credit)
        return _shares(credit)

    def _chance_of(self, y: int, round: Example, other: Example, taken: Collection[str]) -> float:
        return self._subject.probs(round, other, taken)[y]


def of_score(score: Callable[[Collection[str]], float], sensors: Sequence[str]) -> Steps[Shares]:
    """The same for any score that can be had from some of the sensors, such as how unusual they are."""
    credit: Shares = defaultdict(float)
    draw = random.Random(0)
    for _ in range(_pairs(sensors)):
        yield from _walk(score, draw.sample(sensors, len(sensors)), credit)
    return _shares(credit)


def _walk(score: Callable[[Collection[str]], float], order: Sequence[str], credit: Shares) -> Steps[None]:
    """Along one order and along its reverse, which cancels much of the luck of the draw."""
    start = score(())
    for sensors in (order, order[::-1]):
        taken, before = set(), start
        for sensor in sensors:
            taken.add(sensor)
            after = score(taken)
            credit[sensor] += after - before
            before = after
            yield


def _pairs(sensors: Sequence[str], effort: int = 1) -> int:
    return max(ORDERS[0], min(effort * ORDERS[1], QUESTIONS // len(sensors))) // 2


def _shares(credit: Mapping[str, float]) -> Shares:
    """Largest first, and to a hundredth: finer figures would tell more about the reading."""
    total = sum(each for each in credit.values() if each > 0)
    ranked = sorted(credit, key=lambda sensor: -credit[sensor])
    return {sensor: round(max(0.0, credit[sensor]) / total, 2) for sensor in ranked} if total else {}
