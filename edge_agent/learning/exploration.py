"""When an adaptive agent is exploring: when a label for this round might teach it something."""

import math
from dataclasses import dataclass

from protocol.votes import Reading

YOUNG = 15  # labels in memory; until then too little is known to tell a usual round from an unusual one
STALE, STALE_ROUNDS = 3.0, 20  # budget intervals, and rounds, without a question; then one round an interval explores
STALE_UNCHANGED = 10.0  # budget intervals, in place of that, while the reading stays as it was at the last question
HABIT = 0.005  # weight of a new round in the usual doubt and novelty
USE_WINDOW = 10.0  # budget intervals over which the use of the budget is measured
BUSY = 0.37  # of the budget; while the gateway uses more, the task is not yet learnt

# While the task is being learnt, a round stands out by a little. Afterwards, only by a lot.
BUSY_DOUBT, BUSY_DOUBT_FLOOR = 1.05, 0.08  # times the usual doubt, and on top of that
BUSY_NOVELTY = 2.2  # times the usual novelty
BUSY_CHANGE = 0.35
CALM_DOUBT = 0.38  # over the usual doubt
CALM_NOVELTY = 0.3  # over the usual novelty
CALM_CHANGE = 0.6


@dataclass(slots=True)
class ExplorationPolicy:
    """Doubt counts against what is usual, so an agent that can never tell does not explore for ever."""

    rounds: int = 0
    clock: float = 0.0
    asked_at: float = 0.0
    asked_round: int = 0
    use: float = 1.0
    usual_doubt: float = 0.0
    usual_novelty: float = 0.0
    unchanged: Reading | None = None  # the reading last asked about, for as long as it stays the same

    def explores(
        self, x: Reading, clock: float, doubt: float, novelty: float, change: float, labels: int, upset: bool
    ) -> bool:
        """`upset` is whether the latest labels were a surprise."""
        self.rounds += 1
        rate = max(HABIT, 1 / self.rounds)
        self.usual_doubt += rate * (doubt - self.usual_doubt)
        self.usual_novelty += rate * (novelty - self.usual_novelty)
        self.use *= math.exp(min(0.0, self.clock - clock) / USE_WINDOW)
        new_interval = int(clock) > int(self.clock)
        self.clock, self.asked_at = clock, min(self.asked_at, clock)
        if x != self.unchanged:
            self.unchanged = None
        stale = clock - self.asked_at > (STALE if self.unchanged is None else STALE_UNCHANGED)
        if upset or (new_interval and stale and self.rounds - self.asked_round > STALE_ROUNDS):
            return True
        if self.unchanged is not None:
            return False
        if labels < YOUNG:
            return True
        if self.use > BUSY and (
            doubt > BUSY_DOUBT * self.usual_doubt + BUSY_DOUBT_FLOOR
            or novelty > BUSY_NOVELTY * self.usual_novelty
            or change > BUSY_CHANGE
        ):
            return True
        return (
            doubt > self.usual_doubt + CALM_DOUBT or novelty > self.usual_novelty + CALM_NOVELTY or change > CALM_CHANGE
        )

    def asked(self, x: Reading) -> None:
        self.use += 1 / USE_WINDOW
        self.asked_at, self.asked_round, self.unchanged = self.clock, self.rounds, dict(x)
