"""What clustering gains beside simulated copies and a sensor that sticks, with the default learner and fuser.

The figures are the error in %, with 2 % of labels. ablation.py has what it is worth on real streams.
"""

from statistics import fmean
from typing import Any

import click
import numpy as np

from hb_lab.offline import Task

CLASSES = ("no", "yes")


def mistakes(task: Task, readings: Any, y: Any, last_label: float = np.inf) -> list[bool]:
    """The readings are those of the sensors a, b and c. Questions after the round `last_label` get no answer."""
    wrong = []
    for t, (row, truth) in enumerate(zip(readings.tolist(), y, strict=True)):
        decision = task.predict(dict(zip("abc", row, strict=True)))
        wrong.append(decision.class_ != CLASSES[truth])
        if decision.asked and t <= last_label:
            task.learn(decision, CLASSES[truth])
    return wrong


def with_copies(seed: int, copies: int, rounds: int = 3000, **settings: Any) -> float:
    """The error % of two good agents beside so many that all read one weak sensor."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rounds)
    readings = y[:, None] + random.normal(0, [0.45, 0.45, 1.0], (rounds, 3))
    agents = {"good-1": ["a"], "good-2": ["b"], **{f"weak-{i}": ["c"] for i in range(copies)}}
    task = Task(CLASSES, agents, seed=seed, **settings)
    return 100 * fmean(mistakes(task, readings, y))


def with_a_stuck_sensor(seed: int, stuck: str, rounds: int = 3000, **settings: Any) -> tuple[float, float]:
    """The error % in the third before and the third after the middle, where `stuck` sticks and the labels end.

    Three sensors measure one quantity. Sensor a has the least noise, and c the most.
    """
    random, middle, third = np.random.default_rng(seed), rounds // 2, rounds // 3
    y = random.integers(2, size=rounds)
    readings = (y + random.normal(0, 0.2, rounds))[:, None] + random.normal(0, [0.05, 0.15, 0.2], (rounds, 3))
    readings[middle:, "abc".index(stuck)] = readings[middle, "abc".index(stuck)]
    task = Task(CLASSES, {name: [name] for name in "abc"}, seed=seed, **settings)
    wrong = mistakes(task, readings[: middle + third], y[: middle + third], last_label=middle - 1)
    return 100 * fmean(wrong[middle - third : middle]), 100 * fmean(wrong[middle:])


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=3, show_default=True)
def main(seeds: int) -> None:
    for mode in ("errors", "off"):
        for copies in (0, 1, 5):
            error = fmean(with_copies(seed, copies, clusters=mode) for seed in range(seeds))
            click.echo(f"{mode:<7} two good agents and {copies} weak: {error:.2f}")
        for stuck in "abc":
            before, after = np.mean([with_a_stuck_sensor(seed, stuck, clusters=mode) for seed in range(seeds)], axis=0)
            click.echo(f"{mode:<7} sensor {stuck} sticks: {before:.2f} before, {after:.2f} after")


if __name__ == "__main__":
    main()
