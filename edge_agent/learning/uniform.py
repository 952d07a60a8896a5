"""`learner = "uniform"`: the paper's IUP, with one constant rule for each class and any that the user gave.

The grid changes when the doubling trick raises m, when a range is learnt, and when the features change. The new grid
is filled from the latest labels, which are kept for that. With a horizon and declared ranges it never changes.
"""

from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hb_maths import bounds
from hb_maths.intervals import hoeffding
from hb_maths.model import Memo, Plain, chance
from protocol.spec import TaskSpec
from protocol.votes import Reading, Vote

from .base import Feature, GivenRule, Learner
from .control_chart import ControlChart, numbers_in, published
from .grid import BELOW, Grid, Range, Values, learn_range
from .iup import IUP, NOT_UPDATED, Cell, Counts, Outcomes, most_accurate

KEPT = 1024  # labels kept to fill a new grid; ranges are learnt at each power of two up to this, then frozen
STRAY_FADE = 0.99  # a label, so that strays are counted over about the last hundred
STRAY_LIMIT = 10.0  # so many recent labels far outside a frozen range have it learnt again
SILENT = -1  # the class of a given rule that has nothing to say


class Uniform(Learner):
    """Runs the paper's learner. Rules are numbered with the constant ones first, so that rule y says class y."""

    _grid: Grid
    _iup: IUP
    _strays: list[float]  # for each feature: recent labels far outside its range
    _places: NDArray[np.int64] | None  # the cells of `_iup` as one array, made when needed

    def __init__(
        self,
        spec: TaskSpec,
        features: Sequence[Feature],
        rules: Mapping[str, GivenRule] | None = None,
        name: str = "",
    ) -> None:
        super().__init__(spec, sorted(features, key=lambda feature: feature.name), rules, name)
        self._settings = spec.uniform
        self._names = [feature.name for feature in self.features]
        self._rule_names = [f"class {name}" for name in spec.classes] + [f"rule {name}" for name in self.rules]
        self._constants = list(range(len(spec.classes)))
        self._certain = [tuple(row) for row in np.eye(len(spec.classes)).tolist()]
        self._t = self._labels = 0
        self._chart = ControlChart(self._names)  # only to publish how unusual a round is
        self._doubled = bounds.doubled(1)
        self._kept: deque[tuple[Values, Outcomes]] = deque(maxlen=KEPT)
        self._new_grid([None] * len(self._names))

    def predict(self, x: Reading, clock: float = 0.0) -> tuple[Vote, Memo]:
        self._t += 1
        given = self._ask_given(x)
        says = self._constants + given
        rules = [f for f, y in enumerate(says) if y != SILENT]
        p = self._grid.cell([x.get(name) for name in self._names])
        counts = N, right = self._iup.counts(p)
        under_explored = self._iup.under_explored(p, rules, self._control())
        if self._settings.explores_at_random:
            choices = under_explored or most_accurate(counts, rules)
        else:
            choices = most_accurate(counts if any(N) else self._nearest_counts(p), rules)
            choices = [f for f in choices if f not in self._constants] or choices  # a tie goes to the user's rule
        a = choices[int(chance(self.spec.seed, self.name, self._t) * len(choices)) if len(choices) > 1 else 0]
        interval, guess = hoeffding(right[a], N[a], among=len(says)), a in self._constants and not right[a]
        unusual = self._chart.watch(numbers_in(x, self._names))
        vote = Vote(self._certain[says[a]], bool(under_explored), interval, unusual=published(unusual), guess=guess)
        return vote, [self._t, a, *given]

    def learn(self, x: Reading, memo: Memo | None, y: int) -> None:
        t, a, *given = memo or [0, None, *self._ask_given(x)]
        every = a is None or self._settings.update == "all"
        outcomes = [
            int(said == y) if said != SILENT and (every or f == a) else NOT_UPDATED
            for f, said in enumerate(self._constants + given)
        ]
        values = [x.get(name) for name in self._names]
        p = self._grid.cell(values)
        self._kept.append((values, outcomes))
        self._labels += 1
        t = max(t, self._labels)  # another learner's label has no round, but each label had one of its own
        if t >= self._doubled:
            self._doubled = bounds.doubled(t + 1)
            self._m = self._partition_size()
        if self._ranges_are_due(p):
            self._new_grid([learn_range(column) for column in zip(*(kept for kept, _ in self._kept), strict=True)])
        elif self._m != self._grid.m:
            self._new_grid(self._grid.ranges)
        else:
            if p not in self._iup.cells:
                self._places = None
            self._iup.update(p, outcomes)

    def _ask_given(self, x: Reading) -> list[int]:
        return [SILENT if (probs := rule(x)) is None else int(np.argmax(probs)) for rule in self.rules.values()]

    def _control(self) -> float:
        settings = self._settings
        D = bounds.control(self._t, len(self._names), settings.alpha) if settings.control is None else settings.control
        return settings.control_scale * D

    def _partition_size(self) -> int:
        settings = self._settings
        return settings.m or bounds.partition_size(settings.horizon or self._doubled, len(self._names), settings.alpha)

    def _nearest_counts(self, p: Cell) -> Counts:
        """What the nearest cells with labels know, for a best guess in one that has none."""
        if not self._iup.cells:
            return self._iup.counts(p)
        if self._places is None:
            self._places = np.array(list(self._iup.cells), dtype=np.int64)
        N, right = np.sum([self._iup.cells[near] for near in self._grid.nearest(p, self._places)], axis=0).tolist()
        return N, right

    def _ranges_are_due(self, p: Cell) -> bool:
        if all(feature.range for feature in self.features):
            return False
        far = (BELOW, self._grid.m)
        self._strays = [STRAY_FADE * strays + (place in far) for strays, place in zip(self._strays, p, strict=True)]
        return (self._labels <= KEPT and self._labels.bit_count() == 1) or max(self._strays) > STRAY_LIMIT

    def _new_grid(self, ranges: Sequence[Range | None]) -> None:
        self._m = self._partition_size()
        self._grid = Grid(self.features, self._m, ranges)
        self._iup = IUP(len(self._rule_names))
        self._strays = [0.0] * len(self._names)
        self._places = None
        for values, outcomes in self._kept:
            self._iup.update(self._grid.cell(values), outcomes)

    def seen(self) -> Plain:
        return {"rounds": self._t, "baseline": self._chart.dump()}

    def learnt(self) -> Plain:
        cells, rules = self._iup.cells, len(self._rule_names)
        counts = np.array(list(cells.values()), dtype=np.int64).reshape(-1, 2, rules)
        outcomes = np.array([outcomes for _, outcomes in self._kept], dtype=np.int8).reshape(-1, rules)
        return {
            "labels": self._labels,
            "doubled": self._doubled,
            "m": self._grid.m,
            "features": {
                name: {
                    "range": limits and list(limits),
                    "strays": self._strays[i],
                    "places": np.array([cell[i] for cell in cells], dtype=np.int64),
                    "kept": [values[i] for values, _ in self._kept],
                }
                for i, (name, limits) in enumerate(zip(self._names, self._grid.ranges, strict=True))
            },
            "rules": {
                name: {"counts": counts[:, :, f].copy(), "kept": outcomes[:, f].copy()}
                for f, name in enumerate(self._rule_names)
            },
        }

    def load(self, seen: Plain, learnt: Plain) -> None:
        self._t = seen["rounds"] if seen else 0
        if seen and "baseline" in seen:
            self._chart.load(seen["baseline"])
        if not learnt:
            return
        self._labels, self._doubled = learnt["labels"], learnt["doubled"]
        some_rule = next(iter(learnt["rules"].values()))
        new_rule = {"counts": np.zeros_like(some_rule["counts"]), "kept": np.full_like(some_rule["kept"], NOT_UPDATED)}
        new_feature = {"range": None, "kept": [None] * len(some_rule["kept"])}
        rules = [learnt["rules"].get(name, new_rule) for name in self._rule_names]
        features = [learnt["features"].get(name, new_feature) for name in self._names]
        for i, outcomes in enumerate(np.stack([rule["kept"] for rule in rules], axis=1).tolist()):
            self._kept.append(([feature["kept"][i] for feature in features], outcomes))
        ranges = [feature["range"] and tuple(feature["range"]) for feature in features]
        self._new_grid(ranges)
        if (learnt["m"], set(learnt["features"]), ranges) == (self._m, set(self._names), self._grid.ranges):
            counts = np.stack([rule["counts"] for rule in rules], axis=2).tolist()
            places = [feature["places"].tolist() for feature in features]
            self._iup.cells = {tuple(axis[i] for axis in places): (N, right) for i, (N, right) in enumerate(counts)}
            self._strays = [feature["strays"] for feature in features]
