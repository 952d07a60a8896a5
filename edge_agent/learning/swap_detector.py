"""When a class has changed its meaning, by two of Page's CUSUM tests (1954) for each class.

A label that the learner gives the odds r : 1 - r against its strongest rival is worth

    e = ln((1 - r + floor) / (r + floor)) - toll        nats against the learner, and        S <- max(0, S + e)

One sum runs over the labels of a class, and grows when the class turns up in another's place. The other runs over the
labels where the learner says that class, and grows when its own place is taken. A swap does both. Teaching one class
after another does only one, however long the blocks are, so it erases nothing.
"""

import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import astuple

from hb_maths.model import Plain


class Suspicion(Struct):
    """The two sums of one class, and the number of the label at which they began."""

    moved: float = 0.0
    displaced: float = 0.0
    since: int = 0


class SwapDetector:
    """Finds the classes whose older labels no longer hold."""

    def __init__(
        self,
        classes: Sequence[str],
        *,
        floor: float = 0.13,  # so that no one label decides it
        toll: float = 0.1,  # so that a run of bad luck wears off
        proof: float = 2.0,  # nats in both sums
        proof_if_dense: float = 8.0,  # more nats when every round is labelled, as flukes then come often
    ) -> None:
        self._floor, self._toll, self._proof, self._proof_if_dense = floor, toll, proof, proof_if_dense
        self._classes, self._suspicions = classes, [Suspicion() for _ in classes]
        self.is_suspicious = False  # the latest label was a surprise, so more would be welcome

    def swapped(self, probs: list[float], y: int, number: int, density: float) -> list[tuple[int, int]]:
        """Take in label `number`. Returns each class that has changed, and the number of its first new label.

        `density` is the share of rounds that have a label.
        """
        said, proof = probs.index(max(probs)), self._proof + self._proof_if_dense * density
        right = probs[y] / (probs[y] + max(probs[:y] + probs[y + 1 :]))
        evidence = math.log((1 - right + self._floor) / (right + self._floor)) - self._toll
        involved = {each: self._suspicions[each] for each in (y, said)}
        for suspicion in involved.values():
            if not (suspicion.moved or suspicion.displaced):
                suspicion.since = number
        involved[y].moved = min(2 * proof, max(0.0, involved[y].moved + evidence))
        involved[said].displaced = min(2 * proof, max(0.0, involved[said].displaced + evidence))
        changed = [(each, sums.since) for each, sums in involved.items() if min(sums.moved, sums.displaced) > proof]
        for each, _ in changed:
            self._suspicions[each] = Suspicion()
        self.is_suspicious = evidence > 1
        return changed

    def dump(self) -> Plain:
        return [dict(zip(self._classes, map(astuple, self._suspicions), strict=True)), self.is_suspicious]

    def load(self, state: Plain) -> None:
        by_class, self.is_suspicious = state
        self._suspicions = [Suspicion(*by_class.get(name, ())) for name in self._classes]
