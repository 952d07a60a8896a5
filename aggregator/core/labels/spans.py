"""Answers about a past time or a span: which rounds get the labels, now and as the span goes on."""

from msgspec import convert
from msgspec.structs import replace

from aggregator.core.context import Context
from aggregator.core.records import Round, RunningSpan
from aggregator.core.rounds.collector import SAMPLE_EVERY
from protocol.errors import BadMessage
from protocol.public import Answer

from .log import Placement

SPAN_LABELS = 10  # at most, from one span; its rounds are too much alike to deserve more
CLOCK_SKEW = 30.0  # seconds by which the clock of whoever answers may be ahead
SPAN_CORRECTIONS = 200  # earlier labels that one span may correct or withdraw


class Spans:
    """Finds the rounds of a time or a span, and follows the span that is still running."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.running = convert(context.store.get("plan") or {}, RunningSpan)
        # Running time stood still during the stop, and the span did not.
        if self.running.truth not in context.settings.classes or context.wall() > self.running.end_wall:
            self.running = RunningSpan()

    def round_at(self, wall: float, *, labelled: bool = False) -> Round:
        """With `labelled`, a round that has a label is preferred to a nearer one."""
        context = self._context
        reach = 2 * max(SAMPLE_EVERY, context.settings.every or 0)
        if wall > context.wall() + CLOCK_SKEW:
            raise BadMessage("unknown-round", 'that time is in the future; check its zone, or give a span with "for"')
        if labelled and (found := context.store.labelled_between(wall - reach, wall + reach, SPAN_CORRECTIONS)):
            return min(found, key=lambda round: abs(round.wall - wall))
        if round := context.store.teachable_near(wall, wall - reach, wall + reach, context.now):
            return round
        raise BadMessage("too-old", "no readings are kept from that time: it is too long ago, or no round ran then")

    def resolve(self, answer: Answer) -> Placement:
        context, wall = self._context, self._context.wall()
        try:
            start, end = answer.span(wall)
        except (ValueError, OverflowError, OSError) as error:
            raise BadMessage("malformed", str(error)) from error
        times = (
            [] if answer.withdraw else [start + (end - start) * (at + 0.5) / SPAN_LABELS for at in range(SPAN_LABELS)]
        )
        found = [context.store.teachable_near(time, start, end, context.now) for time in times if time <= wall]
        found += context.store.labelled_between(start, end, SPAN_CORRECTIONS)
        rounds = sorted({round.number: round for round in found if round}.values(), key=lambda round: round.number)
        if end > wall:
            ahead = [context.now + time - wall for time in times if time > wall]
            span = RunningSpan(answer.class_ or "", ahead, context.now + end - wall, end)
            return Placement(rounds, "withdrawn" if answer.withdraw else "planned", span=span)
        if not rounds:
            raise BadMessage("too-old", "no readings are kept from that span: it is too long ago, or no round ran then")
        return Placement(rounds)

    def is_contradicted_by(self, truth_now: str | None) -> bool:
        return bool(self.running.times) and truth_now != self.running.truth

    def truth_for(self, decided: Round) -> str | None:
        """The label that the running span gives a new round, if one is due."""
        span, store = self.running, self._context.store
        if not span.times or decided.at < span.times[0]:
            return None
        self.running = replace(span, times=[time for time in span.times if time > decided.at])
        self.running.save(store)
        return span.truth if decided.at <= span.end and store.label_of(decided.number) is None else None
