"""Questions stop while nobody answers, as on a holiday, and start again with the first label.

It is exponential back-off: once a task is being ignored, the next question waits `growth` times as long as the silence
had lasted at the last one. News, which is readings unlike any before, waits only `patience`.
Somebody who answers only some questions must leave more of them open before that counts as a silence.
"""

from msgspec import Struct

from .budget import Budget


class Silence(Struct):
    """Counts the questions since the last label. Times are in budget intervals."""

    questions: int = 0
    first: float = 0.0
    last: float = 0.0
    passed_over: float = 0.0  # the usual number of unanswered questions before a label

    def ended(self, rate: float = 0.1, most: int = 5) -> "Silence":
        passed_over = min(most, max(0, self.questions - 1))
        return Silence(passed_over=self.passed_over + rate * (passed_over - self.passed_over))

    def asked(self, clock: float) -> None:
        self.first, self.last = self.first if self.questions else clock, clock
        self.questions += 1

    def forbids(
        self,
        clock: float,
        budget: Budget,
        *,
        news: bool,
        ignored: int = 5,  # questions in a row without any label,
        patience: float = 10.0,  # over this many budget intervals, make a silence
        growth: float = 2.0,
        longest: float = 40.0,  # the wait is at most this many intervals,
        longest_seconds: float = 4 * 86_400,  # or this long if that is more
    ) -> bool:
        if self.questions < ignored * (1 + self.passed_over) or clock - self.first < patience:
            return False
        wait = min(growth * max(patience, self.last - self.first), max(longest, longest_seconds * budget.per_second))
        return clock - self.last < (patience if news else wait)
