"""Which rounds are worth a question."""

import math
from dataclasses import asdict, dataclass

from aggregator.fusion.base import Fused
from aggregator.fusion.stacked_hedge import Outlook
from aggregator.fusion.temporal_filter import stir
from aggregator.fusion.threshold import Threshold
from hb_maths.model import Memo, Plain, chance
from hb_maths.shares import doubt
from protocol.public import Why
from protocol.spec import TaskSpec
from protocol.votes import Votes

from .budget import BUCKET, Bucket, Budget

# A round's worth is a sum of logarithms. The unit is a factor of e in the decision's doubt.
DOUBT_FLOOR = 0.0075
NOVELTY, NOVELTY_FLOOR = 0.28, 0.055  # for each factor of e in the votes' novelty
WAIT = 0.48  # for each factor of e in the wait since the last question
WAIT_IF_PERSISTENT = 0.22  # on top of that, when rounds follow from each other
SHORTEST_WAIT, LONGEST_WAIT = 0.028, 1.7  # budget intervals
NEW_GUESS, NEW_GUESS_IF_PERSISTENT = 0.5, 1.0  # when the decision is not the class last asked about or told
CHANGED = 1.2  # when the readings have surely changed since the last question
SURPRISED = 0.3  # when the last answer was a complete surprise
MISTRUST = 4.0  # on top of that, times the share of wrong answers: it may have been one
ON_ITS_WAY = -2.5  # when an answer is due that would speak for this round too
RETRY = 1.1  # when that answer is overdue
YOUTH, YOUNG = 1.7, 10  # at the start; and the number of questions after which half of that is left
SUSPECT, SUSPECT_POWER = 3.0, 12  # for the round that looks most like a costly class; the top tenth get some
ALARM, ALARM_CAP = 0.6, 6.0  # for each nat of evidence, up to this many, that the decisions have turned wrong
ALARM_FLOOR = 0.05  # added to both probabilities in that evidence
CALM = -2.5  # when no recent answer has contradicted the decision
CALM_BELOW, CALM_RATE = 0.12, 0.1  # the share of contradictions at which calm begins, and a new answer's weight in it
PRICE = (-2.45, 2.6, 2.45)  # of a question: a polynomial in the bucket's emptiness
PATIENCE, CALM_PATIENCE = 3.0, 7.0  # budget intervals of silence after which any exploring round will do; more if calm
RESERVE = 1.0  # questions kept for spot checks, which must not go missing just when the task is hard


@dataclass(slots=True)
class _History:
    """Times are in budget intervals."""

    rounds: int = 0
    offered_until: float = 0.0  # spot checks have had their chance up to here
    questions: int = 0
    asked_round: int = 0
    asked_at: float = -LONGEST_WAIT
    hazards: float = 0.0  # the sum of the hazards since then
    hazards_before: float = 0.0  # and of those that led up to it
    waiting: bool = False
    delay: float = 1.0  # of the latest answer, and never more, so that an unanswered question soon stops counting
    known: int = -1  # the class last asked about or told
    given_up: bool = False  # on the last question
    told: int = -1
    surprise: float = 0.0  # of the latest answer, from 0 to 1
    alarm: float = 0.0  # nats
    contradictions: float = 0.3  # their share of recent answers

    @property
    def calm(self) -> float:
        return max(0.0, 1 - self.contradictions / CALM_BELOW)

    def give_up(self) -> None:
        """The answer is overdue, so the reasons for its question stand again."""
        self.waiting, self.given_up, self.known = False, True, self.told
        self.hazards += self.hazards_before


class Asker:
    """A memo is `[round, the clock if it was asked about, the probabilities]`."""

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
        history, bucket, probs = self._history, self.bucket, fused.probs.tolist()
        guess = probs.index(max(probs))
        hazard, novelty = stir(votes, fused.weights)
        history.rounds += 1
        history.hazards += hazard
        if history.waiting and bucket.clock - history.asked_at > history.delay + 1e-9:
            history.give_up()
        intervals, history.offered_until = bucket.clock - history.offered_until, bucket.clock
        why: Why | None = None
        if chance(self._spec.seed, "spot-check", history.rounds) < self._spot_checks * intervals:
            why = "spot-check"
        elif exploring and bucket.tokens >= 1 + RESERVE * bool(self._spot_checks):
            suspicion = threshold.suspicion(fused) ** SUSPECT_POWER
            worth = self._worth(fused, probs, guess, novelty) + SUSPECT * suspicion
            worth += CALM * history.calm * (1 - suspicion)
            empty = 1 - bucket.tokens / BUCKET
            overdue = bucket.clock - history.asked_at > PATIENCE + CALM_PATIENCE * history.calm
            if overdue or worth > PRICE[0] + PRICE[1] * empty + PRICE[2] * empty**2:
                why = "exploring"
        if not (why and bucket.take()):
            return None, [history.rounds, None, probs]
        history.questions += 1
        history.asked_round, history.asked_at = history.rounds, bucket.clock
        history.hazards, history.hazards_before = 0.0, history.hazards
        history.waiting, history.given_up, history.known = True, False, guess
        return why, [history.rounds, bucket.clock, probs]

    def answered(self, memo: Memo, y: int) -> None:
        """A round got its first label, whether it was asked about or not."""
        history, (round, asked_at, probs) = self._history, memo
        if asked_at is not None:
            history.delay = min(1.0, self.bucket.clock - asked_at)
        if round >= history.asked_round:
            history.waiting = history.given_up = False
        history.known, history.told, history.surprise = y, y, 1 - probs[y]
        history.contradictions += CALM_RATE * ((probs[y] < max(probs)) - history.contradictions)
        evidence = math.log((history.surprise / (len(probs) - 1) + ALARM_FLOOR) / (probs[y] + ALARM_FLOOR))
        history.alarm = min(ALARM_CAP, max(0.0, history.alarm + evidence))

    def _worth(self, fused: Fused, probs: list[float], guess: int, novelty: float) -> float:
        history, waited = self._history, self.bucket.clock - self._history.asked_at
        persistence, wrong = (fused.persistence, fused.wrong_answers) if isinstance(fused, Outlook) else (0.0, 0.0)
        worth = (WAIT + WAIT_IF_PERSISTENT * persistence) * math.log(min(waited, LONGEST_WAIT) + SHORTEST_WAIT)
        if self._spec.learner == "adaptive":  # the paper's votes are always sure, and know no novelty
            worth += math.log(doubt(probs) + DOUBT_FLOOR) + NOVELTY * math.log(novelty + NOVELTY_FLOOR)
        worth += YOUTH * YOUNG / (YOUNG + history.questions) - CHANGED * math.expm1(-history.hazards)
        worth += ALARM * history.alarm + RETRY * history.given_up
        if guess != history.known:
            worth += NEW_GUESS + NEW_GUESS_IF_PERSISTENT * persistence
        if not history.waiting:
            worth += (SURPRISED + MISTRUST * wrong) * history.surprise
        else:
            worth += ON_ITS_WAY * persistence
        return worth

    def dump(self) -> Plain:
        return [self.bucket.tokens, self.bucket.clock, asdict(self._history)]

    def load(self, state: Plain) -> None:
        self.bucket.tokens, self.bucket.clock, history = state
        self._history = _History(**history)
