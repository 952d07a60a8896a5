"""Questions about stretches of the last day, which the presets for homes ask in place of those about moments."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from msgspec import convert

from aggregator.asking.house import Bid
from aggregator.asking.stretches import Moment, Stretch, StretchFinder
from aggregator.core.context import Context
from aggregator.core.records import Kept, Round
from aggregator.core.rounds.questions import Questions
from aggregator.core.settings import DAY
from aggregator.fusion.episodes import pooled
from protocol.public import Why

from .log import Stored
from .trust import TrustRecord, opening_of

LOOK_EVERY = 1800.0  # seconds
SAVED_UP = 2 * DAY  # of the budget, at most
APART = 0.25  # budget intervals between two questions
MARKED = 3600.0  # seconds between two labels, within which they are taken for one marked stretch
UNANSWERED = 4  # open questions, at which no more are asked
OWN_BUDGET = 3.5 / DAY  # a task that is given more is outside the house's budget
CHECK = 0.25  # the worth of checking an announced episode, until the task is ready
RECHECK = 8  # episodes, of which a task that is ready, or often wrong, has one checked
SECOND_LOOK, CONTRADICTED = 0.5, 0.04  # its worth, and the belief in an answer under which it is offered


class StretchQuestions:
    """Looks back over the stored rounds now and then, and asks about the stretch that is worth most."""

    def __init__(self, context: Context, questions: Questions, log: Stored, record: TrustRecord) -> None:
        self._context, self._questions, self._log, self._record = context, questions, log, record
        self._finder, self._look_at = StretchFinder(), context.now + LOOK_EVERY
        self._bid = context.house.bids[context.name] = Bid(convert(context.store.get("asked") or [], list[float]))

    def after_round(self) -> None:
        context, engine, bid = self._context, self._questions.engine, self._bid
        if not engine.asks_about_stretches or context.now < self._look_at:
            return
        self._look_at, bucket, per_second = context.now + LOOK_EVERY, engine.asker.bucket, engine.budget.per_second
        bucket.tokens = min(bucket.tokens, max(2.0, SAVED_UP * per_second))
        bid.age, bid.at, bid.worth = context.now, context.wall(), 0.0
        if not engine.may_ask or bucket.tokens < 1 or len(self._questions.open) >= UNANSWERED:
            return
        if best := max(self._candidates(), default=None):
            bid.worth = best[0].worth * (per_second < OWN_BUDGET)
            if per_second >= OWN_BUDGET or context.house.allows(bid):
                bucket.take()
                bid.asked, bid.worth = [*bid.asked[-8:], bid.at][: 9 * (per_second < OWN_BUDGET)], 0.0
                self._look_at = context.now + APART / per_second
                self._ask(*best)

    def _candidates(self) -> Iterator[tuple[Stretch, Why]]:
        """Half of the time for which readings are kept is left for the answer."""
        context = self._context
        rounds = context.store.samples_since(context.now - min(DAY, context.settings.teaching.keep_timed / 2))
        rounds = [each for each in rounds if each.detail.votes and each.detail.classes == context.settings.classes]
        moments = [*_moments(rounds)]
        if stretch := self._finder.best(moments):
            yield stretch, "exploring"
        if stretch := self._check(moments):
            yield stretch, "spot-check"
        for round in rounds:
            if round.detail.stretch and round.why != "second-look" and self._is_contradicted(round, moments):
                yield Stretch(SECOND_LOOK, *round.detail.stretch, round.number, round.detail.guess), "second-look"

    def _check(self, moments: Sequence[Moment]) -> Stretch | None:
        """The latest announced episode that has ended, whatever the doubt in it, so that the record is fair."""
        is_ready, last = self._record.trust.state == "ready", len(self._context.settings.classes) - 1
        checked = [each for each in self._record.verdicts if each is not None]
        is_failing = checked[-4:].count(False) >= 2  # then questions are better spent on teaching it
        if (is_ready or is_failing) and any(each is not None for each in self._record.verdicts[-RECHECK:]):
            return None
        for episode in reversed(self._log.announced):
            start, end = opening_of(episode)
            inside = [each for each in moments if start <= each.wall < end]
            is_open = len(inside) >= 3 and not any(each.settled for each in inside)
            if episode.end and is_open and (is_ready or any(each.explored for each in inside)):
                return Stretch(CHECK, inside[0].wall, inside[-1].wall, inside[len(inside) // 2].round, last)
        return None

    def _is_contradicted(self, question: Round, moments: Sequence[Moment]) -> bool:
        """Whether its answer goes against all that the task believed, and had reason to."""
        label = question.moved_to and self._context.store.label_of(question.moved_to)
        start, end = question.detail.stretch or (0, 0)
        inside = [each for each in moments if start <= each.wall <= end]
        if not (label and inside and label[0].truth in question.detail.classes) or question.open_until:
            return False
        y = question.detail.classes.index(label[0].truth or "")
        return bool(np.mean([each.probs[y] + each.novelty / 10 for each in inside]) < CONTRADICTED)

    def _ask(self, stretch: Stretch, why: Why) -> None:
        context, teaching = self._context, self._context.settings.teaching
        if round := context.store.round(stretch.round):
            readings_left = teaching.keep_timed - (context.wall() - stretch.start)
            round.why, round.open_until = why, context.now + min(teaching.expire, readings_left)
            round.detail.stretch, round.detail.guess = (stretch.start, stretch.end), stretch.guess
            try:
                with context.store.durably():
                    context.store.open_question(round)
                    context.store.put("asked", self._bid.asked)
                    self._questions.save()
            except OSError:
                return
            self._questions.ask(round)


def _moments(rounds: Sequence[Round]) -> Iterator[Moment]:
    settled = [round.detail.stretch for round in rounds if round.detail.stretch]
    labelled = [round.wall for round in rounds if round.kept == Kept.LABELLED]
    settled += [(a, b) for a, b in pairwise(labelled) if b - a < MARKED]
    walls, covered = np.array([round.wall for round in rounds]), np.zeros(len(rounds), bool)
    for start, end in settled:
        covered |= (start <= walls) & (walls <= end)
    for round, is_covered in zip(rounds, covered.tolist(), strict=True):
        detail, votes = round.detail, round.detail.votes.values()
        probs = pooled([vote.probs for vote in votes])
        is_settled = round.kept == Kept.LABELLED or bool(round.why) or is_covered
        explored = any(vote.exploring for vote in votes)
        yield Moment(round.number, round.wall, probs, detail.event, detail.novelty, explored, is_settled)
