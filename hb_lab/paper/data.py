"""The breast-cancer data, the paper's three scores, and what the paper reports for them."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike, NDArray

CLASSES = ("benign", "malignant")
SCORES = ("per", "fpr", "fnr")

Scores = tuple[float, float, float]
"""PER, FPR and FNR in %: wrong decisions among all rounds, the benign ones and the malignant ones."""

TABLE_1: dict[str, tuple[Scores, Scores]] = {  # the mean, and the standard deviation
    "weighted-majority": ((2.01, 1.27, 2.98), (0.48, 0.62, 0.71)),
    "hedge": ((2.57, 2.22, 2.94), (0.77, 0.82, 0.88)),
    "logistic regression": ((6.04, 8.48, 2.94), (2.18, 4.07, 1.30)),
    "AdaBoost": ((6.91, 9.55, 2.99), (2.58, 4.82, 1.83)),
    "SVM": ((9.73, 14.21, 2.98), (2.50, 4.19, 1.98)),
    "best agent": ((2.41, 2.07, 2.97), (0.75, 0.86, 0.88)),
    "average agent": ((3.82, 3.59, 2.91), (0.53, 0.70, 0.80)),
    "worst agent": ((5.21, 4.97, 2.95), (0.75, 1.08, 1.26)),
}


@dataclass(frozen=True)
class Data:
    """Holds the breast-cancer cases: the names of their features, their values and their classes."""

    names: list[str]
    x: NDArray[np.float64]
    y: NDArray[np.int64]  # 1 for malignant


@cache
def load() -> Data:
    text = (files("hb_lab") / "data" / "wdbc.csv").read_text(encoding="utf-8")
    header, *rows = (line.split(",") for line in text.splitlines())
    x = np.array([row[:-1] for row in rows], dtype=np.float64)
    return Data(header[:-1], x, np.array([CLASSES.index(row[-1]) for row in rows]))


def score(said: ArrayLike, y: NDArray[np.int64]) -> Scores:
    wrong = 100.0 * (np.asarray(said) != y)
    return float(wrong.mean()), float(wrong[y == 0].mean()), float(wrong[y == 1].mean())


def split(seed: int, draws: int, malignant: float | None = None) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Half of the rows to train on, and draws from the other half to test on.

    With `malignant`, the training set is drawn again from its half, so that this share of it is malignant.
    """
    y, random = load().y, np.random.default_rng([seed, 1])
    test, train = np.split(random.permutation(len(y)), [len(y) // 2])
    test = random.choice(test, draws)
    if malignant is not None:
        count = round(malignant * len(train))
        parts = random.choice(train[y[train] == 1], count), random.choice(train[y[train] == 0], len(train) - count)
        train = random.permutation(np.concatenate(parts))
    return train, test
