"""A model kept as a checkpoint plus the labels since, so that it survives a crash and a label can be taken back."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Generic, Protocol, TypeVar

from .model import Memo, Model, Plain

M = TypeVar("M", bound=Model)

SPACING = 50  # labels between checkpoints; undoing the latest label learns at most this many again
REACH = 500  # labels over which checkpoints are kept; an older correction learns the whole log again
PAGE = 100  # entries that are read at once
SLICE = 0.05  # seconds of learning, after which other work gets its turn
BURST = 5  # corrections are a burst when their gaps are under this many times the work that the first one caused


class Storage(Protocol):
    """What a core stores through. A failed write is lost in silence, except inside `durably`, which raises OSError."""

    def durably(self, *, precious: bool = False) -> AbstractContextManager[None]:
        """Also stores all earlier writes. What is `precious` soon gets a good copy."""

    def sync(self) -> None:
        """Store all writes so far. Raises OSError."""

    def forget(self) -> None:
        """Start afresh, after making a backup. Raises OSError."""

    def get(self, name: str) -> Plain: ...
    def put(self, name: str, data: Plain) -> None: ...
    def hold(self, id: int, until: float, data: Plain, *, passing: bool = False) -> None:
        """What is `passing` is left out of the good copy, until it is held longer or replaced."""

    def hold_longer(self, id: int, until: float) -> None: ...
    def replace_held(self, id: int, data: Plain) -> None: ...
    def held(self, id: int, now: float = 0.0) -> Plain: ...
    def some_held(self, count: int) -> list[Plain]: ...
    def latest_entries(self, count: int) -> list[Plain]: ...
    def release(self, before: float) -> None: ...
    def append(self, id: int | None, data: Plain, value: Plain) -> None: ...
    def amend(self, position: int, value: Plain, *, spacing: int) -> None: ...
    def entry(self, id: int) -> tuple[int, Plain, Plain] | None: ...
    def entries_after(self, position: int, limit: int) -> list[tuple[int, Plain, Plain]]: ...
    def last_position(self) -> int: ...
    def checkpoint(self, kind: str) -> tuple[int, Plain]: ...
    def base_checkpoint(self) -> tuple[int, str, Plain] | None: ...
    def checkpoint_position(self, kind: str) -> int: ...
    def put_checkpoint(self, position: int, kind: str, data: Plain, *, spacing: int, oldest: int) -> None: ...


class CheckpointedModel(Generic[M]):
    """Keeps a model in step with a stored log of labelled rounds. `write` to the log, commit, then `catch_up`.

    Learning is done in slices of time, by `clock`. The owner calls `learn_some` when `due` comes. After a correction a
    second model learns the log again from a checkpoint, and the first stays in use until the second has caught up.

    Dumps are stored under the model's `name` and version. Under another name or version, the model learns the log
    again. If the log has lost its start, what an older version had learnt before it comes through `Model.upgrade`.
    """

    model: M
    _learning: M  # the same, unless the log is being learnt again
    _position: int  # of the last entry that `_learning` has learnt
    _last: int  # the position of the log's last entry, when it was last read
    _must_rewind: bool  # an entry that it has learnt was changed

    def __init__(
        self,
        storage: Storage,
        name: str,
        build: Callable[[], M],
        teach: Callable[[M, Plain, Plain], None],
        clock: Callable[[], float],
    ) -> None:
        self._storage, self._name, self._build, self._teach = storage, name, build, teach
        self._clock, self.due = clock, math.inf
        self._todo: deque[tuple[int, Plain, Plain]] = deque()
        self._spent, self._burst_gap, self._burst_until = 0.0, 0.0, -math.inf
        self.model = build()
        self._kind = self._kind_of(self.model.version)
        if (base := storage.base_checkpoint()) and not storage.checkpoint_position(self._kind):
            position, kind, learnt = base
            if version := self._older_version(kind):
                self._checkpoint(position, self.model.upgrade(version, None, learnt)[1])
        kind, seen = storage.get("seen") or (self._kind, None)
        if kind != self._kind:
            version = self._older_version(kind)
            seen = self.model.upgrade(version, seen, None)[0] if version else None
        self._last = 0
        self._start_from_checkpoint(self.model, seen)
        self.learn_some()

    @property
    def pending(self) -> int:
        """Entries of the log that `model` does not reflect yet; at least 1 while it is behind."""
        return max(self._last - self._position, int(self._must_rewind))

    def record(self, round: int) -> Plain:
        """What is still stored of a round, or None."""
        entry = self._storage.entry(round)
        return entry[1] if entry else self._storage.held(round)

    def can_take_back(self, round: int) -> bool:
        return self._storage.entry(round) is not None

    def write(self, round: int | None, record: Plain, truth: Plain) -> None:
        """A second truth for a round takes the place of the first, and None withdraws it."""
        entry = None if round is None else self._storage.entry(round)
        if entry is None:
            if truth is not None:
                self._storage.append(round, record, truth)
        elif entry[2] != truth:
            self._storage.amend(entry[0], truth, spacing=SPACING)
            self._must_rewind |= entry[0] <= self._position
            self._todo.clear()

    def catch_up(self) -> None:
        """Learn what was written, unless it is one of a burst of corrections, which are then learnt together."""
        if self._must_rewind and (now := self._clock()) < self._burst_until:
            self.due = self._burst_until = now + self._burst_gap
        else:
            self.learn_some()

    def before_round(self, seconds: float) -> None:
        """Use some of the time that a round allows, so that it is decided by a model that is up to date."""
        if self.pending and seconds >= 3 * max(SLICE, self._spent):
            self.learn_some()

    def learn_some(self) -> None:
        """Learn for one slice of time, and set `due` so that as long again is left for other work."""
        start, rewinds = self._clock(), self._must_rewind
        self.due = start + SLICE  # stands if an exception ends this
        if rewinds:
            self._start_from_checkpoint(self._build(), self.model.seen())
        self._last = self._storage.last_position()
        while self._position < self._last:
            self._todo = self._todo or deque(self._storage.entries_after(self._position, PAGE))
            self._learn(*self._todo.popleft())
            if self._clock() - start >= SLICE:
                break
        is_behind = self._position < self._last
        if not is_behind and self._learning is not self.model:
            if not rewinds:  # the model in use may have seen rounds meanwhile
                learnt, self._learning = self._learning.learnt(), self._build()
                self._learning.load(self.model.seen(), learnt)
            self.model = self._learning
        end = self._clock()
        self._spent = end - start
        self.due = end + self._spent if is_behind else math.inf
        if rewinds:
            self._burst_gap = BURST * min(SLICE, self._spent)
            self._burst_until = end + self._burst_gap

    def save(self) -> None:
        self._storage.put("seen", [self._kind, self.model.seen()])
        if not self._must_rewind and self._storage.checkpoint_position(self._kind) != self._position:
            self._checkpoint(self._position, self._learning.learnt())

    def _start_from_checkpoint(self, model: M, seen: Plain) -> None:
        position, learnt = self._storage.checkpoint(self._kind)
        model.load(seen, learnt)
        self._todo.clear()
        self._learning, self._position, self._must_rewind = model, position, False

    def _learn(self, position: int, record: Plain, truth: Plain) -> None:
        self._position = position
        if truth is not None:
            self._teach(self._learning, record, truth)
        if position % SPACING == 0:
            self._checkpoint(position, self._learning.learnt())

    def _checkpoint(self, position: int, learnt: Plain) -> None:
        oldest = (position - REACH) // SPACING * SPACING
        self._storage.put_checkpoint(position, self._kind, learnt, spacing=SPACING, oldest=oldest)

    def _kind_of(self, version: int) -> str:
        return self._name if version == 1 else f"{self._name}@{version}"

    def _older_version(self, kind: str) -> int | None:
        name, _, version = kind.partition("@")
        return int(version or 1) if name == self._name and int(version or 1) < self.model.version else None


def memo_for(model: Model, version: int, memo: Memo) -> Memo | None:
    """A stored memo in the form that `model` reads, or None."""
    if version == model.version or memo is None:
        return memo
    return model.upgrade_memo(version, memo) if version < model.version else None
