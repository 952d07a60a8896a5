"""Questions stop while nobody answers, as on a holiday, and start again with the first label.

It is exponential back-off: once a task is being ignored, the next question waits GROWTH times as long as the silence
had lasted at the last one. News, which is readings unlike any before, waits only PATIENCE.
"""

from msgspec import Struct

from .budget import Budget

IGNORED = 5  # questions in a row without any label,
PATIENCE = 10.0  # over this many budget intervals, make a silence
GROWTH = 2.0
LONGEST, LONGEST_SECONDS = 40.0, 4 * 86_400  # the wait is at most this many intervals, or this long if that is more


class Silence(Struct):
    """Counts the questions since the last label. Times are in budget intervals."""

    questions: int = 0
    first: float = 0.0
    last: float = 0.0

    def asked(self, clock: float) -> None:
        self.first, self.last = self.first if self.questions else clock, clock
        self.questions += 1

    def forbids(self, clock: float, budget: Budget, *, news: bool) -> bool:
        if self.questions < IGNORED or clock - self.first < PATIENCE:
            return False
        wait = min(GROWTH * max(PATIENCE, self.last - self.first), max(LONGEST, LONGEST_SECONDS * budget.per_second))
        return clock - self.last < (PATIENCE if news else wait)
