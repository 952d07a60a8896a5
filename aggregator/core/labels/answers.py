"""Which round an answer is about, or why it is refused."""

import dataclasses
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from aggregator.core.context import Context
from aggregator.core.records import Round, RunningSpan
from aggregator.core.rounds.collector import OpenRound, VoteCollector
from aggregator.core.rounds.questions import Questions
from protocol.errors import BadMessage
from protocol.public import Answer

from .endings import ended_by
from .log import WITHDREW, Placement
from .spans import CLOCK_SKEW, Spans

STILL_NOW = 15.0  # seconds; an answer that was given longer ago is about that moment, and not about the present
REPEATED = 3.0  # seconds in which the same word about the present adds no label
WITHDRAWN_TWICE = 60.0  # seconds in which a second withdrawal without an id is taken for a retry
EARLY_ANSWERS = 10  # that may wait for one round's decision


@dataclass(frozen=True)
class Wait:
    """Says that an answer is about a round which has no decision yet."""

    round: OpenRound | None  # None when one must be opened for it


class AnswerResolver:
    """Works out which rounds an answer is about, and changes nothing. A refusal is raised as BadMessage."""

    def __init__(self, context: Context, rounds: VoteCollector, questions: Questions, spans: Spans) -> None:
        self._context, self._rounds, self._questions, self._spans = context, rounds, questions, spans

    def with_known_class(self, answer: Answer) -> Answer:
        settings = self._context.settings
        if answer.withdraw or answer.skip or answer.stop:
            return answer
        if answer.alarm:
            return replace(answer, class_=settings.normal)
        if known := settings.class_named(answer.class_ or ""):
            return replace(answer, class_=known)
        choices = ", ".join(settings.classes)
        raise BadMessage("unknown-class", f'unknown class "{(answer.class_ or "")[:80]}"; choose from {choices}')

    def resolve(self, answer: Answer, decided: Round | None) -> Placement | Wait:
        """`decided` is the round that the answer has waited for. With one, it never waits again."""
        if answer.stop:
            return self._spans.stop(answer.of, self._given_long_ago(answer))
        if answer.of is not None:
            return self._taken_back(str(answer.of))
        if answer.round is not None or answer.key is not None:
            return self._named(answer, decided)
        if answer.skip:
            if not self._questions.open:
                raise BadMessage("unknown-round", "no question is open, so there is none to skip")
            return Placement([next(reversed(self._questions.open.values()))], "skipped")
        if answer.is_span:
            return self._spans.resolve(answer, self._given_long_ago(answer))
        if answer.time:
            return self._at(answer, _seconds(answer.time), decided)
        if answer.withdraw:
            return self._latest_label(answer)
        questions = self._questions.open if self._context.settings.teaching.answers == "now" else {}
        return self._now(answer, decided, next(reversed(questions.values()), None))

    def _at(self, answer: Answer, wall: float, decided: Round | None) -> Placement | Wait:
        settings = self._context.settings
        if answer.withdraw and (labelled := self._spans.labelled_near(wall)):
            return Placement([labelled])
        if settings.every and not settings.lockstep and self._must_look_again(wall, decided):
            return Wait(None)
        return self._teachable(answer, self._spans.round_at(wall, answer.class_))

    def _latest_label(self, answer: Answer) -> Placement:
        """A running span counts as one label, from the moment that it was given."""
        store, span = self._context.store, self._spans.running
        labels, wall = store.get(WITHDREW) or (None, 0.0)
        if answer.id is None and labels == self._context.labels and 0 <= self._context.wall() - wall < WITHDRAWN_TWICE:
            return Placement([], warning='this is taken for a retry; to take back one more label, give it an "id"')
        latest = store.latest_standing_label()
        round = store.round(latest.round) if latest else None
        if span and (not latest or latest.number <= span.after_label or round in store.answered_rounds(span.id)):
            return self._taken_back(span.id)
        if round is None:
            raise BadMessage("unknown-round", "there is no label to withdraw")
        return Placement([round])

    def _taken_back(self, id: str) -> Placement:
        context, running = self._context, self._spans.running
        rounds, ended = context.store.answered_rounds(id), ended_by(context.store, id)
        stops = running is not None and running.id == id
        if not (rounds or stops or ended):
            raise BadMessage("unknown-round", f'no answer with the id "{id}" stands; it may be withdrawn already')
        span = RunningSpan() if stops else None
        if ended and ended.span and ended.span.truth in context.settings.classes and (stops or not running):
            span = ended.span
        is_superseded = context.settings.teaching.answers == "now" and self._questions.open
        reopens = ended.questions_to_reopen(context) if ended and not is_superseded else []
        return Placement(rounds, "withdrawn", span=span, takes_back=id, reopens=reopens)

    def _named(self, answer: Answer, decided: Round | None) -> Placement | Wait:
        store = self._context.store
        if answer.round is not None:
            waiting, round = self._rounds.open.get(answer.round), store.round(answer.round)
        else:
            waiting = next((each for each in reversed(self._rounds.open.values()) if each.key == answer.key), None)
            round = store.latest_round(answer.key)
        if waiting and not decided:
            return _wait_for(waiting)
        if round is None:
            raise self._missing(answer)
        if answer.skip:
            return Placement([round], "skipped")
        if answer.is_span or (round.detail.stretch and not answer.past):
            return self._stretch(answer, round)
        asks_about_now = round.why and self._context.settings.teaching.answers == "now"
        if answer.past or not asks_about_now or (round.open_until is None and store.label_of(round.number)):
            return self._teachable(answer, round)
        if round.moved_to is not None or answer.withdraw:  # the same question is answered again
            return self._teachable(answer, store.round(round.moved_to or round.number) or round)
        return self._now(answer, decided, round)

    def _stretch(self, answer: Answer, question: Round) -> Placement:
        """The stretch that was asked about, unless the answer gives other edges."""
        if not answer.is_span and question.detail.stretch:
            start, end = (datetime.fromtimestamp(edge, UTC) for edge in question.detail.stretch)
            answer = replace(answer, start=start, end=end)
        return dataclasses.replace(self._spans.resolve(answer, None), now_question=question)

    def _now(self, answer: Answer, decided: Round | None, now_question: Round | None) -> Placement | Wait:
        """In a timed task the present gets a round of its own, as the sensors may have changed since the latest."""
        context, settings = self._context, self._context.settings
        is_timed = bool(settings.every) and not settings.lockstep
        round = decided or context.store.latest_round()
        if (given := self._given_long_ago(answer)) and not answer.alarm:
            if is_timed and self._must_look_again(given, decided):
                return Wait(None)
            round = self._round_of_then(answer, given)
        elif not decided and self._rounds.open and not answer.alarm:
            return _wait_for(next(reversed(self._rounds.open.values())))
        elif not decided and (answer.alarm or (is_timed and not self._repeats(answer, round))):
            return Wait(None)
        if round is None:
            raise self._missing(answer)
        span = RunningSpan() if self._spans.is_contradicted_by(answer.class_) else None  # which ends it
        return Placement(self._teachable(answer, round).rounds, now_question=now_question, span=span)

    def _repeats(self, answer: Answer, latest: Round | None) -> bool:
        """Whether it is a double tap, or was delivered twice."""
        if not (latest and latest.detail.votes and self._context.now - latest.at <= REPEATED):
            return False
        label = self._context.store.label_of(latest.number)
        return label is not None and label[0].truth == answer.class_

    def _must_look_again(self, wall: float, decided: Round | None) -> bool:
        """Whether no round has come since this moment, which would show that things were as in the round before."""
        latest = self._context.store.latest_round()
        return not decided and latest is not None and latest.wall < wall <= self._context.wall() + CLOCK_SKEW

    def _given_long_ago(self, answer: Answer) -> float | None:
        """When the person answered, if that is no longer now."""
        given = _seconds(answer.given) if answer.given else None
        return given if given and self._context.wall() - given > STILL_NOW else None

    def _round_of_then(self, answer: Answer, wall: float) -> Round:
        store = self._context.store
        if not self._context.settings.every:
            if round := store.latest_round_by(wall):
                return round
            raise BadMessage("unknown-round", "there had been no round when the answer was given")
        round = self._spans.round_at(wall, answer.class_)
        if (label := store.label_of(round.number)) and label[0].truth not in (None, answer.class_):
            raise BadMessage("too-old", f'the answer came late, and the nearest round is labelled "{label[0].truth}"')
        return round

    def _teachable(self, answer: Answer, round: Round) -> Placement:
        store = self._context.store
        if store.held(round.number, self._context.now) is None and store.label_of(round.number) is None:
            raise self._missing(replace(answer, round=round.number))
        return Placement([round])

    def _missing(self, answer: Answer) -> BadMessage:
        if fault := self._context.store.fault:
            return BadMessage("not-stored", f"the answer was not stored: {fault}")
        if answer.round is None:
            what = (
                "there has been no round yet" if answer.key is None else f'unknown key "{answer.key}": no round has it'
            )
            return BadMessage("unknown-round", what)
        if answer.round == 0 or self._rounds.numbers.is_future(answer.round):
            return BadMessage("unknown-round", f"unknown round {answer.round}: it has not been opened")
        return BadMessage("too-old", f"round {answer.round} is too old: its readings are no longer kept")


def _wait_for(round: OpenRound) -> Wait:
    if len(round.answers) >= EARLY_ANSWERS:
        raise BadMessage("busy", f"round {round.number} is still open; answer after its decision")
    return Wait(round)


def _seconds(time: datetime) -> float:
    try:
        return time.timestamp()
    except (ValueError, OverflowError, OSError) as error:
        raise BadMessage("malformed", f"the time is out of range: {error}") from error
