"""How the rules have done on the labels, judged by what they said at the time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from hb_maths.shares import blend, brier, softmax

from .rules import RULES

ETA = 0.47  # Hedge's rate, for each unit of Brier loss
FADE = 0.95  # of the losses, at each label
SURPRISE = 0.2  # a label is one when it was given under this share of the likeliest class's probability
UPSET_FADE = 0.6  # at each label; one surprise upsets the agent until two labels have gone as expected
SWAP_FLOOR = 0.13  # added to both probabilities in the test for a swap, so that no one label decides it
SWAP_TOLL = 0.1  # nats a label, so that a run of bad luck wears off
SWAP_PROOF = 3.1  # nats; two or three sure mistakes in a row, or a longer run of unsure ones
PROOF_IF_DENSE = 15.0  # more nats when every round is labelled: proof then costs few rounds, and flukes come often
PROOF_IF_LONG = 1.0  # more nats for each hundred labels, beyond the first hundred, that would be forgotten


@dataclass(slots=True)
class Record:
    """Hedge over the rules, and Page's CUSUM test of "the rules are wrong" against "the rules are right"."""

    losses: dict[str, float] = field(default_factory=lambda: dict.fromkeys(RULES, 0.0))
    upset: float = 0.0
    suspicion: float = 0.0  # nats
    suspect_since: int = 0  # a label's number

    def weights(self) -> list[float]:
        return softmax([-ETA * (self.losses[name] + handicap) for name, handicap in RULES.items()])

    def score(self, said: Sequence[Sequence[float]], y: int, number: int) -> None:
        """Take in label `number`."""
        mixed = blend(self.weights(), said)
        self.upset = UPSET_FADE * self.upset + (mixed[y] < SURPRISE * max(mixed))
        for name, shares in zip(RULES, said, strict=True):
            self.losses[name] = FADE * self.losses[name] + brier(shares, y)
        right = sum(shares[y] for shares in said) / len(said)
        wrong = (1 - right) / (len(mixed) - 1)
        if not self.suspicion:
            self.suspect_since = number
        self.suspicion = max(0.0, self.suspicion + math.log((wrong + SWAP_FLOOR) / (right + SWAP_FLOOR)) - SWAP_TOLL)

    def proves_swap(self, kept: int, density: float) -> bool:
        """Whether the classes have changed meaning since `suspect_since`; if so, the record starts afresh.

        `kept` is the number of labels in memory, and `density` the share of rounds that have a label.
        """
        if self.suspicion < SWAP_PROOF + PROOF_IF_DENSE * density + PROOF_IF_LONG * max(0, kept / 100 - 1):
            return False
        self.suspicion, self.losses = 0.0, dict.fromkeys(RULES, 0.0)
        return True
