"""The learners that benchmarks/accuracy.py compares with. Each sees every column in one place."""

import random
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from aggregator.asking.budget import BUCKET, Bucket
from hb_lab.stream import Stream

TREES, KEPT, REFIT = 30, 1000, 0.02  # labels kept; the growth in their number at which the forest is fitted anew
MEAN_RATE = 0.25  # weight of a new value in each running mean

Row = dict[str, float]


class RefittedForest:
    """Extra trees, fitted anew as labels come, behind River's interface."""

    def __init__(self, seed: int) -> None:
        self._forest = ExtraTreesClassifier(TREES, random_state=seed)
        self._kept: deque[tuple[Row, str]] = deque(maxlen=KEPT)
        self._labels = self._fitted_at = 0
        self._columns: list[str] = []

    def learn_one(self, x: Row, y: str) -> None:
        self._kept.append((x, y))
        self._labels += 1
        if self._labels >= (1 + REFIT) * self._fitted_at:
            rows, labels = zip(*self._kept, strict=True)
            self._fitted_at, self._columns = self._labels, sorted(set().union(*rows))
            self._forest.fit(self._table(rows), labels)

    def predict_proba_one(self, x: Row) -> Row:
        """Tree by tree, as the forest's own method spends milliseconds on checks."""
        if not self._fitted_at:
            return {}
        point = self._table([x])
        shares = np.mean([tree.tree_.predict(point)[0] for tree in self._forest.estimators_], axis=0)
        return dict(zip(self._forest.classes_.tolist(), shares.tolist(), strict=True))

    def _table(self, rows: Sequence[Row]) -> Any:
        return np.array([[row.get(name, 0.0) for name in self._columns] for row in rows], np.float32)


def _river_forest(seed: int) -> Any:
    from river import forest

    return forest.ARFClassifier(n_models=10, seed=seed)


PEERS: dict[str, Callable[[int], Any]] = {"refitted forest": RefittedForest, "River forest": _river_forest}


def peer_error(name: str, stream: Stream, share: float, delay: int, seed: int) -> float:
    """The error over every round, with the product's bucket, and each label `delay` rounds late.

    The refitted forest also sees running means and the last label, and asks when in doubt. River's asks at random.
    """
    model, draws, bucket = PEERS[name](seed), random.Random(seed), Bucket()
    coming: deque[tuple[int, Row, str]] = deque()
    means: Row = {}
    wrong, last, last_asked, is_refitted = 0, None, -delay, isinstance(model, RefittedForest)
    for round, (values, label) in enumerate(stream):
        while coming and coming[0][0] <= round:
            _, x, last = coming.popleft()
            model.learn_one(x, last)
        x = dict((f"{k}={v}", 1.0) if isinstance(v, str) else (k, v) for k, v in values.items())
        if is_refitted:
            means |= {k: (1 - MEAN_RATE) * means.get(k, v) + MEAN_RATE * v for k, v in x.items()}
            x |= {f"mean of {k}": v for k, v in means.items()}
            x |= {f"last label {each}": float(each == last) for each in stream.classes}
        probs = model.predict_proba_one(x)
        guess = max(probs, key=probs.get, default=None)
        wrong += guess != label

        bucket.fill(share)
        if share == 1 or not is_refitted:
            wanted = round < 10 or draws.random() < share
        else:
            second, first = sorted([0.0, 0.0, *probs.values()])[-2:]
            waited = (round - last_asked) * share
            doubt = (1 - first + second) * min(3 * waited, 3) * (1 if guess == last else 3)
            in_doubt = not coming and doubt > 1.5 * (1 - bucket.tokens / BUCKET) + 0.02
            wanted = round < 10 or in_doubt or waited > 2
        if wanted and label is not None and bucket.take():
            coming.append((round + delay, x, label))
            last_asked = round
    return wrong / stream.rows
