"""How much each of an agent's rules is heard: Hedge (Freund and Schapire, 1997) with fading losses.

loss_f <- fade loss_f + Brier(what rule f said, y)        weight_f ~ exp(-eta loss_f)
"""

import math
from collections.abc import Collection, Mapping, Sequence

from hb_maths.shares import brier, softmax

from .rules import RULES


class RuleWeights:
    """Judges the rules by what each says of a labelled reading just before it learns that label."""

    def __init__(self, heard: Collection[str] = RULES, eta: float = 0.47, fade: float = 0.95) -> None:
        self._heard, self._eta, self._fade = heard, eta, fade
        self.load({})

    def learn(self, said: Sequence[Sequence[float]], y: int) -> None:
        pairs = zip(self.losses.items(), said, strict=True)
        self.load({name: self._fade * loss + brier(shares, y) for (name, loss), shares in pairs})

    def load(self, losses: Mapping[str, float]) -> None:
        self.losses = {name: losses.get(name, 0.0) for name in RULES}
        self.weights = softmax([-self._eta * self.losses[name] if name in self._heard else -math.inf for name in RULES])
