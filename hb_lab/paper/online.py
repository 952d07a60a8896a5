"""The online rows of Table 1: three agents with ten random columns each, which learn as they go."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from aggregator.config import ensemble_of
from edge_agent.learning import Feature
from hb_lab.offline import Task

from . import data
from .data import Scores

AGENTS = 3
PUBLISHED_FUSERS = ("weighted-majority", "hedge")
SLOW_BETA = 0.999  # at the lecture's 0.5, one of three agents that are about as good soon has all the weight


@dataclass(frozen=True)
class Setup:
    """Holds the settings of one online method in the paper's experiment."""

    title: str
    settings: Mapping[str, Any]
    uniform: Mapping[str, Any] | None = None  # the horizon is added to these
    unit_cube: bool = False  # whether each column's range is declared, as the theorem's [0, 1] assumes


_PAPER = {"preset": "paper", "fuser": "weighted-majority", "budget": "all"}
_SLOW = {**_PAPER, "fusion": {"beta": SLOW_BETA}}

# The two tuned set-ups are the best of a search over m, D, beta and the ranges, on seeds from 1000.
SETUPS = {
    "theorem": Setup("uniform with Theorem 1's m and D(t)", _PAPER, {}, unit_cube=True),
    "figure-2": Setup("uniform as in Figure 2, with m = 3 and D = 0", _SLOW, {"m": 3, "control": 0}),
    "tuned": Setup("uniform updating all rules, with m = 16", _SLOW, {"m": 16, "control": 0, "update": "all"}),
    "default": Setup("the default learner with all labels", {"budget": "all"}),
    "few-labels": Setup("the default learner with 2 % of the labels", {"budget": "2%"}),
}


def make_task(setup: Setup, seed: int, horizon: int, overrides: Sequence[str]) -> Task:
    table = data.load()
    ranges = zip(table.x.min(axis=0).tolist(), table.x.max(axis=0).tolist(), strict=True)
    features = [
        Feature(name, span if setup.unit_cube else None) for name, span in zip(table.names, ranges, strict=True)
    ]
    columns = np.random.default_rng([seed, 2]).permutation(len(features)).reshape(AGENTS, -1)
    agents = {f"agent-{i}": [features[column] for column in seen] for i, seen in enumerate(columns)}
    uniform = {"horizon": horizon, **(setup.uniform or {})}
    return Task(data.CLASSES, agents, overrides=[*overrides, f"seed={seed}"], uniform=uniform, **setup.settings)


def run(name: str, seed: int, draws: int | None, overrides: Sequence[str]) -> tuple[dict[str, Scores], float]:
    """The scores by method, and the % of rounds that were labelled. Without `draws`, each row comes once."""
    setup, y, random = SETUPS[name], data.load().y, np.random.default_rng([seed, 3])
    rows = random.integers(len(y), size=draws) if draws else random.permutation(len(y))
    task = make_task(setup, seed, len(rows), overrides)
    said, votes, asked = play(task, rows, PUBLISHED_FUSERS if setup.uniform is not None else ())
    scores = {fuser: data.score(choices, y[rows]) for fuser, choices in said.items()}
    agents = sorted(data.score(choices, y[rows]) for choices in zip(*votes, strict=True))
    per, fpr, fnr = np.mean(agents, axis=0).tolist()
    scores |= {"best agent": agents[0], "average agent": (per, fpr, fnr), "worst agent": agents[-1]}
    return scores, 100 * asked / len(rows)


def after_training(seed: int, draws: int, malignant: float, overrides: Sequence[str]) -> float:
    """Figure 3: the PER of the tuned set-up, which starts from the offline methods' training set and goes on."""
    train, test = data.split(seed, draws, malignant)
    task = make_task(SETUPS["tuned"], seed, len(train) + draws, overrides)
    play(task, train)
    said, _, _ = play(task, test)
    return data.score(said[task.settings.fuser], data.load().y[test])[0]


def play(
    task: Task, rows: NDArray[np.int64], fusers: Sequence[str] = ()
) -> tuple[dict[str, list[int]], list[list[int]], int]:
    """Each fuser's decisions, each round's votes, and the number of labels.

    The other `fusers` hear the same votes and labels as the task's own.
    """
    table, own = data.load(), task.settings.fuser
    readings = [dict(zip(table.names, values, strict=True)) for values in table.x.tolist()]
    others = {name: ensemble_of(msgspec.structs.replace(task.settings, fuser=name)) for name in fusers if name != own}
    said: dict[str, list[int]] = {name: [] for name in (own, *others)}
    votes, asked = [], 0
    for row, y in zip(rows.tolist(), table.y[rows].tolist(), strict=True):
        decision = task.predict(readings[row])
        said[own].append(data.CLASSES.index(decision.class_ or data.CLASSES[0]))  # the protocol has no "unknown"
        votes.append([vote.choice for vote in decision.votes.values()])
        if decision.asked:
            task.learn(decision, data.CLASSES[y])
            asked += 1
        for name, ensemble in others.items():
            fused, memo = ensemble.decide(decision.votes)
            said[name].append(fused.choice)
            if decision.asked:
                ensemble.learn(memo, y)
    return said, votes, asked
