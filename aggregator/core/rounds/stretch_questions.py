"""Questions about stretches of the last day, which a task with episodes asks in place of those about moments."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from aggregator.asking.stretches import Moment, Stretch, StretchFinder
from aggregator.core.context import Context
from aggregator.core.records import Kept
from aggregator.core.settings import DAY
from aggregator.fusion.episodes import pooled

from .questions import Questions

LOOK_EVERY = 1800.0  # seconds
SAVED_UP = 2 * DAY  # of the budget, at most
APART = 0.25  # budget intervals between two questions
MARKED = 3600.0  # seconds between two labels, within which they are taken for one marked stretch
UNANSWERED = 4  # open questions, at which no more are asked


class StretchQuestions:
    """Looks back over the stored rounds now and then, and asks about the most doubtful stretch."""

    def __init__(self, context: Context, questions: Questions) -> None:
        self._context, self._questions, self._finder = context, questions, StretchFinder()
        self._look_at = context.now + LOOK_EVERY

    def after_round(self) -> None:
        context, engine = self._context, self._questions.engine
        if not engine.asks_about_stretches or context.now < self._look_at:
            return
        self._look_at, bucket = context.now + LOOK_EVERY, engine.asker.bucket
        bucket.tokens = min(bucket.tokens, max(2.0, SAVED_UP * engine.budget.per_second))
        if not engine.may_ask or bucket.tokens < 1 or len(self._questions.open) >= UNANSWERED:
            return
        if stretch := self._finder.best([*self._moments()]):
            bucket.take()
            self._look_at = context.now + APART / engine.budget.per_second
            self._ask(stretch)

    def _moments(self) -> Iterator[Moment]:
        """Half of the time for which readings are kept is left for the answer."""
        context, classes = self._context, self._context.settings.classes
        rounds = context.store.samples_since(context.now - min(DAY, context.settings.teaching.keep_timed / 2))
        asked = [round.detail.stretch for round in rounds if round.detail.stretch]
        labelled = [round.wall for round in rounds if round.kept == Kept.LABELLED]
        asked += [(a, b) for a, b in pairwise(labelled) if b - a < MARKED]
        walls, covered = np.array([round.wall for round in rounds]), np.zeros(len(rounds), bool)
        for start, end in asked:
            covered |= (start <= walls) & (walls <= end)
        for round, is_covered in zip(rounds, covered.tolist(), strict=True):
            detail = round.detail
            if detail.votes and detail.classes == classes:
                probs = pooled([vote.probs for vote in detail.votes.values()])
                explored = any(vote.exploring for vote in detail.votes.values())
                settled = round.kept == Kept.LABELLED or bool(round.why) or is_covered
                yield Moment(round.number, round.wall, probs, detail.event, detail.novelty, explored, settled)

    def _ask(self, stretch: Stretch) -> None:
        context, teaching = self._context, self._context.settings.teaching
        if round := context.store.round(stretch.round):
            readings_left = teaching.keep_timed - (context.wall() - stretch.start)
            round.why, round.open_until = "exploring", context.now + min(teaching.expire, readings_left)
            round.detail.stretch, round.detail.guess = (stretch.start, stretch.end), stretch.guess
            try:
                with context.store.durably():
                    context.store.open_question(round)
                    self._questions.save()
            except OSError:
                return
            self._questions.ask(round)
