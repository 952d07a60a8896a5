"""An agent's learner together with what it must remember: recent readings, and how far it is in the label log."""

import logging
import math
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from edge_agent.learning import Learner
from hb_maths.checkpoints import CheckpointedModel, Storage, memo_for
from hb_maths.model import Memo, Plain
from protocol import limits
from protocol.messages import Label, Open, Welcome
from protocol.spec import EPISODIC, TaskSpec
from protocol.votes import Event, News, Reading, Vote

from .background_rules import BackgroundRules, Opinions
from .voter import Setup, Voter
from .what_if import Example, WhatIf

log = logging.getLogger(__name__)

GRACE = 600.0  # seconds that readings outlive their time, as the gateway's clock steps back when it crashes


class Standing(Struct):
    """How far an agent is in the rounds and in the label log. It is committed together with the labels."""

    store: int
    last_round: int = 0
    applied: int = 0
    unlearnt: int = 0
    runs: list[tuple[int, int]] = []  # each recent gateway run and the last applied of its labels, the latest last


class RoundRecord(msgspec.Struct, array_like=True):
    """What an agent stores of a round, so that it can learn a label that comes later."""

    run: int  # of the gateway that opened the round
    reading: Reading
    layout: int  # a checksum of the settings under which the memo was made
    memo: Memo
    version: int = 1  # of the learner that made the memo
    opinions: Opinions = {}  # of the rules that run in the background, which are not asked again
    learnt_as: str | None = None  # outlasts the label's entry in the log, so that it is not learnt twice


class StoredLearner:
    """Keeps an agent's learner, its recent readings and its place in the label log on the disk."""

    _spec: TaskSpec
    _replaced_after: int  # the last round of the device whose place this one took, or 0
    _checkpointed: CheckpointedModel[Learner]

    def __init__(self, setup: Setup, journal: Storage, new_id: int, clock: Callable[[], float]) -> None:
        self._setup, self._journal, self._clock = setup, journal, clock
        self._load(new_id)

    def forget(self, new_id: int) -> None:
        """Raises OSError, with nothing changed."""
        self._journal.forget()
        last_round = self.standing.last_round
        self._load(new_id)
        self.standing.last_round = last_round

    def _load(self, new_id: int) -> None:
        setup, journal = self._setup, self._journal
        self.standing = msgspec.convert(journal.get("standing") or {"store": new_id}, Standing)
        features, earlier = sorted(feature.name for feature in setup.features), journal.get("features")
        if earlier and earlier != features:
            new, gone = (
                ", ".join(sorted({*a} - {*b})) or "none" for a, b in ((features, earlier), (earlier, features))
            )
            log.warning("%s: new features, of which nothing is learnt yet: %s; gone: %s", setup.name, new, gone)
        if earlier != features:  # as at the first start, or the next would look like a wipe
            with suppress(OSError), journal.durably():
                journal.put("features", features)
                self._put(self.standing)
        self._joined = False
        self._unsaved = False
        self._safe_before = 0.0

    @property
    def rules(self) -> BackgroundRules:
        return self._voter.background

    @property
    def pending(self) -> int:
        return self._checkpointed.pending if self._joined else 0

    @property
    def due(self) -> float:
        """When to call `learn_some`."""
        return self._checkpointed.due if self._joined else math.inf

    def learn_some(self) -> None:
        self._checkpointed.learn_some()
        self._unsaved = True

    def before_round(self, seconds: float) -> None:
        self._checkpointed.before_round(seconds)

    def join(self, welcome: Welcome) -> None:
        """Take up a new run's description of the task, and its word on where the label log stands.

        Raises ValueError, with nothing changed, if the task's learner cannot be had here.
        """
        if not self._joined or welcome.spec != self._spec:
            self._voter = Voter(self._setup, welcome.spec)
            if self._joined:
                self._checkpointed.save()
            spec = self._spec = welcome.spec
            uniform = msgspec.structs.asdict(spec.uniform)
            features = [{"name": each.name, "range": each.range} for each in self._setup.features]
            shape = (spec.learner, spec.classes, uniform, features, list(self._setup.rules))
            self._layout = zlib.crc32(msgspec.json.encode(shape))
            build = self._voter.new_learner
            self._checkpointed = CheckpointedModel(self._journal, spec.learner, build, self._teach, self._clock)
            self._joined = True
        # After a gateway is restored from a backup, this steps back. What was learnt meanwhile stays: it was true.
        self.standing.applied, self._replaced_after = welcome.applied, welcome.replaced_after
        self._safe_before = 0.0

    def opened(self, opening: Open) -> bool:
        """Note a round. False if it is not a new one."""
        if opening.round <= self.standing.last_round:
            return False
        self.standing.last_round, self._unsaved = opening.round, True
        if self.standing.applied >= opening.labels:  # otherwise a label for an old reading may be on its way
            self._safe_before = opening.time - GRACE
        return True

    @property
    def hears_changes(self) -> bool:
        """Whether the learner wants each change of a sensor at once, as it may ask for a round."""
        return self._joined and self._spec.learner in EPISODIC and not self._spec.lockstep

    def notice(self, events: Sequence[Event]) -> News:
        return self._checkpointed.model.notice(events)

    def vote(self, opening: Open, reading: Reading, events: Sequence[Event], opinions: Opinions) -> tuple[Vote, Memo]:
        self.rules.recall(reading, opinions)
        self._checkpointed.model.replaced = self._replaced_after > 0
        self._checkpointed.model.attend(opening)
        return self._voter.vote(self._checkpointed.model, reading, opening.clock, events)

    def remember(self, opening: Open, reading: Reading, memo: Memo, opinions: Opinions) -> None:
        record = RoundRecord(opening.run, dict(reading), self._layout, memo, self._checkpointed.model.version, opinions)
        self._journal.hold(opening.round, opening.keep_until, msgspec.structs.astuple(record), passing=not opening.key)
        self._unsaved = True

    def asked(self, round: int, until: float) -> None:
        if record := self._journal.held(round):
            self._checkpointed.model.asked(*self._example(self._checkpointed.model, record))
            self._unsaved = True
            self.keep([(round, until)])

    def learn(self, labels: Sequence[Label]) -> None:
        """Apply those that come next in the log. Raises OSError, with nothing applied, if they cannot be stored."""
        standing = msgspec.structs.replace(self.standing)
        runs = dict(standing.runs)
        with self._journal.durably(precious=True):
            for label in labels:
                if label.number == standing.applied + 1:
                    runs.pop(label.run, None)
                    standing.applied = runs[label.run] = label.number
                    record = self._checkpointed.record(label.round)
                    if record and RoundRecord(*record).run == label.opened_by:
                        self._write(label, RoundRecord(*record))
                    elif label.baseline and label.round > self._replaced_after:  # a repair needs no reading
                        self._write(label, RoundRecord(label.opened_by, {}, 0, None))
                    elif label.truth is not None:
                        standing.unlearnt += 1
            if standing.applied > self.standing.applied:
                standing.runs = list(runs.items())[-limits.RUNS :]
                self._put(standing)
        self.standing, self._unsaved = standing, True
        self._checkpointed.catch_up()

    def save(self) -> None:
        """Raises OSError."""
        if self._unsaved:
            with self._journal.durably():
                self._journal.release(self._safe_before)
                self._checkpointed.save()
                self._put(self.standing)
            self._unsaved = False

    def sync(self) -> None:
        """Store the readings so far, and leave the learner's statistics to the next `save`. Raises OSError."""
        self._put(self.standing)
        self._journal.sync()

    def keep(self, questions: Sequence[tuple[int, float]]) -> None:
        """Hold the readings of these rounds until their questions expire. Raises OSError."""
        if questions:
            with self._journal.durably():
                for round, until in questions:
                    self._journal.hold_longer(round, until)
                self._put(self.standing)

    def what_if(self) -> WhatIf:
        return WhatIf(self._setup, self._spec, self._voter, self._checkpointed.model)

    def example_of(self, round: int, opened_by: int) -> Example | None:
        record = self._checkpointed.record(round)
        return self._as_example(record) if record and RoundRecord(*record).run == opened_by else None

    def examples(self, unlabelled: int, labelled: int) -> tuple[list[Example], list[Example]]:
        """Up to so many rounds from all over those that are kept, and so many of the latest labelled ones."""
        held = [each for each in self._journal.some_held(unlabelled) if RoundRecord(*each).learnt_as is None]
        return [*map(self._as_example, held)], [*map(self._as_example, self._journal.latest_entries(labelled))]

    def _as_example(self, stored: Plain) -> Example:
        return Example(*self._example(self._checkpointed.model, stored), RoundRecord(*stored).opinions)

    def _write(self, label: Label, record: RoundRecord) -> None:
        """A gateway that was restored from a backup may send a label again, long after it was learnt."""
        if self._checkpointed.can_take_back(label.round) or label.truth not in (None, record.learnt_as):
            record.learnt_as = label.truth
            truth = [label.baseline, label.round] if label.baseline else label.truth
            self._checkpointed.write(label.round, msgspec.structs.astuple(record), truth)
            self._journal.replace_held(label.round, msgspec.structs.astuple(record))

    def _put(self, standing: Standing) -> None:
        self._journal.put("standing", msgspec.structs.asdict(standing))

    def _teach(self, learner: Learner, record: Plain, truth: Plain) -> None:
        """`truth` is a class, or a word on a machine's baseline with its round."""
        if isinstance(truth, list):
            learner.rebase(*self._example(learner, record), truth[0], truth[1])
        elif truth in self._spec.classes:
            learner.learn(*self._example(learner, record), self._spec.classes.index(truth))

    def _example(self, learner: Learner, stored: Plain) -> tuple[Reading, Memo | None]:
        record = RoundRecord(*stored)
        self.rules.recall(record.reading, record.opinions if record.layout == self._layout else {})
        if record.layout == self._layout:
            return record.reading, memo_for(learner, record.version, record.memo)
        names = (feature.name for feature in self._setup.features)
        return {name: record.reading[name] for name in names if name in record.reading}, None
