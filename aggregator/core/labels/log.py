"""The label log. An answer's labels are committed to it together, or not at all."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from aggregator.core.context import Context
from aggregator.core.records import Round, RunningSpan
from aggregator.core.rounds.stored_ensemble import StoredEnsemble
from protocol.errors import BadMessage
from protocol.messages import Label
from protocol.public import Answer, Outcome, Receipt


@dataclass(frozen=True)
class Placement:
    """The rounds that an answer is about, and what else it changes."""

    rounds: Sequence[Round]
    outcome: Outcome = "repeated"  # stands if no label is new
    now_question: Round | None = None  # a question that it answers by labelling a later round
    span: RunningSpan | None = None  # takes the place of the one that is running


@dataclass(frozen=True)
class Committed:
    """What a stored answer has changed."""

    receipt: Receipt
    closed: list[int]  # rounds whose question it closed
    first: list[int]  # rounds that got their first label


def commit(
    context: Context, ensemble: StoredEnsemble, open_questions: Container[int], answer: Answer, placement: Placement
) -> Committed:
    """Returns once the labels are on the disk. Raises BadMessage otherwise."""
    store, rounds, question, outcome = context.store, placement.rounds, placement.now_question, placement.outcome
    truth = None if answer.withdraw else answer.class_
    count, first = context.labels, []
    closed = [round.number for round in (*rounds, question) if round and round.number in open_questions]
    try:
        with store.durably(precious=True):
            for round in [] if answer.skip else rounds:
                earlier, spot_check = store.label_of(round.number) or (None, False)
                if truth == (earlier.truth if earlier else None):
                    continue
                count += 1
                spot_check |= answer.spot_check or (question or round).why == "spot-check"
                label = Label(count, context.run, round.number, round.run, truth)
                store.add_label(label, earlier.number if earlier else None, context.wall(), spot_check)
                ensemble.write(round.number, truth)
                outcome = "withdrawn" if truth is None else "corrected" if earlier and earlier.truth else "learnt"
                first += [] if earlier else [round.number]
            for number in closed:
                store.close_question(number)
            if question:
                store.close_question(question.number, moved_to=rounds[0].number)
            if placement.span:
                placement.span.save(store)
            receipt = _receipt(answer, rounds, outcome)
            if answer.id is not None:
                store.put_receipt(answer.fingerprint, receipt)
    except OSError as error:
        raise BadMessage("not-stored", f"the answer was not stored, so send it again later: {error}") from error
    context.labels = count
    return Committed(receipt, closed, first)


def _receipt(answer: Answer, rounds: Sequence[Round], outcome: Outcome) -> Receipt:
    if answer.is_span:
        return Receipt(True, outcome, rounds=[round.number for round in rounds], id=answer.id)
    return Receipt(True, outcome, rounds[0].number, key=rounds[0].key, id=answer.id)
