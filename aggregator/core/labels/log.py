"""The label log. An answer's labels are committed to it together, or not at all.

Only a span over hundreds of labels may take several commits, so that rounds are decided between them. Its receipt comes
with the last, and if it is cut short, sending it again does the rest.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from aggregator.core.context import Context
from aggregator.core.records import Round, RunningSpan
from aggregator.core.rounds.stored_ensemble import StoredEnsemble
from protocol.errors import BadMessage
from protocol.messages import Baseline, Label
from protocol.public import Answer, Outcome, Receipt

from . import endings

TOGETHER = 200  # rounds that one commit takes at least
SLICE = 0.05  # seconds, after which it takes no more
WITHDREW = "withdrew"  # stored: the log's length and the wall time after the latest withdrawal that named nothing


@dataclass(frozen=True)
class Placement:
    """The rounds that an answer is about, and what else it changes."""

    rounds: Sequence[Round]
    outcome: Outcome = "repeated"  # stands if no label is new
    now_question: Round | None = None  # a question that it answers by labelling other rounds
    span: RunningSpan | None = None  # takes the place of the one that is running
    takes_back: str | None = None  # the id of an earlier answer, which was about these rounds
    reopens: Sequence[Round] = ()  # questions that the earlier answer had closed
    ends: RunningSpan | None = None  # the running span, if `span` takes its place
    span_id: str | None = None  # of the running span whose labels these are
    warning: str | None = None
    fingerprint: str = ""  # of the answer as it was sent, by which a retry is known


@dataclass
class Committed:
    """What a stored answer has changed."""

    receipt: Receipt
    closed: list[int] = field(default_factory=list)  # rounds whose question it closed
    first: list[int] = field(default_factory=list)  # rounds that got their first label
    changed: list[int] = field(default_factory=list)  # rounds whose label it replaced
    reopened: Sequence[Round] = ()
    out_of_reach: int = 0  # labels that it replaced, and that the models can no longer take back
    revived: int = 0  # rounds of a span whose label had been withdrawn


@contextmanager
def or_not_stored() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadMessage("not-stored", f"the answer was not stored, so send it again later: {error}") from error


class Commit:
    """Stores one answer. Call `work` until it returns true."""

    def __init__(self, context: Context, ensemble: StoredEnsemble, answer: Answer, placement: Placement) -> None:
        self._context, self._ensemble, self.answer, self.placement = context, ensemble, answer, placement
        self.done = Committed(_receipt(answer, placement))
        self._todo = deque(() if answer.skip else placement.rounds)
        self._is_begun, self._count = False, 0

    def work(self, open_questions: Mapping[int, Round]) -> bool:
        """One transaction. Returns whether all is now on the disk. Raises BadMessage if it cannot be written."""
        context, answer = self._context, self.answer
        self._count, pause_at = context.labels, context.clock() + SLICE
        with or_not_stored(), context.store.durably(precious=True):
            if answer.id not in (None, answer.of) and not self._is_begun:
                context.store.free_answer_id(str(answer.id))
            self._is_begun, least_left = True, len(self._todo) - TOGETHER
            while self._todo and (len(self._todo) > least_left or context.clock() < pause_at):
                self._label(self._todo.popleft())
            if not self._todo:
                self._finish(open_questions)
        context.labels = self._count
        return not self._todo

    def _label(self, round: Round) -> None:
        """Note who said what, and add a label if that changes the round's."""
        context, answer, placement, done = self._context, self.answer, self.placement, self.done
        earlier, spot_check = context.store.label_of(round.number) or (None, False)
        was = earlier.truth if earlier else None
        if placement.takes_back is None:
            truth = None if answer.withdraw else answer.class_
            id = placement.span_id if answer.id is None else str(answer.id)
            context.store.note_answer(id, round.number, was, changed=truth != was)
        else:
            truth = context.store.take_back(placement.takes_back, round.number, was)
        if truth == was:
            return
        self._count += 1
        spot_check |= answer.spot_check or (placement.now_question or round).why == "spot-check"
        baseline: Baseline = "repaired" if answer.alarm == "repaired" else "normal" if answer.alarm else ""
        label = Label(self._count, context.run, round.number, round.run, truth, baseline)
        context.store.add_label(label, earlier.number if earlier else None, context.wall(), spot_check, answer.by)
        done.out_of_reach += was is not None and not self._ensemble.can_take_back(round.number)
        self._ensemble.write(round.number, truth)
        (done.changed if earlier else done.first).append(round.number)
        if not answer.stop:
            done.receipt.status = "withdrawn" if answer.withdraw else "corrected" if was else "learnt"
        done.revived += bool(answer.is_span and earlier and truth and not was)
        done.receipt.replaced += bool(answer.is_span and was and truth)

    def _finish(self, open_questions: Mapping[int, Round]) -> None:
        store, answer, placement, done = self._context.store, self.answer, self.placement, self.done
        rounds, question, labels = placement.rounds, placement.now_question, len(done.first) + len(done.changed)
        done.closed = [round.number for round in (*rounds, question) if round and round.number in open_questions]
        for number in done.closed:
            store.close_question(number)
        if question:
            store.close_question(question.number, moved_to=rounds[0].number if rounds else None)
        if placement.span:
            placement.span.save(store)
        if placement.takes_back is not None:
            endings.note(store, placement.takes_back, endings.Ended())
            done.reopened = placement.reopens if labels or not rounds else ()
            for round in done.reopened:
                store.reopen_question(round)
        elif answer.id is not None:
            expiries = [(number, open_questions[number].open_until or 0.0) for number in dict.fromkeys(done.closed)]
            endings.note(store, str(answer.id), endings.Ended(expiries, placement.ends, self._count))
        done.receipt.warning = "; ".join(_warnings(placement, done, labels)) or None
        if answer.id is not None:
            store.put_receipt(placement.fingerprint, done.receipt)
        elif answer.withdraws_latest:
            store.put(WITHDREW, [self._count, self._context.wall()])


def _warnings(placement: Placement, done: Committed, labels: int) -> Iterator[str]:
    if placement.warning:
        yield placement.warning
    if placement.takes_back is not None and placement.rounds and not labels:
        yield "the label stays as it is, because of another answer about the same round"
    if done.revived:
        yield f"{done.revived} of these rounds had a label that was withdrawn"
    if done.out_of_reach:
        yield f"the models keep {done.out_of_reach:,} of these labels, whose readings an earlier release has dropped"


def _receipt(answer: Answer, placement: Placement) -> Receipt:
    rounds = placement.rounds
    if answer.is_span or answer.stop or len(rounds) != 1:
        return Receipt(True, placement.outcome, answer.round, [round.number for round in rounds], id=answer.id)
    return Receipt(True, placement.outcome, rounds[0].number, key=rounds[0].key, id=answer.id)
