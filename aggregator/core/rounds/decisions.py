"""From a closed round to a published, stored decision, and perhaps a question."""

import bisect

from aggregator.core.alarm.machine import MachineAlarm
from aggregator.core.context import Context
from aggregator.core.engine import Verdict
from aggregator.core.records import Detail, Kept, Round, StoredVote
from aggregator.core.report import Latency
from aggregator.core.session.membership import Membership
from aggregator.core.settings import DAY
from protocol import public
from protocol.public import UNKNOWN, Decision
from protocol.votes import Votes

from .collector import OpenRound
from .debouncer import Debouncer
from .questions import Questions
from .stored_ensemble import StoredEnsemble

LATENCY_BOUNDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 5.0)  # seconds, of the histogram of opening to decision
TIDY_AFTER = 1000  # rounds at most, so that dropping keeps up with any pace
DIGITS = 6  # of a published probability


class Decisions:
    """Has the engine decide each closed round, then publishes and stores the result."""

    def __init__(
        self,
        context: Context,
        membership: Membership,
        stored: StoredEnsemble,
        questions: Questions,
        alarm: MachineAlarm | None,
    ) -> None:
        self._context, self._membership, self._stored, self._questions = context, membership, stored, questions
        self.debouncer, self._alarm = Debouncer(context), alarm
        latest = context.store.latest_round()
        self.count: int = max(latest.count if latest else 0, context.store.get("count") or 0)
        self._tidied: tuple[float, int] | None = None
        self._latencies, self._latency_sum = [0] * (len(LATENCY_BOUNDS) + 1), 0.0

    def decide(self, closed: OpenRound) -> Round:
        context, engine = self._context, self._questions.engine
        votes = dict(sorted(closed.votes.items()))
        abstained = closed.abstained
        if abstained or closed.awaited:
            abstained = dict(sorted((abstained | dict.fromkeys(closed.awaited, "no reply by the deadline")).items()))
        engine.set_time(context.now, context.wall())
        may_ask = not (context.store.fault or closed.answers)
        verdict = engine.decide(votes, abstained, may_ask=may_ask, unmeasured=self._unmeasured(closed))
        detail, confidence = Detail(context.settings.classes, (), {}, abstained, [], verdict.reason), 0.0
        detail.code = verdict.code
        if fused := verdict.fused:
            detail.probs, detail.left_out = tuple(fused.probs.tolist()), list(self._stored.ensemble.clusters.left_out)
            detail.votes = {
                agent: StoredVote(
                    vote.probs, vote.exploring, float(fused.weights.get(agent, 0)), vote.interval, vote.condition
                )
                for agent, vote in votes.items()
            }
            detail.unusual = max(vote.unusual for vote in votes.values())
            if context.settings.learns_stretches:
                detail.event = max(context.changes.events.values(), default=0.0)
                detail.novelty = max(vote.novelty for vote in votes.values())
            confidence = detail.probs[fused.choice] if verdict.class_ else max(detail.probs)
        self.count += 1
        round = Round(
            *(closed.number, context.run, self.count, closed.at, closed.wall, closed.key, closed.kept),
            *(verdict.class_, confidence, detail, verdict.why),
        )
        qos = 0 if any(self._latencies) else 1  # only then does a broker say that its ACL forbids decisions
        context.send(context.topics["decision"], public.encode(decision_of(round)), qos=qos, retain=True)
        self._update_state(round, verdict, votes)
        if fused and not fused.guess:
            detail.by = fused.by
            if self.debouncer.state != verdict.class_:
                detail.state = self.debouncer.state or UNKNOWN
        self._note(round)
        if verdict.why:
            self._ask(round, closed, verdict)
        else:
            context.store.put_round(round)
            self._stored.hold(closed.number, closed.keep_until, verdict)
        return round

    def tidy(self) -> None:
        """Thin and drop old rounds. One that can still be labelled, or has been, stays."""
        store, settings, now = self._context.store, self._context.settings, self._context.now
        now -= now % min(3600.0, 1 + min(settings.keep, settings.teaching.keep_timed) / 100)  # many at once write less
        if self._tidied == (mark := (now, self.count // TIDY_AFTER)):
            return
        self._tidied = mark
        store.release(now)
        store.drop_rounds(Kept.TIMED, now - max(min(DAY, settings.keep), settings.keep_unthinned))
        store.drop_rounds(Kept.SAMPLE, now - max(settings.keep, settings.teaching.keep_timed))
        store.drop_rounds(Kept.KEYED, now - max(settings.keep, settings.teaching.keep_keyed))
        store.put("count", self.count)

    def latency(self) -> Latency:
        return Latency(LATENCY_BOUNDS, tuple(self._latencies), self._latency_sum)

    def _update_state(self, round: Round, verdict: Verdict, votes: Votes) -> None:
        """A machine's fault is its state for as long as the alarm is active, whatever the round has decided."""
        alarm, class_ = self._alarm, None if verdict.code == "untaught" else verdict.class_
        if alarm:
            alarm.watch(round, votes)
        if not (alarm and alarm.fault_class):
            self.debouncer.update(class_, round.confidence, binding=verdict.binding)
        is_fault = class_ != self._context.settings.normal
        if alarm and class_ and is_fault and (alarm.fault_class or self.debouncer.state == class_):
            alarm.found(class_, verdict.reason, votes)
        if alarm and alarm.fault_class:
            self.debouncer.update(alarm.fault_class, 1.0, binding=True)

    def _unmeasured(self, closed: OpenRound) -> set[str]:
        """A station that is offline has not measured the part either. Recorded data may have gaps."""
        settings = self._context.settings
        if closed.key is None or settings.lockstep:
            return set()
        return set(settings.agents or self._membership.members) - closed.measured

    def _note(self, round: Round) -> None:
        for agent, member in self._membership.members.items():
            member.weight = vote.weight if (vote := round.detail.votes.get(agent)) else 0.0
        latency = self._context.now - round.at
        self._latencies[bisect.bisect_left(LATENCY_BOUNDS, latency)] += 1
        self._latency_sum += latency

    def _ask(self, round: Round, closed: OpenRound, verdict: Verdict) -> None:
        context = self._context
        round.kept = max(round.kept, Kept.SAMPLE)
        round.open_until = context.now + context.settings.teaching.expire
        try:
            with context.store.durably():
                context.store.put_round(round)
                self._stored.hold(closed.number, max(round.open_until, closed.keep_until), verdict)
                self._questions.save()
        except OSError:
            return
        self._questions.ask(round)


def decision_of(stored: Round) -> Decision:
    detail = stored.detail
    return Decision(
        round=stored.number,
        time=public.timestamp(stored.wall),
        key=stored.key,
        class_=stored.decision,
        confidence=round(stored.confidence, DIGITS) if stored.decision else 0.0,
        probabilities={name: round(share, DIGITS) for name, share in zip(detail.classes, detail.probs, strict=False)},
        votes={agent: detail.classes[vote.probs.index(max(vote.probs))] for agent, vote in detail.votes.items()},
        abstained=detail.abstained,
        asked=stored.why is not None,
        reason=detail.reason,
        unusual=detail.unusual,
        code=detail.code,
    )
