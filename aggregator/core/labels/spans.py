"""Answers about a past time or a span: which rounds get the labels, now and as the span goes on."""

from msgspec import convert
from msgspec.structs import replace

from aggregator.core.context import Context
from aggregator.core.records import Round, RunningSpan
from aggregator.core.report import SpanReport
from aggregator.core.rounds.collector import SAMPLE_EVERY
from protocol import limits
from protocol.errors import BadMessage
from protocol.public import Answer, AnswerId, timestamp

from .log import Placement

SPAN_LABELS = 10  # at most, from one span; its rounds are too much alike to deserve more
EPISODE_LABELS = 24  # the same for a learner of episodes, which weighs a stretch as a whole
LOOSE_EDGE = 180.0  # seconds by which a remembered start or end may be off
CLOCK_SKEW = 30.0  # seconds by which the clock of whoever answers may differ
JITTER = 1.0  # seconds by which running time and the wall clock may seem to part, without either being wrong


class Spans:
    """Finds the rounds of a time or a span, and follows the span that is still running.

    A span is real time. Running time stands still while the gateway is stopped, and the wall clock can be set back,
    so a span goes by whichever of the two says that more time has passed.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        span = convert(context.store.get("plan") or {}, RunningSpan)
        can_tell_time = context.wall() >= span.given_wall - JITTER
        self._span = span if span.truth in context.settings.classes and can_tell_time else RunningSpan()
        self._follow_wall_clock(context.now, context.wall())

    @property
    def running(self) -> RunningSpan | None:
        return self._span if self._span.truth and self._seconds_left() >= 0 else None

    def committed(self, placement: Placement) -> None:
        self._span = placement.span or self._span

    def report(self) -> SpanReport | None:
        if not (span := self.running):
            return None
        start = timestamp(span.start_wall or self._context.wall())
        return SpanReport(span.id, span.truth, start, timestamp(span.end_wall), len(span.times))

    def round_at(self, wall: float, truth: str | None) -> Round:
        """The round that stands for a moment: one beside it, if the rounds on both sides show that nothing changed."""
        context, every = self._context, self._context.settings.every
        if wall > context.wall() + CLOCK_SKEW:
            raise BadMessage("unknown-round", 'that time is in the future; check its zone, or give a span with "for"')
        wall = min(wall, context.wall())
        sides = (wall - self._reach, wall), (wall, wall + self._reach)
        found = [round for side in sides if (round := context.store.teachable_near(wall, *side, context.now))]
        nearest = min(found, key=lambda round: abs(round.wall - wall), default=None)
        if nearest and (not every or abs(nearest.wall - wall) <= JITTER):
            return nearest
        if nearest and every and len(found) == 2:
            before, after = found
            is_thinned = after.count - before.count > 1
            if after.wall - before.wall <= 1.5 * max(every, SAMPLE_EVERY * is_thinned):
                if before.decision == after.decision:
                    return nearest
                if alike := [round for round in found if round.decision == truth]:
                    return alike[0]
                raise BadMessage("unknown-round", f"things changed then; name round {before.number} or {after.number}")
        raise BadMessage("too-old", "no readings are kept from that time: it is too long ago, or no round ran then")

    def labelled_near(self, wall: float) -> Round | None:
        found = self._context.store.labelled_between(wall - self._reach, wall + self._reach, limits.SPAN_CORRECTIONS)
        return min(found, key=lambda round: abs(round.wall - wall), default=None)

    @property
    def _reach(self) -> float:
        return 2 * max(SAMPLE_EVERY, self._context.settings.every or 0)

    def resolve(self, answer: Answer, given: float | None) -> Placement:
        """`given` is when the person answered, if the answer comes late."""
        context, wall = self._context, self._context.wall()
        try:
            start, end = answer.span(given or wall)
        except (ValueError, OverflowError, OSError) as error:
            raise BadMessage("malformed", str(error)) from error
        times = self._times(start, end)
        rounds = self._rounds(start, end, [] if answer.withdraw else [time for time in times if time <= wall])
        if end > wall and not answer.withdraw:
            ahead = [context.now + time - wall for time in times if time > wall]
            id = f"span-{context.run}-{context.now:.3f}" if answer.id is None else str(answer.id)
            ends = context.now + end - wall, end
            span = RunningSpan(answer.class_ or "", ahead, *ends, start, wall, id, context.labels)
            warning = None if rounds else self._no_votes_warning()
            return Placement(rounds, "planned", span=span, span_id=id, warning=warning)
        if self._is_ended_by(None if answer.withdraw else answer.class_, start, end):
            return Placement(rounds, "withdrawn" if answer.withdraw else "stopped", span=RunningSpan())
        if not (rounds or end > wall or context.store.teachable_near(end, start, end, context.now)):
            raise BadMessage("too-old", "no readings are kept from that span: it is too long ago, or no round ran then")
        return Placement(rounds)

    def stop(self, id: AnswerId | None, given: float | None) -> Placement:
        """If the word to stop comes late, the labels that the span has given since are taken back."""
        span, store = self._span, self._context.store
        if not span.truth or (id is not None and str(id) != span.id):
            return Placement([])
        since = [round for round in store.answered_rounds(span.id) if given and round.wall > given]
        since = [round for round in since if (found := store.label_of(round.number)) and found[0].truth == span.truth]
        return Placement(since, "stopped", span=RunningSpan()) if self.running or since else Placement([])

    def is_contradicted_by(self, truth_now: str | None) -> bool:
        span = self.running
        has_begun = span and self._seconds_left() <= span.end_wall - span.start_wall + JITTER
        return bool(has_begun) and truth_now != self._span.truth

    def due_for(self, decided: Round) -> RunningSpan | None:
        """The running span, if it is to label this new round. Labels that were missed count as one."""
        self._follow_wall_clock(decided.at, decided.wall)
        span, store = self._span, self._context.store
        if not (span.times and span.times[0] <= decided.at <= span.end and decided.detail.votes):
            return None
        self._span = replace(span, times=[time for time in span.times if time > decided.at])
        self._span.save(store)
        return span if store.label_of(decided.number) is None else None

    def _times(self, start: float, end: float) -> list[float]:
        """Those to label. Of an episode, most are near its start, where it is hardest to tell from the one before."""
        if not self._context.settings.learns_stretches:
            return [start + (end - start) * (at + 0.5) / SPAN_LABELS for at in range(SPAN_LABELS)]
        loose = min(LOOSE_EDGE, (end - start) / 4) if end < self._context.wall() + CLOCK_SKEW else 0.0
        shares = (((at + 0.5) / EPISODE_LABELS) ** 2.5 for at in range(EPISODE_LABELS))
        return [start + loose + (end - start - 2 * loose) * share for share in shares]

    def _rounds(self, start: float, end: float, times: list[float]) -> list[Round]:
        """The nearest to each of `times`, and all whose label stands."""
        store, limit = self._context.store, limits.SPAN_CORRECTIONS
        labelled = store.labelled_between(start, end, limit + 1)
        if len(labelled) > limit:
            raise BadMessage("malformed", f"that span has over {limit:,} labels, which is the limit; give it in parts")
        nearest = filter(None, (store.teachable_near(time, start, end, self._context.now) for time in times))
        return sorted({each.number: each for each in (*nearest, *labelled)}.values(), key=lambda each: each.number)

    def _is_ended_by(self, truth: str | None, start: float, end: float) -> bool:
        """Whether another span says otherwise of the present, or of some of what is still ahead."""
        if not (span := self.running) or truth == span.truth:
            return False
        return start < span.end_wall and end >= max(self._context.wall() - CLOCK_SKEW, span.start_wall)

    def _no_votes_warning(self) -> str | None:
        latest = self._context.store.latest_round()
        if latest and not latest.detail.votes:
            return f"no agent can learn from this span until one has readings again: {latest.detail.reason}"
        return None

    def _seconds_left(self) -> float:
        return min(self._span.end - self._context.now, self._span.end_wall - self._context.wall())

    def _follow_wall_clock(self, now: float, wall: float) -> None:
        span = self._span
        missed = (span.end - now) - (span.end_wall - wall)
        if span.truth and now <= span.end and missed > JITTER:
            self._span = replace(span, times=[time - missed for time in span.times], end=span.end - missed)
            self._span.save(self._context.store)
