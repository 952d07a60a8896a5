"""How much each of an agent's rules is heard: Hedge (Freund and Schapire, 1997) with fading losses.

loss_f <- FADE loss_f + Brier(what rule f said, y)        weight_f ~ exp(-ETA loss_f)
"""

from collections.abc import Mapping, Sequence

from hb_maths.shares import brier, softmax

from .rules import RULES

ETA = 0.47
FADE = 0.95


class RuleWeights:
    """Judges the rules by what each says of a labelled reading just before it learns that label."""

    def __init__(self, losses: Mapping[str, float]) -> None:
        self.losses = {name: losses.get(name, 0.0) for name in RULES}
        self.weights = softmax([-ETA * loss for loss in self.losses.values()])

    def after(self, said: Sequence[Sequence[float]], y: int) -> "RuleWeights":
        pairs = zip(self.losses.items(), said, strict=True)
        return RuleWeights({name: FADE * loss + brier(shares, y) for (name, loss), shares in pairs})
