"""The way of an answer through the gateway: resolved, committed, confirmed, sent to the agents, and learnt."""

import math
from dataclasses import replace
from typing import cast

from msgspec import structs

from aggregator.core.alarm.machine import MachineAlarm
from aggregator.core.context import Context
from aggregator.core.rate_limit import RateLimit
from aggregator.core.records import Round
from aggregator.core.rounds.collector import VoteCollector
from aggregator.core.rounds.questions import Questions
from aggregator.core.rounds.stored_ensemble import StoredEnsemble
from aggregator.core.session.membership import Membership
from protocol import public
from protocol.errors import BadMessage
from protocol.public import Answer, BadAnswer, Receipt, Refusal

from .answers import AnswerResolver, Wait
from .delivery import LabelDelivery
from .log import Commit, Placement, or_not_stored
from .spans import Spans

REST = 0.02  # seconds between the commits of a long span, for other work


class AnswerIntake:
    """Turns answers into labels, and gives every answer a receipt."""

    def __init__(
        self,
        context: Context,
        rounds: VoteCollector,
        questions: Questions,
        ensemble: StoredEnsemble,
        delivery: LabelDelivery,
        membership: Membership,
        alarm: MachineAlarm | None,
    ) -> None:
        self._context, self._questions, self._ensemble, self._delivery = context, questions, ensemble, delivery
        self._membership, self._alarm = membership, alarm
        self.spans, self._refusals = Spans(context), RateLimit("refused answers")
        self._resolver = AnswerResolver(context, rounds, questions, self.spans)
        self._unfinished: Commit | None = None
        self.due = math.inf  # for `go_on`; until then, further answers must wait

    def parse(self, payload: bytes) -> Answer:
        try:
            return public.parse_answer(payload)
        except BadMessage as bad:
            error = f'{bad}; an answer looks like {{"round": 812, "class": "{self._context.settings.classes[0]}"}}'
            self._confirm(Receipt(False, "malformed", error=error, id=bad.id if isinstance(bad, BadAnswer) else None))
            raise

    def take(self, answer: Answer, decided: Round | None = None) -> Wait | None:
        """If the answer must wait for a round, give it again once that round is `decided`."""
        try:
            if answer.id is not None and (receipt := self._context.store.receipt(answer.fingerprint)):
                if self._context.store.fault:  # a crash may have left its label written, but not synced
                    with or_not_stored(), self._context.store.durably():
                        pass
                self._confirm(receipt)
                return None
            if answer.alarm and not self._alarm:
                raise BadMessage("no-alarm", 'this task has no alarm; one with preset = "machine" does')
            if self._alarm and answer.alarm in ("acknowledge", "shelve", "unshelve"):
                self._take_step(self._alarm, answer)
                return None
            fingerprint, is_step = answer.fingerprint, bool(answer.alarm)
            answer = self._resolver.with_known_class(self._as_step(answer))
            found = self._resolver.resolve(answer, decided)
            if isinstance(found, Wait):
                return found
            ends = self.spans.running if found.span else None
            if answer.alarm and not is_step:
                found = replace(found, warning="it clears the alarm, and makes this normal for the machine")
            placement = replace(self._with_warning(answer, found), fingerprint=fingerprint, ends=ends)
            self._work_on(Commit(self._context, self._ensemble, answer, placement))
        except BadMessage as bad:
            self._refuse(answer, bad)
        return None

    def go_on(self) -> None:
        commit, self._unfinished, self.due = self._unfinished, None, math.inf
        if commit:
            try:
                self._work_on(commit)
            except BadMessage as bad:
                self._refuse(commit.answer, bad)

    def continue_span(self, decided: Round) -> None:
        if span := self.spans.due_for(decided):
            placement = Placement([decided], span_id=span.id)
            self._work_on(Commit(self._context, self._ensemble, Answer(span.truth), placement), confirm=False)

    def _take_step(self, alarm: MachineAlarm, answer: Answer) -> None:
        receipt = Receipt(True, "done" if alarm.step(answer) else "repeated", id=answer.id)
        if answer.id is not None:
            self._context.store.put_receipt(answer.fingerprint, receipt)
        self._confirm(receipt)

    def _as_step(self, answer: Answer) -> Answer:
        """Whoever says unasked that a machine in alarm is well has looked, and has found this normal for it."""
        settings = self._context.settings
        says_well = settings.class_named(answer.class_ or "") == settings.normal and not answer.names_moment
        is_asked = settings.teaching.answers == "now" and self._questions.open
        if self._alarm and self._alarm.fault_class and says_well and not (is_asked or answer.withdraw or answer.skip):
            return structs.replace(answer, alarm="normal")
        return answer

    def _with_warning(self, answer: Answer, placement: Placement) -> Placement:
        if answer.withdraw or answer.skip or answer.stop or answer.alarm:
            return placement
        rounds, warnings = placement.rounds, [placement.warning]
        if rounds and not any(map(self._membership.has_reading_of, rounds)):
            detail = rounds[-1].detail
            why = "those that voted have since been reset or removed" if detail.votes else detail.reason
            warnings = [f"no agent can learn from this answer: {why}"]
        if placement.span and (running := self.spans.running):
            warnings.append(f'it ends the span of "{running.truth}" that was running')
        return replace(placement, warning="; ".join(filter(None, warnings)) or None)

    def _work_on(self, commit: Commit, *, confirm: bool = True) -> None:
        answer, placement, done = commit.answer, commit.placement, commit.done
        if not commit.work(self._questions.open):
            self._unfinished, self.due = commit, self._context.now + REST
            return
        self.spans.committed(placement)
        if self._alarm:
            self._alarm.relabelled(done.changed, answer.by)
            if answer.alarm:
                self._alarm.baseline_moved(answer.alarm, placement.rounds[0].number, answer.by)
        if confirm:
            self._confirm(done.receipt)
        self._delivery.send_all()
        self._questions.closed(done.closed)
        self._questions.reopened(done.reopened)
        self._ensemble.catch_up()
        for number in done.first:
            y = self._context.settings.classes.index(answer.class_ or "")
            self._questions.engine.answered(self._ensemble.asker_memo(number), y)

    def _refuse(self, answer: Answer, bad: BadMessage) -> None:
        status = cast(Refusal, bad.reason)
        self._confirm(Receipt(False, status, answer.round, key=answer.key, error=str(bad), id=answer.id))

    def _confirm(self, receipt: Receipt) -> None:
        if not receipt.ok:
            self._refusals.take(self._context.now)
        self._context.send(self._context.topics["receipt"], public.encode(receipt), qos=1)
