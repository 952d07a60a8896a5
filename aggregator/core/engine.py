"""The round itself, for the live gateway, replay and `hb_lab.offline`: votes go in, and a decision comes out."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from aggregator.asking.budget import Budget
from aggregator.asking.policy import Asker
from aggregator.fusion import Ensemble, Fused
from hb_maths.model import Memo, Plain
from protocol import limits
from protocol.public import Code, Why
from protocol.votes import Votes

from .constraints import binding_rule, missing_agents
from .settings import TaskSettings

UNTAUGHT = "no label or rule has taught the class yet, so it could only guess"
HOLD_BACK = 0.25  # budget intervals for which an open question of a timed task holds back the next


@dataclass(slots=True)
class Verdict:
    """What the engine makes of one round. The memos are for learning its label, whenever that comes."""

    class_: str | None
    fused: Fused | None  # None when no agent voted
    reason: str | None  # for the decision, where the votes do not explain it
    why: Why | None  # of the question to ask, or None for no question
    memo: Memo = None
    asker_memo: Memo = None
    binding: bool = False  # a rule that always holds, or a required agent, has settled it
    code: Code | None = None  # of the reason


class DecisionEngine:
    """Decides each round of a task, decides whether to ask about it, and learns from labels.

    It sends and stores nothing, and reads no clock. `ensemble` gives the one in use, as a stored one is rebuilt when a
    label is corrected.
    """

    def __init__(self, settings: TaskSettings, ensemble: Callable[[], Ensemble], now: float = 0.0) -> None:
        self._settings, self._ensemble = settings, ensemble
        self.asker = Asker(settings.spec, settings.budget, settings.spot_checks)
        self.budget, self.paused = settings.budget, False
        self.open_questions: dict[int, float] = {}  # when the round of each opened, oldest first
        self._now, self._quiet = now, False
        self._waking = 0.0  # seconds that the budget has yet to be paid for

    @property
    def may_ask(self) -> bool:
        return not (self._quiet or self.paused)

    @property
    def asks_about_stretches(self) -> bool:
        """Then no round is asked about as it is decided, but for a spot check."""
        settings = self._settings
        return settings.learns_stretches and settings.teaching.answers == "asked" and bool(self.budget.per_second)

    def set_time(self, now: float, wall: float) -> None:
        """Give the task's running time, and the time of day. In lockstep, only rounds move the time on."""
        if not self._settings.lockstep:
            hours = self._settings.teaching.quiet_hours
            self._quiet = hours is not None and hours.cover(wall)
            if not self._quiet:  # the waking hours get the whole day's budget
                self._waking += (now - self._now) / (hours.waking_share if hours else 1)
            self._now = now

    def set_budget(self, budget: Budget) -> None:
        """The questions in hand, and all that is known of earlier ones, stay."""
        state, self.budget = self.asker.dump(), budget
        self.asker = Asker(self._settings.spec, budget, self._settings.spot_checks)
        self.asker.load(state)

    def open_round(self) -> float:
        """Returns the task's age in budget intervals, which is the learners' clock."""
        if self._settings.lockstep:
            self._waking = float(self._settings.every or 0)
            self._now += self._waking
        self.asker.advance(self._waking)
        self._waking = 0.0
        return self.asker.bucket.clock

    def decide(
        self, votes: Votes, abstained: Mapping[str, str], *, may_ask: bool = True, unmeasured: Collection[str] = ()
    ) -> Verdict:
        """`may_ask` is false when nobody could answer, or somebody has. Follow a question up with `asked`.

        `unmeasured` has the agents that lack a measurement of the round's part.
        """
        may_ask = may_ask and self.may_ask
        if not votes:
            why: Why | None = "all" if may_ask and self.budget == "all" else None
            return Verdict(None, None, _why_no_decision(abstained), why, code="no-vote" if abstained else "no-agent")
        ensemble = self._ensemble()
        fused, memo = ensemble.decide(votes)
        if bound := binding_rule(self._settings, votes):
            (fused.choice, fused.reason, fused.by), fused.guess = bound, False
            fused.probs, fused.code = np.eye(len(fused.probs))[fused.choice], "rule"
        if may_ask:
            why, asker_memo = self.asker.ask(fused, votes, ensemble.threshold, may_choose=not self._is_held_back())
        else:
            why, asker_memo = None, self.asker.follow(fused, votes)
        class_ = self._settings.classes[fused.choice]
        if missing := missing_agents(self._settings, class_, votes, unmeasured, by_rule=bool(bound)):
            return Verdict(None, fused, missing, why, memo, asker_memo, binding=True, code="unmeasured")
        if fused.guess:
            guess = class_ if ensemble.keeps_guesses else None
            return Verdict(guess, fused, UNTAUGHT, why, memo, asker_memo, code="untaught")
        code = fused.code or ("fault" if fused.by else "overruled" if fused.reason else None)
        return Verdict(class_, fused, fused.reason, why, memo, asker_memo, bool(bound), code)

    def asked(self, round: int, opened_at: float | None = None) -> list[int]:
        """A question has gone out. Returns the rounds whose questions it closes."""
        only_latest = self._settings.teaching.answers == "now"  # then every question means "what is true now?"
        surplus = len(self.open_questions) + 1 - (1 if only_latest else limits.OPEN_QUESTIONS)
        closed = list(self.open_questions)[:surplus] if surplus > 0 else []
        for each in closed:
            self.close_question(each)
        self.open_questions[round] = self._now if opened_at is None or self._settings.lockstep else opened_at
        return closed

    def close_question(self, round: int) -> None:
        """It was answered or skipped, or has expired."""
        self.open_questions.pop(round, None)

    def learn(self, round: int, verdict: Verdict, y: int) -> None:
        """All that a round's first label does. The live gateway takes the same steps around its label log."""
        self.close_question(round)
        if verdict.memo is not None:
            self._ensemble().learn(verdict.memo, y)
        self.answered(verdict.asker_memo, y)

    def answered(self, asker_memo: Memo, y: int) -> None:
        """The part of learning that a correction does not take back."""
        self.asker.answered(asker_memo, y)

    def dump(self) -> Plain:
        return {"asker": self.asker.dump(), "waking": self._waking}

    def load(self, state: Plain) -> None:
        self.asker.load(state["asker"])
        self._waking = state["waking"]

    def _is_held_back(self) -> bool:
        per_second = self.budget.per_second
        if self.asks_about_stretches:
            return True
        if not (self.open_questions and self._settings.every and per_second):
            return False
        return (self._now - next(reversed(self.open_questions.values()))) * per_second < HOLD_BACK


def _why_no_decision(abstained: Mapping[str, str]) -> str:
    if not abstained:
        return "no agent is online"
    return "no agent voted; " + "; ".join(f"{agent}: {reason}" for agent, reason in list(abstained.items())[:3])
