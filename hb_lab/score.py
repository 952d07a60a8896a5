"""The score of a run. No decision counts as a wrong one, and a round whose truth is not known is not scored."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple, Self

import numpy as np

from protocol.votes import Vote

DAY, WEEK = 86_400, 604_800
LATE, EARLY = 180, 120  # seconds by which an entry may miss its class, since nobody notes times more exactly
LAGS = 50  # at which the error of an old answer is measured


class Played(NamedTuple):
    """The result of one round."""

    row: int
    truth: str | None
    decision: str | None  # over a history, the published state
    confidence: float = 0.0
    why: str | None = None  # of its question, if there was one
    labels: int = 0  # answers that were given after it
    votes: dict[str, Vote] = {}  # noqa: RUF012


class Score:
    """Holds the rounds of a run, and gives its figures. `every` is the seconds between rounds on a clock."""

    def __init__(self, classes: Sequence[str], agents: Collection[str] = (), every: float | None = None) -> None:
        self.classes, self.every = classes, every
        self.rounds: list[Played] = []
        self._exploring, self._agents_right = 0, dict.fromkeys(agents, 0)

    def add(self, played: Played) -> None:
        self.rounds.append(Played(*played[:-1]))  # the votes would fill the memory
        self._exploring += any(vote.exploring for vote in played.votes.values())
        for agent, vote in played.votes.items():
            self._agents_right[agent] += self.classes[vote.choice] == played.truth

    def part(self, start: int, stop: int | None = None) -> Self:
        """Of some of the rounds, without the agents."""
        part = type(self)(self.classes, every=self.every)
        part.rounds = self.rounds[start:stop]
        return part

    def parts(self, count: int) -> list[Self]:
        return [self.part(*edges) for edges in pairwise(len(self.rounds) * at // count for at in range(count + 1))]

    @property
    def labels(self) -> int:
        return sum(each.labels for each in self.rounds)

    @property
    def questions(self) -> int:
        return sum(each.why is not None for each in self.rounds)

    @property
    def confusion(self) -> Counter[tuple[str, str | None]]:
        """By truth and decision."""
        return Counter((each.truth, each.decision) for each in self.rounds if each.truth is not None)

    @property
    def truths(self) -> Counter[str]:
        return Counter(each.truth for each in self.rounds if each.truth is not None)

    @property
    def changes(self) -> int:
        """How often the truth became another class."""
        return sum(one != other for one, other in pairwise(each.truth for each in self.rounds if each.truth))

    @property
    def error(self) -> float | None:
        return _mean(each.decision != each.truth for each in self.rounds if each.truth is not None)

    @property
    def class_errors(self) -> dict[str, float]:
        """Of the classes that occur."""
        confusion = self.confusion
        return {name: 1 - confusion[name, name] / rows for name, rows in self.truths.items()}

    @property
    def guess_error(self) -> float | None:
        """The error of always saying the commonest class."""
        truths = self.truths
        return 1 - max(truths.values()) / truths.total() if truths else None

    @property
    def repeat_error(self) -> float | None:
        """The error of repeating the last answer, had as many answers come evenly. That takes no sensor at all."""
        truths = np.array([self.classes.index(each.truth) for each in self.rounds if each.truth is not None])
        if not self.labels or len(truths) < 2:
            return None
        ages = np.linspace(1, max(1, len(truths) / (self.labels + 1)), LAGS).round().astype(int)
        return fmean(float(np.mean(truths[age:] != truths[:-age])) for age in ages)

    def false_entries(self) -> Counter[str]:
        """Changes to a class that was not true about then. A spell without a decision is no change."""
        before, after = (int(seconds / (self.every or DAY)) for seconds in (LATE, EARLY))
        decided = [(at, each.decision) for at, each in enumerate(self.rounds) if each.decision]
        return Counter(
            name
            for (_, previous), (at, name) in pairwise(decided)
            if name != previous
            and not any(each.truth in (name, None) for each in self.rounds[max(0, at - before) : at + after + 1])
        )

    def result(self) -> dict[str, Any]:
        """As `hb-lab replay --json` prints it."""
        truths, errors, scored = self.truths, self.class_errors, self.truths.total()
        agents = {name: (scored - right) / scored if scored else None for name, right in self._agents_right.items()}
        classes = {
            name: {"rows": truths[name], "recall": 1 - errors[name] if name in errors else None}
            for name in self.classes
        }
        result = {
            "rounds": len(self.rounds),
            "scored": scored,
            "questions": self.questions,
            "labels_used": self.labels,
            "exploring_share": self._exploring / len(self.rounds),
            "error": self.error,
            "agents": {name: {"error": error} for name, error in agents.items()},
            "commonest": {"class": max(self.classes, key=truths.__getitem__), "error": self.guess_error},
            "last_answer": {"error": self.repeat_error},
            "classes": classes,
        }
        if not self.every:
            return result
        days, timed = len(self.rounds) * self.every / DAY, self._timed(self.every)
        return (result | timed) | {
            "days": days,
            "questions_a_day": self.questions / days,
            "classes": {name: each | timed["classes"][name] for name, each in classes.items()},
            "second_half": self.parts(2)[1]._timed(self.every),
        }

    def _timed(self, every: float) -> dict[str, Any]:
        weeks, errors, entries = self.truths.total() * every / WEEK, self.class_errors, self.false_entries()
        return {
            "balanced_error": _mean(errors.values()),
            "false_entries_a_week": entries.total() / weeks if weeks else None,
            "classes": {
                name: {"error": errors.get(name), "false_entries_a_week": entries[name] / weeks if weeks else None}
                for name in self.classes
            },
        }


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None
