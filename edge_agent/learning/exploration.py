"""When an adaptive agent is exploring: when a label for this round might teach it something.

This takes the place of IUP's control function. It is uncertainty sampling (Lewis and Gale, 1994), against the agent's
own running mean, so that an agent which can never tell does not explore for ever:

    doubt > usual doubt + margin,  or  novelty > 2 usual novelty + margin,  or the readings jump or are unusual
"""

from msgspec import Struct

from hb_maths.shares import doubt
from protocol.votes import Reading, Vote


class ExplorationPolicy(Struct):
    """Decides whether an agent explores in a round. Times are in budget intervals."""

    rounds: int = 0
    clock: float = 0.0
    asked_at: float = 0.0
    asked_round: int = 0
    usual_doubt: float = 0.0
    usual_novelty: float = 0.0
    unchanged: Reading | None = None  # the reading last asked about, for as long as it stays the same

    def explores(
        self,
        x: Reading,
        clock: float,
        vote: Vote,
        labels: int,
        surprised: bool,
        *,
        young: int = 15,  # labels; until then too little is known to tell which rounds stand out
        margin: float = 0.1,
        jump: float = 0.35,  # of a vote's `change`
        window: int = 200,  # rounds in the usual doubt and novelty
        stale_rounds: int = 20,  # without a question; then one round in each budget interval explores
        patience: float = 10.0,  # intervals for which a reading that was asked about, and stays, is not explored
    ) -> bool:
        self.rounds += 1
        rate, unsure = 1 / min(window, self.rounds), doubt(vote.probs)
        self.usual_doubt += rate * (unsure - self.usual_doubt)
        self.usual_novelty += rate * (vote.novelty - self.usual_novelty)
        new_interval = int(clock) > int(self.clock)
        self.clock, self.asked_at = clock, min(self.asked_at, clock)
        if x != self.unchanged:
            self.unchanged = None
        stale = clock - self.asked_at > (1 if self.unchanged is None else patience)
        if surprised or (new_interval and stale and self.rounds - self.asked_round > stale_rounds):
            return True
        return self.unchanged is None and (
            labels < young
            or unsure > self.usual_doubt + margin
            or vote.novelty > 2 * self.usual_novelty + margin
            or vote.change > jump
            or vote.stands_out
        )

    def asked(self, x: Reading) -> None:
        self.asked_at, self.asked_round, self.unchanged = self.clock, self.rounds, dict(x)
