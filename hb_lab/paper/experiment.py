"""The whole experiment as independent jobs, spread over the cores, and their results as plain data."""

import logging
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from hb_lab.parallel import in_parallel

from . import data, online, regret
from .data import Scores

SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)  # of malignant rows in Figure 3's training set
HORIZONS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)  # of the regret curves, as multiples of the draws
FIGURE_RUNS = 10  # at most; each costs as much as ten runs of a row


@dataclass(frozen=True)
class Plan:
    """Says which parts of the paper's experiment to run, and with which seeds."""

    seeds: range
    draws: int
    parts: Collection[str]  # names of set-ups, "offline" and "figures"
    overrides: Sequence[str]

    @property
    def horizons(self) -> list[int]:
        return [round(multiple * self.draws) for multiple in HORIZONS]


def conduct(plan: Plan) -> dict[str, Any]:
    """What `--json` prints."""
    jobs = _jobs(plan)
    done = iter(in_parallel([job for runs in jobs.values() for job in runs], "Running", logging.WARNING))
    results = {key: [next(done) for _ in runs] for key, runs in jobs.items()}
    report: dict[str, Any] = {"runs": len(plan.seeds), "draws": plan.draws, "set": list(plan.overrides), "rows": []}
    for one_pass in (False, True):
        for name in online.SETUPS:
            if runs := results.get((name, one_pass)):
                labels = float(np.mean([share for _, share in runs]))
                report["rows"] += _rows(name, one_pass, labels, [scores for scores, _ in runs])
        if not one_pass and "offline" in results:
            report["rows"] += _rows("offline", False, None, results["offline"])
    if "figures" in plan.parts:
        report["figure_3"] = [{"malignant": share, "per": _means(results["figure 3", share])} for share in SHARES]
        report["regret"] = [{"horizon": T, **_means([*map(asdict, results["regret", T])])} for T in plan.horizons]
    return report


def _jobs(plan: Plan) -> dict[Hashable, list[Callable[[], Any]]]:
    """The runs behind each result, the slowest first, so that no core is left with one at the end."""
    jobs: dict[Hashable, list[Callable[[], Any]]] = {}
    for one_pass in (False, True):
        draws = None if one_pass else plan.draws
        for name in reversed(online.SETUPS):
            if name in plan.parts:
                jobs[name, one_pass] = [partial(online.run, name, seed, draws, plan.overrides) for seed in plan.seeds]
    if "figures" in plan.parts:
        seeds = plan.seeds[:FIGURE_RUNS]
        for T in reversed(plan.horizons):
            jobs["regret", T] = [partial(regret.run, seed, T, plan.overrides) for seed in seeds]
        for share in SHARES:
            jobs["figure 3", share] = [partial(_figure_3, seed, plan.draws, share, plan.overrides) for seed in seeds]
    if "offline" in plan.parts:
        jobs["offline"] = [partial(_offline, seed, plan.draws) for seed in plan.seeds]
    return jobs


def _offline(seed: int, draws: int) -> dict[str, Scores]:
    from . import baselines  # scikit-learn takes seconds to load, so only the workers that need it do

    return baselines.run(seed, draws)


def _figure_3(seed: int, draws: int, share: float, overrides: Sequence[str]) -> dict[str, float]:
    from . import baselines

    ours = online.after_training(seed, draws, share, overrides)
    return {"hedged bandits": ours, **baselines.after_training(seed, draws, share)}


def _rows(setup: str, one_pass: bool, labels: float | None, runs: list[dict[str, Scores]]) -> list[dict[str, Any]]:
    """A fuser that the paper does not have is set beside its best."""
    rows = []
    for method in runs[0]:
        scores = np.array([run[method] for run in runs])
        deviation = scores.std(axis=0, ddof=1).tolist() if len(runs) > 1 else [None] * len(data.SCORES)
        published = data.TABLE_1.get(method, data.TABLE_1["weighted-majority"])
        rows.append(
            {
                "setup": setup,
                "one_pass": one_pass,
                "labels": labels,
                "method": method,
                **_named(scores.mean(axis=0).tolist(), deviation),
                "published": None if one_pass else _named(*published),
            }
        )
    return rows


def _named(means: Sequence[float], deviations: Sequence[float | None]) -> dict[str, Any]:
    return {name: {"mean": mean, "std": std} for name, mean, std in zip(data.SCORES, means, deviations, strict=True)}


def _means(runs: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
