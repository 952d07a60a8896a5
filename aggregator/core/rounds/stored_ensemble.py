"""The task's ensemble, kept in step with the label log."""

import zlib
from collections.abc import Callable
from contextlib import suppress

import msgspec

from aggregator.core.context import Context
from aggregator.core.engine import Verdict
from aggregator.fusion.ensemble import Ensemble
from hb_maths.checkpoints import CheckpointedModel, memo_for
from hb_maths.model import Memo, Plain
from protocol.votes import Vote


class RoundRecord(msgspec.Struct, array_like=True):
    """What the gateway stores of a round, so that it can learn a label that comes later."""

    round: int
    layout: int | None = None  # a checksum of the settings under which the memos were made
    memo: Memo = None
    asker_memo: Memo = None
    version: int = 1  # of the ensemble that made the memos


class StoredEnsemble:
    """Keeps the task's ensemble on the disk, with the records of the rounds that it may yet learn from."""

    def __init__(self, context: Context, build: Callable[[], Ensemble]) -> None:
        self._context, self._build = context, build
        settings = context.settings
        fuser = settings.fuser.rpartition(":")[2]  # a user's own may move to another folder
        self._classes, limited = settings.spec.classes, list(map(settings.first_name, settings.max_miss_rate))
        shape = (fuser, settings.clusters, self._classes, limited, settings.fusion)
        self._layout = zlib.crc32(msgspec.json.encode(shape))
        self._checkpointed = CheckpointedModel(context.store, fuser, build, self._teach, context.clock)

    @property
    def ensemble(self) -> Ensemble:
        return self._checkpointed.model

    @property
    def due(self) -> float:
        """The monotonic time for `learn_some`."""
        return self._checkpointed.due

    def learn_some(self) -> None:
        self._checkpointed.learn_some()

    def before_round(self) -> None:
        self._checkpointed.before_round(self._context.settings.deadline)

    def can_take_back(self, round: int) -> bool:
        return self._checkpointed.can_take_back(round)

    def hold(self, round: int, until: float, verdict: Verdict) -> None:
        record = RoundRecord(round, self._layout, verdict.memo, verdict.asker_memo, self.ensemble.version)
        self._context.store.hold(round, until, msgspec.structs.astuple(record))

    def write(self, round: int, truth: str | None) -> None:
        """Inside the label's transaction. `catch_up` follows the commit."""
        stored = self._checkpointed.record(round) or msgspec.structs.astuple(RoundRecord(round))
        self._checkpointed.write(round, stored, truth and self._context.settings.first_name(truth))

    def catch_up(self) -> None:
        self._checkpointed.catch_up()

    def save(self) -> None:
        self._checkpointed.save()

    def asker_memo(self, round: int) -> Memo | None:
        record = RoundRecord(*self._checkpointed.record(round) or [round])
        return record.asker_memo if (record.layout, record.version) == (self._layout, self.ensemble.version) else None

    def forget(self, agent: str) -> None:
        """It is logged like a label, so that going back to a checkpoint does not undo it."""
        with suppress(OSError), self._context.store.durably():
            self._checkpointed.write(None, None, agent)
        self.catch_up()

    def _teach(self, ensemble: Ensemble, stored: Plain, value: str) -> None:
        """An entry of the log is a round's record and its class, or no record and an agent to forget."""
        if stored is None:
            ensemble.forget(value)
            return
        record = RoundRecord(*stored)
        memo = memo_for(ensemble, record.version, record.memo) if record.layout == self._layout else None
        if memo is None:
            memo = self._memo_from_votes(ensemble, record.round)
        if memo is not None and value in self._classes:
            ensemble.learn(memo, self._classes.index(value))

    def _memo_from_votes(self, ensemble: Ensemble, number: int) -> Memo | None:
        """For a round whose own memo is gone, or is from before the settings changed."""
        round, votes = self._context.store.round(number), {}
        for agent, vote in round.detail.votes.items() if round else ():
            assert round
            by_name = dict(zip(round.detail.classes, vote.probs, strict=True))
            probs = [by_name.get(name, 0.0) for name in self._context.settings.classes]
            if total := sum(probs):
                votes[agent] = Vote(tuple(share / total for share in probs), vote.exploring)
        if not votes:
            return None
        twin = self._build()
        twin.load(None, ensemble.learnt())
        return twin.decide(votes)[1]
