"""The task's ensemble, and the lessons that it has had."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import msgspec

from aggregator.fusion.ensemble import Ensemble
from hb_maths.checkpoints import CheckpointedModel, memo_for
from hb_maths.model import Memo, Plain
from protocol.votes import Vote

from .context import Context
from .rounds import OpenRound


class RoundRecord(NamedTuple):
    """What the gateway stores of a round, so that it can learn a label that comes later."""

    round: int
    layout: int | None = None  # a checksum of the settings under which the memos were made
    memo: Memo = None
    asker_memo: Memo = None
    version: int = 1  # of the ensemble that made the memos


class Judge:
    """What is held of a round is `[number, layout, the ensemble's memo, the asker's memo]`."""

    def __init__(self, context: Context, build: Callable[[], Ensemble]) -> None:
        self._context, self._build = context, build
        settings = context.settings
        fuser = settings.fuser.rpartition(":")[2]  # a user's own may move to another folder
        shape = (fuser, settings.clusters, settings.classes, list(settings.max_miss_rate), settings.fusion)
        self._layout = zlib.crc32(msgspec.json.encode(shape))
        self.checkpointed = CheckpointedModel(context.store, fuser, build, self._teach)

    @property
    def ensemble(self) -> Ensemble:
        return self.checkpointed.model

    def hold(self, round: OpenRound, until: float, memo: Memo, asker_memo: Memo) -> None:
        record = RoundRecord(round.number, self._layout, memo, asker_memo, self.ensemble.version)
        self._context.store.hold(round.number, until, record)

    def write(self, round: int, truth: str | None) -> None:
        """Inside the label's transaction. `lessons.study` follows the commit."""
        material = self.checkpointed.record(round) or RoundRecord(round)
        self.checkpointed.write(round, material, truth)

    def asker_memo(self, round: int) -> Memo | None:
        record = RoundRecord(*self.checkpointed.record(round) or [round])
        return record.asker_memo if (record.layout, record.version) == (self._layout, self.ensemble.version) else None

    def forget(self, agent: str) -> None:
        """A lesson like any other, so that going back to a checkpoint does not undo it."""
        with suppress(OSError), self._context.store.durably():
            self.checkpointed.write(None, None, agent)
        self.checkpointed.catch_up()

    def _teach(self, ensemble: Ensemble, material: Plain, lesson: Plain) -> None:
        if material is None:
            ensemble.forget(lesson)
            return
        record = RoundRecord(*material)
        classes = self._context.settings.classes
        memo = memo_for(ensemble, record.version, record.memo) if record.layout == self._layout else None
        if memo is None:
            memo = self._memo_from_votes(ensemble, record.round)
        if memo is not None and lesson in classes:
            ensemble.learn(memo, classes.index(lesson))

    def _memo_from_votes(self, ensemble: Ensemble, number: int) -> Memo | None:
        """For a round whose own memo is gone, or is from before the settings changed."""
        round, votes = self._context.store.round(number), {}
        for agent, cast in round.detail.votes.items() if round else ():
            assert round
            by_name = dict(zip(round.detail.classes, cast.probs, strict=True))
            probs = [by_name.get(name, 0.0) for name in self._context.settings.classes]
            if total := sum(probs):
                votes[agent] = Vote(tuple(share / total for share in probs), cast.exploring)
        if not votes:
            return None
        twin = self._build()
        twin.load(None, ensemble.learnt())
        return twin.decide(votes)[1]
