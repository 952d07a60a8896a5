"""The label log. An answer's labels are committed to it together, or not at all."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from aggregator.core.context import Context
from aggregator.core.records import Round, RunningSpan
from aggregator.core.rounds.stored_ensemble import StoredEnsemble
from protocol.errors import BadMessage
from protocol.messages import Baseline, Label
from protocol.public import Answer, Outcome, Receipt

from . import endings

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
    closed: list[int]  # rounds whose question it closed
    first: list[int] = field(default_factory=list)  # rounds that got their first label
    changed: list[int] = field(default_factory=list)  # rounds whose label it replaced
    reopened: Sequence[Round] = ()
    out_of_reach: int = 0  # labels that it replaced, and that the models can no longer take back
    revived: int = 0  # rounds of a span whose label had been withdrawn


def commit(
    context: Context,
    ensemble: StoredEnsemble,
    open_questions: Mapping[int, Round],
    answer: Answer,
    placement: Placement,
) -> Committed:
    """Returns once the labels are on the disk. Raises BadMessage otherwise."""
    store, rounds, question = context.store, placement.rounds, placement.now_question
    closed = [round.number for round in (*rounds, question) if round and round.number in open_questions]
    done, count = Committed(_receipt(answer, placement), closed), context.labels
    receipt = done.receipt
    baseline: Baseline = "repaired" if answer.alarm == "repaired" else "normal" if answer.alarm else ""
    try:
        with store.durably(precious=True):
            for round, truth in _changes(context, answer, placement):
                earlier, spot_check = store.label_of(round.number) or (None, False)
                was = earlier.truth if earlier else None
                count += 1
                spot_check |= answer.spot_check or (question or round).why == "spot-check"
                label = Label(count, context.run, round.number, round.run, truth, baseline)
                store.add_label(label, earlier.number if earlier else None, context.wall(), spot_check, answer.by)
                done.out_of_reach += was is not None and not ensemble.can_take_back(round.number)
                (done.changed if earlier else done.first).append(round.number)
                ensemble.write(round.number, truth)
                if not answer.stop:
                    receipt.status = "withdrawn" if answer.withdraw else "corrected" if was else "learnt"
                done.revived += bool(answer.is_span and earlier and truth and not was)
                receipt.replaced += bool(answer.is_span and was and truth)
            for number in closed:
                store.close_question(number)
            if question:
                store.close_question(question.number, moved_to=rounds[0].number if rounds else None)
            if placement.span:
                placement.span.save(store)
            if placement.takes_back is not None:
                endings.note(store, placement.takes_back, endings.Ended())
                done.reopened = placement.reopens if count > context.labels or not rounds else ()
                for round in done.reopened:
                    store.reopen_question(round)
            elif answer.id is not None:
                expiries = [(number, open_questions[number].open_until or 0.0) for number in dict.fromkeys(closed)]
                endings.note(store, str(answer.id), endings.Ended(expiries, placement.ends, count))
            receipt.warning = "; ".join(_warnings(placement, done, count - context.labels)) or None
            if answer.id is not None:
                store.put_receipt(placement.fingerprint, receipt)
            elif answer.withdraws_latest:
                store.put(WITHDREW, [count, context.wall()])
    except OSError as error:
        raise BadMessage("not-stored", f"the answer was not stored, so send it again later: {error}") from error
    context.labels = count
    return done


def _changes(context: Context, answer: Answer, placement: Placement) -> list[tuple[Round, str | None]]:
    """Note who said what, and return the rounds whose label changes, each with its new one."""
    store, changes = context.store, []
    restored = None if placement.takes_back is None else store.take_back(placement.takes_back)
    if answer.id is not None:
        store.free_answer_id(str(answer.id))
    id = placement.span_id if answer.id is None else str(answer.id)
    for round in [] if answer.skip else placement.rounds:
        earlier = store.label_of(round.number)
        was = earlier[0].truth if earlier else None
        if restored is None:
            truth = None if answer.withdraw else answer.class_
            store.note_answer(id, round.number, was, changed=truth != was)
        else:
            truth = restored.get(round.number, was)
        if truth != was:
            changes.append((round, truth))
    return changes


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
