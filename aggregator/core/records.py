"""What a task stores, and the storage that its core is given."""

from enum import IntEnum
from typing import Protocol

from msgspec import Struct, to_builtins

from hb_maths.checkpoints import Storage
from protocol.messages import Label
from protocol.public import AlarmState, Code, Receipt, Why
from protocol.votes import Condition


class Kept(IntEnum):
    """Why a round is still stored, which says for how long."""

    TIMED = 0
    SAMPLE = 1  # the one in a minute that outlasts thinning, or one that was asked about
    KEYED = 2
    LABELLED = 3


class StoredVote(Struct, array_like=True):
    """What is stored of one agent's vote, with its share of the decision."""

    probs: tuple[float, ...]
    exploring: bool
    weight: float
    interval: tuple[float, float] | None = None
    condition: Condition | None = None


class Detail(Struct, array_like=True, omit_defaults=True):
    """Why a decision fell as it did."""

    classes: tuple[str, ...]  # at that time; every `probs` is in this order
    probs: tuple[float, ...]
    votes: dict[str, StoredVote]
    abstained: dict[str, str]
    left_out: list[str]
    reason: str | None
    unusual: float = 0.0  # the most that any agent's readings were, in standard deviations
    state: str | None = None  # what the `state` topic went on saying, if not the decision
    by: str | None = None  # the agent whose alarm or rule alone settled it
    code: Code | None = None  # of the reason
    event: float = 0.0  # the running time of the last event of any agent
    novelty: float = 0.0  # the most of any vote
    stretch: tuple[float, float] | None = None  # that its question is about, in wall time
    guess: int = 0  # the class of that stretch in hindsight


class Round(Struct):
    """A decided round, as it is stored."""

    number: int
    run: int
    count: int  # rounds decided, with this one
    at: float  # running time
    wall: float
    key: str | None
    kept: Kept
    decision: str | None
    confidence: float  # of the likeliest class, even if that was not decided; 0 without votes
    detail: Detail
    why: Why | None = None
    open_until: float | None = None  # while its question is open
    moved_to: int | None = None  # the round that got the label, when its question was answered about now


class RunningSpan(Struct):
    """An answer's span that has not ended. A newer one takes its place, and one without a truth stands for none."""

    truth: str = ""
    times: list[float] = []  # running times; the first round from each on is labelled
    end: float = 0.0
    end_wall: float = 0.0
    start_wall: float = 0.0
    given_wall: float = 0.0
    id: str = "span"  # of its answer, by which its labels can be taken back
    after_label: int = 0  # the length of the label log when it was given

    def save(self, store: Storage) -> None:
        store.put("plan", to_builtins(self))


class AlarmStep(Struct, frozen=True):
    """One line of an alarm's history."""

    wall: float
    event: str
    state: AlarmState  # that it led to
    by: str | None  # None for the gateway's own steps, and where nobody was named
    text: str | None
    round: int | None  # of the label that has moved the baseline, which a withdrawal can name


class Store(Storage, Protocol):
    """What a task's core stores through: rounds, questions, labels and receipts."""

    @property
    def fault(self) -> str: ...
    @property
    def from_copy(self) -> bool: ...

    def adopt(self) -> None: ...

    def put_round(self, round: Round) -> None: ...
    def round(self, number: int) -> Round | None: ...
    def latest_round(self, key: str | None = None) -> Round | None: ...
    def earlier_part(self, key: str, decided_by: float, opened_by: float) -> Round | None: ...
    def latest_round_by(self, wall: float) -> Round | None: ...
    def teachable_near(self, wall: float, start: float, end: float, now: float) -> Round | None: ...
    def samples_since(self, at: float) -> list[Round]: ...
    def drop_rounds(self, kept: Kept, before: float) -> None: ...

    def open_questions(self, limit: int) -> list[Round]: ...
    def open_question(self, round: Round) -> None: ...
    def close_question(self, number: int, moved_to: int | None = None) -> None: ...
    def reopen_question(self, round: Round) -> None: ...

    def add_label(self, label: Label, replaces: int | None, wall: float, spot_check: bool, by: str | None) -> None: ...
    def label_of(self, round: int) -> tuple[Label, bool] | None: ...
    def labelled_between(self, start: float, end: float, limit: int) -> list[Round]: ...
    def latest_standing_label(self) -> Label | None: ...
    def labels_after(self, number: int, limit: int) -> list[Label]: ...
    def last_label(self, run: int | None = None) -> int: ...

    def note_answer(self, id: str | None, round: int, was: str | None, *, changed: bool) -> None: ...
    def free_answer_id(self, id: str) -> None: ...
    def answered_rounds(self, id: str) -> list[Round]: ...
    def take_back(self, id: str, round: int, label: str | None) -> str | None: ...

    def add_alarm_step(self, step: AlarmStep) -> None: ...

    def receipt(self, answer_id: str) -> Receipt | None: ...
    def put_receipt(self, answer_id: str, receipt: Receipt) -> None: ...
