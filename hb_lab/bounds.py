"""`hb-lab bounds`: the paper's guarantees as numbers."""

import json
import math
from collections.abc import Callable
from typing import Any

import click

from hb_maths import bounds
from hb_runtime.commands import json_option
from protocol import limits


class _Positive(click.FloatRange):
    """NaN passes click's own range."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = float(super().convert(value, param, ctx))
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


_SHARE = _Positive(0, 1, min_open=True)


@click.command("bounds", context_settings={"show_default": True})
@click.option("--horizon", type=click.IntRange(1, 10**18), default=10_000, help="T: the number of rounds.")
@click.option("--features", type=click.IntRange(1, limits.FEATURES), default=1, help="d: an agent's features.")
@click.option("--rules", type=click.IntRange(1, 10**6), default=2, help="|F|: its rules, one a class and those given.")
@click.option("--agents", type=click.IntRange(1, 10**6), default=3, help="M: the number of agents.")
@click.option("--alpha", type=_SHARE, default=1.0, help="Accuracy differs by at most L * distance ** alpha.")
@click.option("--lipschitz", type=_Positive(0, 1e6, min_open=True), default=1.0, help="L in the same.")
@click.option("--epsilon", type=_SHARE, default=0.1, help="For N*: the shortfall in accuracy to allow.")
@click.option("--delta", type=_SHARE, default=0.05, help="For N*: the chance of a larger shortfall.")
@json_option
def command(
    horizon: int,
    features: int,
    rules: int,
    agents: int,
    alpha: float,
    lipschitz: float,
    epsilon: float,
    delta: float,
    as_json: bool,
) -> None:
    """Print the paper's regret bounds and the sample size N*.

    They are those of `uniform` and `hedge` under the theorems' parameters. Hedge's bound, and so Theorem 2, needs
    a label for every round and every agent heard: preset = "paper" with budget = "all" and fusion.active = false.

    \b
    Example:
      hb-lab bounds --horizon 100000 --features 2 --epsilon 0.2 --delta 0.05
    """
    T, d, F, M, L = horizon, features, rules, agents, lipschitz
    agent = _finite(lambda: bounds.agent_regret(T, d, F, alpha, L))
    ensemble = _finite(lambda: bounds.ensemble_regret(T, M, d, F, alpha, L))
    sample_size = _finite(lambda: bounds.sample_size(epsilon, delta, d, F, alpha, L))
    lines = [  # the key, what it is, its value, and the value from which it promises nothing
        ("m", "m, slices of each feature", bounds.partition_size(T, d, alpha), None),
        ("control", "D(T), labels for a rule in a cell", bounds.control(T, d, alpha), None),
        ("kappa", "kappa, Hedge's factor for a mistake", bounds.kappa(T, M), None),
        ("agent_regret", "Theorem 1, regret of an agent", agent, T),
        ("hedge_regret", "Hedge's regret to its best agent", bounds.hedge_regret(T, M), T),
        ("ensemble_regret", "Theorem 2, regret of the ensemble", ensemble, T),
        ("epsilon", "Corollary 1, epsilon in round T", bounds.epsilon(T, d, alpha, L), 1),
        ("confidence", "  which holds with probability", bounds.confidence(T, F), None),
        ("sample_size", f"N* for epsilon {epsilon:g} and delta {delta:g}", sample_size, None),
    ]
    if as_json:
        click.echo(json.dumps({key: value for key, _, value, _ in lines}))
        return
    click.echo(f"T = {T:,}, d = {d}, |F| = {F}, M = {M}, alpha = {alpha:g}, L = {L:g}")
    for _, what, value, limit in lines:
        empty = limit is not None and (value is None or value >= limit)
        note = f"  (no promise: it cannot exceed {limit:,} anyway)" if empty else ""
        click.echo(f"{what:<38} {_written(value):>12}{note}")
    click.echo('Hedge\'s bound and Theorem 2 need budget = "all" and fusion.active = false.')


def _finite(formula: Callable[[], float]) -> float | None:
    try:
        value = formula()
    except OverflowError:
        return None
    return value if math.isfinite(value) else None


def _written(value: float | None) -> str:
    if value is None:
        return "over 1e308"
    if value >= 1e9:
        return f"{value:.3g}"
    return f"{value:,.0f}" if value >= 100 else f"{value:.8g}" if 0.9999 < value < 1 else f"{value:.4g}"
