"""A model kept as a checkpoint plus the labels since, so that it survives a crash and a label can be taken back."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Generic, Protocol, TypeVar

from .model import Memo, Model, Plain

M = TypeVar("M", bound=Model)

SPACING = 50  # labels between checkpoints; undoing the latest label learns at most this many again
REACH = 500  # labels that can still be taken back; an older correction is learnt as one more label


class Storage(Protocol):
    """What a core stores through. A failed write is lost in silence, except inside `durably`, which raises OSError."""

    def durably(self, *, precious: bool = False) -> AbstractContextManager[None]: ...
    def get(self, name: str) -> Plain: ...
    def put(self, name: str, data: Plain) -> None: ...
    def hold(self, id: int, until: float, data: Plain) -> None: ...
    def hold_longer(self, id: int, until: float) -> None: ...
    def held(self, id: int, now: float = 0.0) -> Plain: ...
    def release(self, before: float) -> None: ...
    def append(self, id: int | None, data: Plain, value: Plain) -> None: ...
    def amend(self, position: int, value: Plain, *, spacing: int) -> None: ...
    def entry(self, id: int) -> tuple[int, Plain, Plain] | None: ...
    def entries_after(self, position: int) -> list[tuple[int, Plain, Plain]]: ...
    def checkpoint(self, kind: str) -> tuple[int, Plain]: ...
    def base_checkpoint(self) -> tuple[int, str, Plain] | None: ...
    def checkpoint_position(self, kind: str) -> int: ...
    def put_checkpoint(self, position: int, kind: str, data: Plain, *, spacing: int, oldest: int) -> None: ...


class CheckpointedModel(Generic[M]):
    """Keeps a model in step with a stored log of labelled rounds. `write` to the log, commit, then `catch_up`.

    Dumps are stored under the model's `name` and version. Under another name or version, the model learns the labels
    that are still in the log again. What an older version had learnt before those comes through `Model.upgrade`.
    """

    model: M
    _position: int

    def __init__(
        self, storage: Storage, name: str, build: Callable[[], M], teach: Callable[[M, Plain, Plain], None]
    ) -> None:
        self._storage, self._name, self._build, self._teach = storage, name, build, teach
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
        self._load(seen)
        self.catch_up()

    def record(self, round: int) -> Plain:
        """What is still stored of a round, or None."""
        entry = self._storage.entry(round)
        return entry[1] if entry else self._storage.held(round)

    def write(self, round: int | None, record: Plain, truth: Plain) -> None:
        """A second truth for a round takes the place of the first, and None withdraws it."""
        entry = None if round is None else self._storage.entry(round)
        if entry is None:
            if truth is not None:
                self._storage.append(round, record, truth)
        elif entry[2] != truth:
            self._storage.amend(entry[0], truth, spacing=SPACING)
            self._amended = True

    def catch_up(self) -> None:
        if self._amended:
            seen, self.model = self.model.seen(), self._build()
            self._load(seen)
        for position, record, truth in self._storage.entries_after(self._position):
            self._position = position
            if truth is not None:
                self._teach(self.model, record, truth)
            if position % SPACING == 0:
                self._checkpoint(position, self.model.learnt())

    def save(self) -> None:
        self._storage.put("seen", [self._kind, self.model.seen()])
        if self._storage.checkpoint_position(self._kind) != self._position:
            self._checkpoint(self._position, self.model.learnt())

    def _load(self, seen: Plain) -> None:
        self._position, learnt = self._storage.checkpoint(self._kind)
        self._amended = False
        self.model.load(seen, learnt)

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
