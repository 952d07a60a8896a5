"""Weighted Majority (Littlestone and Warmuth), as in section 2.3 of Schapire's lecture.

The decision is the class with the most weight behind it, the first in a tie. A mistake multiplies a weight by beta.
"""

from .advice import MultiplicativeWeights


class WeightedMajority(MultiplicativeWeights):
    """Decides the class with the most weight, and multiplies a wrong agent's weight by beta."""

    def factor(self) -> float:
        return self.settings.beta
