"""Which rounds are worth a question: those where the risk of being wrong is above a price (Cesa-Bianchi, Gentile and
Zaniboni, 2006). With w the wait since the last question, in budget intervals, and rho the persistence of the rounds:

    risk  = (doubt + DOUBT_FLOOR) contradicted + UNFORESEEN rho unforeseen^3 w^2 + YOUTH^answers novelty + [strange]
    worth = ln risk + WAIT ln w + CHANGED P(the readings changed since)
            + rho (NEW_GUESS [new] + ON_ITS_WAY [due])
    ask when  worth > PRICE + PRICE_IF_EMPTY (the empty share of the bucket)

`contradicted` is the share of recent answers that went against the decision, so questions taper as the task is learnt.
`unforeseen` is the share of changes of class that only an answer showed, so they go on where the sensors cannot tell.
Readings are strange when they are unusual and unlike any label, so questions come back when something changes.
"""

import math

import msgspec
from msgspec import Struct

from aggregator.fusion.base import Fused
from aggregator.fusion.stacked_hedge import Outlook
from aggregator.fusion.temporal_filter import change_hazard
from aggregator.fusion.threshold import Threshold
from hb_maths.model import Memo, Plain, chance
from hb_maths.shares import doubt
from protocol.public import Why
from protocol.spec import TaskSpec
from protocol.votes import Votes

from .budget import BUCKET, Bucket, Budget
from .silence import Silence

DOUBT_FLOOR = 0.0075
UNFORESEEN = 0.08
YOUTH = 0.8
WAIT, SHORTEST_WAIT, LONGEST_WAIT = 0.65, 0.03, 1.7  # and the bounds of w in that term
CHANGED = 1.2
NEW_GUESS = 1.5  # the decision is not the class last asked about or told
ON_ITS_WAY = -2.5  # an answer is due that would speak for this round too
PRICE, PRICE_IF_EMPTY = -3.0, 4.5
CONTRADICTED_RATE, UNFORESEEN_RATE = 0.05, 0.3  # the weight of a new answer in each share
UNFORESEEN_FADE = 0.002  # at each answer that names the same class again
STRANGE_ROUNDS = 3  # for which readings must stay unusual and unlike any label; one is enough with an alarm
SUSPECT_POWER = 12  # a round that looks more like a costly class than a share s of all has a risk of s ** this
PATIENCE = 10.0  # budget intervals without a question, after which any exploring round will do
RESERVE = 1.0  # questions kept for spot checks, which must not go missing just when the task is hard


class _History(Struct):
    """What the policy knows of earlier questions and answers. Times are in budget intervals."""

    rounds: int = 0
    offered_until: float = 0.0  # spot checks have had their chance up to here
    asked_round: int = 0
    asked_at: float = -LONGEST_WAIT
    hazards: float = 0.0  # the sum of the hazards since then
    waiting: bool = False
    delay: float = 1.0  # of the latest answer, and never more, so that an unanswered question soon stops counting
    known: int = -1  # the class last asked about or told
    told: int = -1
    answers: int = 0
    contradictions: float = 0.3
    unforeseen: float = 0.6
    strange: int = 0  # rounds in a row
    silence: Silence = msgspec.field(default_factory=Silence)


class Asker:
    """Spends a task's budget on questions. A memo is `[round, the clock if it was asked about, the probabilities]`."""

    def __init__(self, spec: TaskSpec, budget: Budget, spot_checks: float) -> None:
        self._spec, self._budget, self._spot_checks = spec, budget, spot_checks
        self.bucket = Bucket()
        self._history = _History()

    def advance(self, seconds: float) -> None:
        """A round opens, after so many seconds of waking time since the last."""
        budget = self._budget
        self.bucket.fill(budget.per_round + budget.per_second * seconds if budget.is_bucket else 1.0)

    def ask(self, fused: Fused, votes: Votes, threshold: Threshold, may_choose: bool = True) -> tuple[Why | None, Memo]:
        """Whether to ask about the round just decided. Without `may_choose`, only a spot check can come of it."""
        exploring = may_choose and any(vote.exploring for vote in votes.values())
        if not self._budget.is_bucket:
            if self._budget == "all":
                return "all", None
            return ("exploring" if exploring and self._budget == "exploring" else None), None
        history, bucket, memo = self._history, self.bucket, self.follow(fused, votes)
        probs, waited = memo[2], bucket.clock - history.asked_at
        intervals, history.offered_until = bucket.clock - history.offered_until, bucket.clock
        why: Why | None = None
        if history.silence.forbids(bucket.clock, self._budget, news=history.strange == STRANGE_ROUNDS):
            pass
        elif chance(self._spec.seed, "spot-check", history.rounds) < self._spot_checks * intervals:
            why = "spot-check"
        elif exploring and bucket.tokens >= 1 + RESERVE * bool(self._spot_checks):
            price = PRICE + PRICE_IF_EMPTY * (1 - bucket.tokens / BUCKET)
            if waited > PATIENCE or self._worth(fused, votes, waited, threshold.suspicion(fused)) > price:
                why = "exploring"
        if not (why and bucket.take()):
            return None, memo
        history.asked_round, history.asked_at, history.hazards = history.rounds, bucket.clock, 0.0
        history.waiting, history.known = True, probs.index(max(probs))
        history.silence.asked(bucket.clock)
        return why, [history.rounds, bucket.clock, probs]

    def answered(self, memo: Memo, y: int) -> None:
        """A round got its first label, whether it was asked about or not. Its memo is None if it had none."""
        history = self._history
        history.silence = Silence()
        if memo is None:
            return
        round, asked_at, probs = memo
        guess = probs.index(max(probs))
        if asked_at is not None:
            history.delay = min(1.0, self.bucket.clock - asked_at)
        if round >= history.asked_round:
            history.waiting = False
        if history.told in (y, -1):
            history.unforeseen *= 1 - UNFORESEEN_FADE
        else:
            history.unforeseen += UNFORESEEN_RATE * ((guess == history.told) - history.unforeseen)
        history.contradictions += CONTRADICTED_RATE * ((guess != y) - history.contradictions)
        history.known = history.told = y
        history.answers += 1

    def follow(self, fused: Fused, votes: Votes) -> Memo:
        """Take in a round without asking about it. It may get a label all the same."""
        if not self._budget.is_bucket:
            return None
        history, waited = self._history, self.bucket.clock - self._history.asked_at
        history.rounds += 1
        history.hazards += change_hazard(votes, fused.weights)
        if history.waiting and waited > history.delay + 1e-9:  # overdue, so the reason for that question stands again
            history.waiting, history.known = False, history.told
        strange = [vote for vote in votes.values() if vote.novelty > 0.5 and vote.stands_out]
        if not history.strange and any(vote.alarm > 0.5 for vote in strange):
            history.strange = STRANGE_ROUNDS
        else:
            history.strange = history.strange + 1 if strange else 0
        return [history.rounds, None, fused.probs.tolist()]

    def _worth(self, fused: Fused, votes: Votes, waited: float, suspicion: float) -> float:
        probs, novelty = fused.probs.tolist(), max(vote.novelty for vote in votes.values())
        history, rho = self._history, fused.persistence if isinstance(fused, Outlook) else 0.0
        is_paper = self._spec.learner == "uniform"  # whose votes are all sure
        unsure = 1.0 if is_paper else doubt(probs) + DOUBT_FLOOR
        risk = unsure * (history.contradictions + 0.002) + UNFORESEEN * rho * history.unforeseen**3 * waited**2
        risk += YOUTH**history.answers * novelty + (history.strange >= STRANGE_ROUNDS) + suspicion**SUSPECT_POWER
        worth = math.log(risk) + WAIT * math.log(min(waited, LONGEST_WAIT) + SHORTEST_WAIT)
        new: bool = probs.index(max(probs)) != history.known
        worth += rho * (NEW_GUESS * new + ON_ITS_WAY * history.waiting)
        return worth - CHANGED * math.expm1(-history.hazards)

    def dump(self) -> Plain:
        return [self.bucket.tokens, self.bucket.clock, msgspec.to_builtins(self._history)]

    def load(self, state: Plain) -> None:
        self.bucket.tokens, self.bucket.clock, history = state
        self._history = msgspec.convert(history, _History)
