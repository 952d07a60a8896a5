"""The labelled rounds, and the stretches that they form."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hb_maths.model import Plain, Probs

from .history import Entry
from .tracks import HOUR, MINUTE

SLOTS = 4  # numbers in a sensor's entry


class Example(NamedTuple):
    """One round, as it is learnt from."""

    time: float
    entries: NDArray[np.float32]  # one row for each feature; NaN where there is nothing
    terms: dict[str, float]  # all else, by name: categories, what rules said, what a preset knows
    quiet: float  # seconds since the last event

    @classmethod
    def of(cls, time: float, entries: Sequence[Entry], terms: dict[str, float], quiet: float) -> "Example":
        rows = np.array([entry or [None] * SLOTS for entry in entries], float).clip(-1e30, 1e30)
        return cls(time, rows.astype(np.float32), terms, quiet)


class Examples:
    """Keeps up to `size` labelled rounds in the order of time. When full, it thins the old and the dense."""

    def __init__(self, classes: Sequence[str], features: Sequence[str], size: int = 1200) -> None:
        self._classes, self._features, self._size = list(classes), list(features), size
        self.rounds: list[Example] = []
        self.labels: list[int] = []
        self._waiting: list[tuple[Example, int]] = []
        self._in_a_row = 0  # labels of one round after the other, as a device that teaches gives them

    def add(self, example: Example, y: int, run: int = 30, batch: float = 0.1) -> bool:
        """Whether `rounds` has changed. After a `run` of labels in a row, they wait until they are a `batch` more."""
        latest = self._waiting[-1][0] if self._waiting else self.rounds[-1] if self.rounds else example
        self._in_a_row = self._in_a_row + 1 if 0 <= example.time - latest.time < 1.5 * MINUTE else 0
        self._waiting.append((example, y))
        if self._in_a_row > run and len(self._waiting) < min(run, batch * len(self.rounds)) and y in self.labels:
            return False
        while self._waiting:
            self._insert(*self._waiting.pop(0))
        return True

    def _insert(self, example: Example, y: int) -> None:
        at = len(self.rounds)
        while at and self.rounds[at - 1].time > example.time:
            at -= 1
        self.rounds.insert(at, example)
        self.labels.insert(at, y)
        if len(self.rounds) > self._size:
            times, labels = np.array([each.time for each in self.rounds]), np.array(self.labels)
            worth = (np.diff(times) + 1 + 6 * HOUR * (np.diff(labels) != 0)) / (times[-1] - times[:-1] + HOUR)
            least = int((worth / np.bincount(labels)[labels[1:]]).argmin()) + 1
            del self.rounds[least], self.labels[least]

    def stretches(self, apart: float = 1.5 * HOUR) -> NDArray[np.intp]:
        """Numbers each round's stretch: a run of one class, with no two rounds more than `apart` seconds apart."""
        cuts = (np.diff([each.time for each in self.rounds]) > apart) | (np.diff(self.labels) != 0)
        return np.append(0, cuts.cumsum())[: len(self.rounds)]

    def count(self, y: int) -> int:
        """Of this class's stretches."""
        return len(set(self.stretches()[np.array(self.labels) == y].tolist()))

    def weights(self, evenness: float = 0.5, label: float = 1.5) -> Probs:
        """A stretch of n rounds counts as √n labels. With an `evenness` of 1, all classes count the same."""
        stretches, labels = self.stretches(), np.array(self.labels, np.intp)
        weights: Probs = label / np.sqrt(np.bincount(stretches))[stretches]
        masses = np.bincount(labels, weights)
        weights *= (masses.sum() / max(1, np.count_nonzero(masses)) / masses[labels]) ** evenness
        return weights

    def dump(self) -> Plain:
        pairs = [*zip(self.rounds, self.labels, strict=True), *self._waiting]
        return {
            "features": self._features,
            "labels": [self._classes[y] for _, y in pairs],
            "entries": np.array([each.entries for each, _ in pairs], np.float32),
            "rest": [[each.time, each.terms, each.quiet] for each, _ in pairs],
            "waiting": [len(self._waiting), self._in_a_row],
        }

    def load(self, state: Plain) -> None:
        known = {name: at for at, name in enumerate(state["features"])}
        places, nothing = [known.get(name, -1) for name in self._features], np.full((1, SLOTS), np.nan, np.float32)
        for label, entries, (time, terms, quiet) in zip(state["labels"], state["entries"], state["rest"], strict=True):
            if label in self._classes:
                self.rounds.append(Example(time, np.vstack([entries, nothing])[places], terms, quiet))
                self.labels.append(self._classes.index(label))
        waiting, self._in_a_row = state["waiting"]
        self._waiting = [(self.rounds.pop(), self.labels.pop()) for _ in range(min(waiting, len(self.rounds)))][::-1]
