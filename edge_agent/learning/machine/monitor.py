"""The learner of `preset = "machine"`. docs/learner.md explains it."""

import math
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from msgspec import Struct

from hb_maths.model import Memo, Plain, Probs
from protocol.messages import Baseline as Word
from protocol.messages import Open
from protocol.spec import TaskSpec
from protocol.votes import ALARM, MOST_UNUSUAL, UNUSUAL, WARNING, Condition, Level, Reading, Vote

from ..base import Feature, GivenRule, Learner
from ..control_chart import numbers_in, published
from .baseline import Baseline
from .baselines import Baselines
from .commissioning import DAY
from .teachings import Finding, Teachings, finding_in
from .watch import Watch

SAMPLE = 55.0  # seconds; readings that come sooner than this are passed over
LONGEST_STEP = 3600.0  # seconds that one reading stands for
CLEAR = 2.5  # the distance under which a warning or an alarm ends


class _Now(Struct):
    """Where the monitor stands. Times are the task's."""

    round: int = 0
    time: float = 0.0
    sampled_at: float | None = None
    step: float = 60.0  # between the last two samples
    raised: Level = "well"
    asked_at: float | None = None  # about the new way of running that still lasts
    watched: list[int] = []  # which baseline and teachings the watch began under


class Monitor(Learner):
    """Reports a machine's condition, and votes for a fault while that is an alarm."""

    def __init__(
        self, spec: TaskSpec, features: Sequence[Feature], rules: Mapping[str, GivenRule] | None = None, name: str = ""
    ) -> None:
        super().__init__(spec, features, rules, name)
        self._names = sorted(feature.name for feature in features)
        self._normal = spec.classes.index(spec.normal or spec.classes[0])
        self._baselines, self._teachings, self._now = Baselines(self._names), Teachings(), _Now()
        self._watch: Watch | None = None
        self._baseline: Baseline | None = None  # with the teachings
        self._attended = False

    def attend(self, opening: Open) -> None:
        self._now.round, self._now.time, self._attended = opening.round, opening.time, True

    def predict(self, x: Reading, clock: float = 0.0) -> tuple[Vote, Memo]:
        """Without `attend`, rounds are a minute apart."""
        now = self._now
        if not self._attended:
            now.round, now.time = now.round + 1, now.time + 60
        if self.replaced and not (self._baselines.fitted or self._teachings.vouched):
            return self._vote(x, Condition("no-baseline", commissioned=0.0), None), None
        self._choose_baseline()
        if now.sampled_at is None or not 0 <= now.time - now.sampled_at < SAMPLE:
            self._sample(x)
        progress = round(self._baselines.progress(self._repair), 2)
        if not (self._baseline and self._watch):
            return self._vote(x, Condition("commissioning", commissioned=progress), None), None
        condition, finding = self._assess(x, self._baseline, self._watch, progress)
        return self._vote(x, condition, finding), finding and msgspec.to_builtins(finding)

    @property
    def _repair(self) -> int:
        return self._teachings.repairs[-1]

    def _choose_baseline(self) -> None:
        """The latest that is fitted. When that or a teaching changes, nothing stands against the machine any more."""
        teachings, fitted = self._teachings, self._baselines.fitted
        since = next(filter(fitted.__contains__, reversed(teachings.repairs)), None)
        if since is None:
            self._baseline = self._watch = None
            return
        is_final = int(self._baselines.progress(since) == 1)
        watched = [since, is_final, self._repair, sum(each.round for _, each in teachings.normal)]
        if watched != self._now.watched or not self._baseline:
            self._baseline = teachings.widened(fitted[since], since)
        if watched != self._now.watched or not self._watch:
            is_same = self._watch and watched[:2] == self._now.watched[:2]
            self._watch = self._watch.afresh() if self._watch and is_same else Watch.of(self._baseline)
            self._now.watched, self._now.raised = watched, "well"

    def _sample(self, x: Reading) -> None:
        now, baseline, watch = self._now, self._baseline, self._watch
        step = now.step if now.sampled_at is None else now.time - now.sampled_at
        is_gap = not 0 < step <= 3 * now.step
        seconds = min(now.step if is_gap else step, LONGEST_STEP)
        now.sampled_at, now.step = now.time, max(step, SAMPLE)
        if baseline and watch:
            values = np.array(numbers_in(x, baseline.names))
            if self._starts_for_the_first_time(baseline, values):
                self._baselines.restart(self._repair)
                self._baseline = self._watch = None
            else:
                watch.follow(baseline, values, now.time, seconds, after_gap=is_gap)
        if self._baselines.progress(self._repair) < 1 and now.raised != "alarm":
            self._baselines.add(self._repair, now.time, seconds, np.array(numbers_in(x, self._names)))

    def _starts_for_the_first_time(self, baseline: Baseline, values: Probs, times: float = 8.0) -> bool:
        """It may have stood still all through commissioning, as over a weekend. Then most sensors leap from near 0."""
        if self._now.time - baseline.time > 5 * DAY or not np.isnan(baseline.resting_limits).all():
            return False
        leaps = np.count_nonzero(values > times * (np.abs(baseline.centres) + baseline.spreads).max(0))
        return bool(leaps >= max(2, len(values) / 2))

    def _assess(
        self, x: Reading, baseline: Baseline, watch: Watch, progress: float
    ) -> tuple[Condition, Finding | None]:
        now, is_final = self._now, self._now.watched[1]
        distances = {name: z if is_final else z / 2 for name, z in watch.distances(baseline).items()}
        distance = max(map(abs, distances.values()))
        if distance >= ALARM:
            now.raised = "alarm"
        elif distance < CLEAR:
            now.raised = "well"
        elif distance >= WARNING and now.raised == "well":
            now.raised = "warning"

        numeric = {name for name, value in x.items() if not isinstance(value, str)}
        needs_baseline = progress == 1 and not numeric <= {*baseline.names} <= {*self._names}
        running, level = watch.duty.running is not False, now.raised
        is_new = level != "alarm" and (needs_baseline or (progress == 1 and watch.is_new))
        if is_new:
            level = "new-mode"
        elif level == "well" and running and not numeric >= {*baseline.names} & {*self._names}:
            level = "unsure"
        shown = min(MOST_UNUSUAL, math.floor(2 * distance) / 2)
        if distance < CLEAR and not is_new:
            return Condition(level, shown, running=running, commissioned=progress), None
        points = [dict(zip(baseline.names, each.T.tolist(), strict=True)) for each in watch.points_off(CLEAR)]
        finding = Finding(now.round, distances, points, watch.duty_values, is_new, needs_baseline)
        sensor, side = watch.culprit(baseline, distances)
        return Condition(level, shown, sensor, "high" if side > 0 else "low", running, progress), finding

    def _vote(self, x: Reading, condition: Condition, finding: Finding | None) -> Vote:
        """A user's rule that names a fault raises it too. Only a new way of running is worth a question."""
        classes, now, y = self.spec.classes, self._now, self._normal
        if condition.level == "alarm" and finding:
            taught = self._teachings.likeliest_fault(finding.distances)
            y = classes.index(taught) if taught in classes else int(self._normal == 0)
        for probs in (rule(x) for rule in self.rules.values()):
            if probs is not None and probs[self._normal] < 0.5:
                y = int(probs.argmax())
        is_new = condition.level == "new-mode"
        return Vote(
            tuple(float(each == y) for each in range(len(classes))),
            exploring=is_new and (now.asked_at is None or now.time - now.asked_at > DAY / 4),
            novelty=float(is_new),
            unusual=max(published(condition.distance), UNUSUAL * is_new),
            alarm=float(y != self._normal),
            guess=condition.level == "no-baseline" and y == self._normal,
            condition=condition,
        )

    def asked(self, x: Reading, memo: Memo | None) -> None:
        self._now.asked_at = self._now.time

    def learn(self, x: Reading, memo: Memo | None, y: int) -> None:
        """An ordinary `ok` adds a new way of running, and moves nothing else."""
        finding = finding_in(memo)
        if finding and y != self._normal:
            self._teachings.name(finding, self.spec.classes[y])
        elif finding and finding.is_new:
            self._teachings.accept(finding)

    def rebase(self, x: Reading, memo: Memo | None, word: Word, round: int) -> None:
        self._teachings.vouched = True
        if word == "repaired":
            self._teachings.repairs.append(round)
        elif finding := finding_in(memo):
            self._teachings.accept(finding)

    def seen(self) -> Plain:
        watch = self._watch and self._watch.dump()
        return {"now": msgspec.to_builtins(self._now), "baselines": self._baselines.dump(), "watch": watch}

    def learnt(self) -> Plain:
        return msgspec.to_builtins(self._teachings)

    def load(self, seen: Plain, learnt: Plain) -> None:
        if seen:
            self._now = msgspec.convert(seen["now"], _Now)
            self._baselines.load(seen["baselines"])
            self._watch = seen["watch"] and Watch.load(seen["watch"])
        if learnt:
            self._teachings = msgspec.convert(learnt, Teachings)
