"""Which rounds are worth a question: those where the risk of being wrong is above a price (Cesa-Bianchi, Gentile and
Zaniboni, 2006). With w the wait since the last question, in budget intervals, and rho the persistence of the rounds:

    risk  = contradicted (doubt + doubt_floor + novelty N) + surprise S
            + unforeseen rho U^3 w^2 + youth^(2 answers / classes) N + [strange]
    worth = ln risk + wait ln w + early / (1 + answers / (4 classes)) + changed P(the class has changed since)
            + rho (new_guess [new] + on_its_way [due])
    ask when  worth > price + price_if_empty (the empty share of the bucket)
          or  w > min(patience, check / contradicted)

`contradicted` is the share of recent answers that went against the decision, so questions taper as it learns.
With few labels for each class a learner is sure and wrong in new places, so while that share is high, the votes'
novelty N and a long wait count whatever the doubt. S is how far the last answer was a surprise.
U is the share of changes of class that only an answer showed, so questions go on where the sensors cannot tell.
Readings are strange when they are unusual and unlike any label, so questions come back when something changes.
"""

import math
from dataclasses import dataclass

import msgspec
from msgspec import Struct

from aggregator.fusion.base import Fused
from aggregator.fusion.stacked_hedge import Outlook
from aggregator.fusion.threshold import Threshold
from hb_maths.model import Memo, Plain, chance
from hb_maths.shares import doubt
from protocol.public import Why
from protocol.spec import TaskSpec
from protocol.votes import Votes

from .budget import BUCKET, Bucket, Budget
from .silence import Silence

RESERVE = 1.0  # questions kept for spot checks, which must not go missing just when the task is hard


@dataclass(frozen=True)
class Pricing:
    """The parameters of the formula above."""

    doubt_floor: float = 0.0075
    novelty: float = 0.5
    surprise: float = 0.3
    unforeseen: float = 0.08
    youth: float = 0.8
    early: float = 1.7
    wait: float = 0.65
    waits: tuple[float, float] = 0.03, 1.7  # the bounds of w in that term
    changed: float = 1.2
    quiet_hazard: float = 0.0015  # the chance that the class changes in a round in which no reading does
    change_hazard: float = 0.33  # and on top of that, when all of them do
    new_guess: float = 1.5  # the decision is not the class last asked about or told
    on_its_way: float = -2.5  # an answer is due that would speak for this round too
    price: float = -2.5
    price_if_empty: float = 4.5
    patience: float = 10.0
    check: float = 0.6
    contradicted_rate: float = 0.07  # the weight of a new answer in that share,
    unforeseen_rate: float = 0.3  # and in U
    unforeseen_fade: float = 0.002  # at each answer that names the same class again
    strange_rounds: int = 3  # for which readings must stay unusual and unlike any label; one is enough with an alarm
    suspect_power: int = 12  # a round that looks more like a costly class than a share s of all has a risk of s ** this


class _History(Struct):
    """What the policy knows of earlier questions and answers. Times are in budget intervals."""

    rounds: int = 0
    offered_until: float = 0.0  # spot checks have had their chance up to here
    asked_round: int = 0
    asked_at: float = -Pricing.waits[1]
    hazards: float = 0.0  # the sum of the hazards since then
    waiting: bool = False
    delay: float = 1.0  # of the latest answer, and never more, so that an unanswered question soon stops counting
    known: int = -1  # the class last asked about or told
    told: int = -1
    answers: int = 0
    contradictions: float = 0.3
    unforeseen: float = 0.6
    surprise: float = 0.0
    strange: int = 0  # rounds in a row
    silence: Silence = msgspec.field(default_factory=Silence)


class Asker:
    """Spends a task's budget on questions. A memo is `[round, the clock if it was asked about, the probabilities]`."""

    def __init__(self, spec: TaskSpec, budget: Budget, spot_checks: float, pricing: Pricing | None = None) -> None:
        self._spec, self._budget, self._spot_checks = spec, budget, spot_checks
        self.bucket, self._pricing = Bucket(), pricing or Pricing()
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
        probs, waited, pricing = memo[2], bucket.clock - history.asked_at, self._pricing
        intervals, history.offered_until = bucket.clock - history.offered_until, bucket.clock
        why: Why | None = None
        if history.silence.forbids(bucket.clock, self._budget, news=history.strange == pricing.strange_rounds):
            pass
        elif chance(self._spec.seed, "spot-check", history.rounds) < self._spot_checks * intervals:
            why = "spot-check"
        elif exploring and bucket.tokens >= 1 + RESERVE * bool(self._spot_checks):
            price = pricing.price + pricing.price_if_empty * (1 - bucket.tokens / BUCKET)
            is_overdue = waited > pricing.patience or waited * history.contradictions > pricing.check
            if is_overdue or self._worth(fused, votes, waited, threshold.suspicion(fused)) > price:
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
        history.silence = history.silence.ended()
        if memo is None:
            return
        round, asked_at, probs = memo
        guess = probs.index(max(probs))
        if asked_at is not None:
            history.delay = min(1.0, self.bucket.clock - asked_at)
        if round >= history.asked_round:
            history.waiting = False
        if history.told in (y, -1):
            history.unforeseen *= 1 - self._pricing.unforeseen_fade
        else:
            history.unforeseen += self._pricing.unforeseen_rate * ((guess == history.told) - history.unforeseen)
        history.contradictions += self._pricing.contradicted_rate * ((guess != y) - history.contradictions)
        history.known = history.told = y
        history.answers += 1
        history.surprise = max(probs) - probs[y]

    def follow(self, fused: Fused, votes: Votes) -> Memo:
        """Take in a round without asking about it. It may get a label all the same."""
        if not self._budget.is_bucket:
            return None
        history, waited = self._history, self.bucket.clock - self._history.asked_at
        history.rounds += 1
        change = min(1.0, sum(fused.weights.get(agent, 0.0) * vote.change for agent, vote in votes.items()))
        history.hazards -= math.log1p(-self._pricing.quiet_hazard - self._pricing.change_hazard * change**1.5)
        if history.waiting and waited > history.delay + 1e-9:  # overdue, so the reason for that question stands again
            history.waiting, history.known = False, history.told
        strange = [vote for vote in votes.values() if vote.novelty > 0.5 and vote.stands_out]
        if not history.strange and any(vote.alarm > 0.5 for vote in strange):
            history.strange = self._pricing.strange_rounds
        else:
            history.strange = history.strange + 1 if strange else 0
        return [history.rounds, None, fused.probs.tolist()]

    def _worth(self, fused: Fused, votes: Votes, waited: float, suspicion: float) -> float:
        history, by, probs = self._history, self._pricing, fused.probs.tolist()
        rho = fused.persistence if isinstance(fused, Outlook) else 0.0
        unsure = 1.0 if self._spec.learner == "uniform" else doubt(probs) + by.doubt_floor  # IUP's votes are all sure
        for agent, vote in votes.items():
            unsure += fused.weights.get(agent, 0.0) * by.novelty * vote.novelty
        risk = unsure * (history.contradictions + 0.002) + by.surprise * history.surprise * (not history.waiting)
        risk += by.unforeseen * rho * history.unforeseen**3 * waited**2
        risk += by.youth ** (2 * history.answers / len(probs)) * max(vote.novelty for vote in votes.values())
        risk += (history.strange >= by.strange_rounds) + suspicion**by.suspect_power
        worth = math.log(risk) + by.wait * math.log(min(waited, by.waits[1]) + by.waits[0])
        worth += by.early / (1 + history.answers / (4 * len(probs)))
        new: bool = probs.index(max(probs)) != history.known
        worth += rho * (by.new_guess * new + by.on_its_way * history.waiting)
        return worth - by.changed * math.expm1(-history.hazards)

    def dump(self) -> Plain:
        return [self.bucket.tokens, self.bucket.clock, msgspec.to_builtins(self._history)]

    def load(self, state: Plain) -> None:
        self.bucket.tokens, self.bucket.clock, history = state
        self._history = msgspec.convert(history, _History)
