"""The labelled readings that an agent keeps."""

from collections.abc import Mapping, Sequence

import numpy as np

from hb_maths.model import Plain


class Memory:
    """Keeps labelled rounds, oldest first. Each has a row of named numbers, NaN where one is missing, and texts."""

    def __init__(self, classes: Sequence[str], columns: Sequence[str]) -> None:
        self._classes, self._columns = classes, columns
        self.count = 0  # labels ever added
        self.rows = np.empty((0, len(columns)))
        self.taught: set[int] = set()  # the classes that have a label
        self.texts: list[Mapping[str, str]] = []
        self.labels = np.empty(0, np.intp)
        self._numbers = np.empty(0, np.intp)
        self._dropped = [0] * len(classes)  # the number of each class's latest label that is no longer kept

    def __len__(self) -> int:
        return len(self.labels)

    def add(self, row: Sequence[float], texts: Mapping[str, str], y: int) -> None:
        self.count += 1
        self.taught.add(y)
        self.rows = np.concatenate([self.rows, [row]])
        self.texts.append(texts)
        self.labels = np.concatenate([self.labels, [y]])
        self._numbers = np.concatenate([self._numbers, [self.count]])

    def trim(self, density: float, least: int = 400, most: int = 1200, reserved: float = 0.5) -> None:
        """Drop the oldest labels, except those of a class that has no more than its reserved share.

        It keeps `least` labels, and up to `most` as `density`, the share of rounds with a label, nears 1. The share
        `reserved` of that room is divided evenly among the classes, so that a rare one is not forgotten.
        """
        size = max(least, int(most * density))
        if len(self) > size:
            spare = (np.bincount(self.labels) - int(size * reserved / len(self._classes))).tolist()
            excess, kept = len(self) - size, []
            for at, y in enumerate(self.labels.tolist()):
                if excess and spare[y] > 0:
                    excess, spare[y], self._dropped[y] = excess - 1, spare[y] - 1, int(self._numbers[at])
                else:
                    kept.append(at)
            self._keep(kept)

    def forget(self, y: int, before: int) -> None:
        """Drop the labels of one class that came before the label with this number."""
        self._keep(np.flatnonzero((self._numbers >= before) | (self.labels != y)).tolist())

    def corrections(self, ahead: int = 0) -> list[float]:
        """A factor for each class that undoes its being kept for longer, leaving out the newest `ahead` labels."""
        return [1 / max(1, self.count - ahead - dropped) for dropped in self._dropped]

    def dump(self) -> Plain:
        return {
            "count": self.count,
            "classes": dict(zip(self._classes, self._dropped, strict=True)),
            "labels": self.labels.astype(np.uint8),
            "numbers": self._numbers.copy(),
            "columns": {name: self.rows[:, at].copy() for at, name in enumerate(self._columns)},
            "texts": list(self.texts),
        }

    def load(self, state: Plain, features: Sequence[str]) -> None:
        """Labels of a class that is gone are dropped."""
        places = [self._classes.index(name) if name in self._classes else -1 for name in state["classes"]]
        self.count, self._numbers = state["count"], state["numbers"]
        self._dropped = [state["classes"].get(name, min(state["classes"].values())) for name in self._classes]
        self.labels = np.array(places, np.intp)[state["labels"]]
        self.texts = [{name: each[name] for name in features if name in each} for each in state["texts"]]
        self.rows = np.full((len(self), len(self._columns)), np.nan)
        for at, name in enumerate(self._columns):
            self.rows[:, at] = state["columns"].get(name, np.nan)
        self._keep(np.flatnonzero(self.labels >= 0).tolist())

    def _keep(self, kept: list[int]) -> None:
        self.rows, self.labels, self._numbers = self.rows[kept], self.labels[kept], self._numbers[kept]
        self.texts, self.taught = [self.texts[at] for at in kept], set(self.labels.tolist())
