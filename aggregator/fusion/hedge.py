"""Hedge (Freund and Schapire), as the paper uses it.

The decision is that of agent i with probability w_i / sum(w), and a mistake multiplies w_i by kappa. Theorem 2 sets
kappa from the horizon T and the number of agents M. Without a horizon, T doubles as the labels reach it; mistakes are
not forgotten then, but weighed with the new kappa.
"""

from hb_maths import bounds

from .advice import MultiplicativeWeights


class Hedge(MultiplicativeWeights):
    """Follows one agent, drawn by weight, and multiplies a wrong agent's weight by kappa."""

    draws = True

    def factor(self) -> float:
        if self.settings.kappa is not None:
            return self.settings.kappa
        T = self.spec.uniform.horizon or bounds.doubled(self.labels + 1)
        return bounds.kappa(T, M=max(1, len(self.mistakes)))
