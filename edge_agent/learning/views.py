"""All that the default learner makes of a round: each feature's views, and the order of events.

Any clock tells one stretch of time from another, so with one taught stretch of each class the past proves nothing.
It counts by (stretches for each class - 1), so in full from two stretches on.
"""

import math
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from hb_maths.model import Memo, Plain, Probs
from protocol.votes import Reading

from .events import EventOrder
from .feature_stats import VIEWS, FeatureStats, Scale

LAST = "/last"  # the name of the text that says which sensor fired last

UNUSED = 0.0, 1.0, 0.0  # the scale of a number that does not count

_MISSING = [math.nan] * len(VIEWS)


class Views:
    """Turns each reading into a row of numbers, named by `names`, and some texts."""

    def __init__(self, features: Sequence[str]) -> None:
        self._stats = {name: FeatureStats() for name in features}
        self.events = EventOrder(features)
        self.names = [f"{name}/{view}" for name in features for view in VIEWS]
        self.names += [*(f"{name}/rest" for name in features), "/quiet", "/round"]
        self.text_names = [*features, LAST]

    def see(self, x: Reading, values: list[float], half_change: float = 4.9) -> tuple[Memo, float]:
        """A round's memo, and the readings' change: J^2 / (J^2 + half_change^2) for a mean jump J."""
        row: list[float] = []
        reported: list[tuple[str, float | str]] = []
        jumps = []
        for (name, stats), value in zip(self._stats.items(), values, strict=True):
            if value == value:
                views, jump = stats.see(value)
                row += views
                jumps.append(jump)
                reported.append((name, value))
            else:
                row += _MISSING
                if isinstance(text := x.get(name), str):
                    reported.append((name, text))
        self.events.notice(reported)
        squared = (sum(jumps) / len(jumps)) ** 2 if jumps else 0.0
        change = squared / (squared + half_change**2)
        return [*row, *self.events.end_round(), self.events.round, self.events.last], change

    def without_past(self, values: list[float]) -> Memo:
        """A memo for a round of which only the reading is known."""
        return [*(view for value in values for view in (value, value, math.nan)), *[math.nan] * (len(values) + 2), None]

    def parts(self, x: Reading, memo: Memo) -> tuple[list[float], dict[str, str]]:
        texts = {name: value for name, value in x.items() if isinstance(value, str) and name in self._stats}
        if memo[-1]:
            texts[LAST] = memo[-1]
        return memo[:-1], texts

    def owners(self, memo: Memo) -> list[str | None]:
        """The feature behind each entry of a memo. The silence since the last event belongs to the one that fired."""
        return [*(name for name in self._stats for _ in VIEWS), *self._stats, memo[-1], None, memo[-1]]

    def values_in(self, rows: Probs) -> Probs:
        """The readings' own numbers."""
        return rows[:, : len(self._stats) * len(VIEWS) : len(VIEWS)]

    def scales(self, rows: Probs, labels: NDArray[np.intp]) -> tuple[dict[str, Scale], dict[str, float]]:
        """Each number's scale, and how much texts count. The labelled `rows` stand in for rounds lost in a crash."""
        in_order = labels[rows[:, len(self.names) - 1].argsort(kind="stable")]
        stretches = (1 + np.count_nonzero(np.diff(in_order))) / len(set(labels.tolist()))
        trust = min(1.0, stretches - 1)
        scales: list[Scale] = []
        for stats, column in zip(self._stats.values(), self.values_in(rows).T, strict=True):
            values = column[~np.isnan(column)]
            scales += (FeatureStats.of(values.tolist()) if stats.count < len(values) else stats).scales(trust)
        of_events, last = self.events.scales(trust)
        return dict(zip(self.names, [*scales, *of_events, UNUSED], strict=True)), {LAST: last}

    def dump(self) -> Plain:
        return {"stats": msgspec.to_builtins(self._stats), "events": self.events.dump()}

    def load(self, state: Plain) -> None:
        for name in self._stats.keys() & state["stats"].keys():
            self._stats[name] = msgspec.convert(state["stats"][name], FeatureStats)
        if "events" in state:
            self.events.load(state["events"])
