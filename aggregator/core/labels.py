"""The label log: an answer is committed, then confirmed, then learnt and handed to the agents."""

from collections.abc import Callable, Sequence

from protocol import public
from protocol.errors import BadMessage
from protocol.messages import Label
from protocol.public import Answer, Outcome, Receipt

from .allowance import Allowance
from .context import Context
from .judge import Judge
from .questions import Questions
from .records import Round
from .roster import Roster


class LabelLog:
    def __init__(self, context: Context, roster: Roster, judge: Judge, questions: Questions) -> None:
        self._context, self._roster, self._judge, self._questions = context, roster, judge, questions
        self.count = context.store.last_label()
        self._refusals = Allowance("refused answers")

    def commit(
        self,
        answer: Answer,
        rounds: Sequence[Round],
        *,
        nudge: Round | None = None,
        also: Callable[[], None] | None = None,
        outcome: Outcome = "repeated",
        confirm: bool = True,
    ) -> None:
        """Label `rounds`, all or none. `also` joins the transaction, and `outcome` stands if no label is new."""
        context, store = self._context, self._context.store
        truth = None if answer.withdraw else answer.class_
        count, firsts = self.count, []
        closing = [round.number for round in (*rounds, nudge) if round and round.number in self._questions.open]
        try:
            with store.durably(precious=True):
                for round in [] if answer.skip else rounds:
                    earlier, spot_check = store.label_of(round.number) or (None, False)
                    if truth == (earlier.truth if earlier else None):
                        continue
                    count += 1
                    spot_check |= answer.spot_check or (nudge or round).why == "spot-check"
                    label = Label(count, context.run, round.number, round.run, truth)
                    store.add_label(label, earlier.number if earlier else None, context.wall(), spot_check)
                    self._judge.write(round.number, truth)
                    outcome = "withdrawn" if truth is None else "corrected" if earlier and earlier.truth else "learnt"
                    firsts += [] if earlier else [round.number]
                for number in closing:
                    store.close_question(number)
                if nudge:
                    store.close_question(nudge.number, moved_to=rounds[0].number)
                if also:
                    also()
                receipt = _receipt(answer, rounds, outcome)
                if answer.id is not None:
                    store.put_receipt(answer.fingerprint, receipt)
        except OSError as error:
            raise BadMessage("not-stored", f"the answer was not stored, so send it again later: {error}") from error
        self.count = count
        if confirm:
            self.confirm(receipt)
        self._roster.deliver(count)
        self._questions.closed(closing)
        self._judge.checkpointed.catch_up()
        for number in firsts:
            if truth and (memo := self._judge.asker_memo(number)) is not None:
                self._questions.asker.answered(memo, context.settings.classes.index(truth))

    def confirm(self, receipt: Receipt) -> None:
        if not receipt.ok:
            self._refusals.take(self._context.now)
        self._context.send(self._context.topics["receipt"], public.encode(receipt), qos=1)


def _receipt(answer: Answer, rounds: Sequence[Round], outcome: Outcome) -> Receipt:
    if answer.is_span:
        return Receipt(True, outcome, rounds=[round.number for round in rounds], id=answer.id)
    return Receipt(True, outcome, rounds[0].number, key=rounds[0].key, id=answer.id)
