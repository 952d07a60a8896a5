"""When a class has changed its meaning, by two of Page's CUSUM tests (1954) for each class.

A label that the learner gives the odds r : 1 - r against its strongest rival is worth

    e = ln((1 - r + floor) / (r + floor)) - toll - excuse u^2      nats against the learner, and    S <- max(0, S + e)

u is the learner's share of mistakes before the sum began. On a hard task a run of them must cost no labels.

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
    excuse: float = 0.0


class SwapDetector:
    """Finds the classes whose older labels no longer hold."""

    def __init__(
        self,
        classes: Sequence[str],
        *,
        floor: float = 0.13,  # so that no one label decides it
        toll: float = 0.1,  # so that a run of bad luck wears off
        excuse: float = 12.0,
        rate: float = 0.01,  # of u
        proof: float = 2.0,  # nats in both sums
        proof_if_dense: float = 8.0,  # more nats when every round is labelled, as flukes then come often
    ) -> None:
        self._floor, self._toll, self._proof, self._proof_if_dense = floor, toll, proof, proof_if_dense
        self._excuse, self._rate, self._mistakes = excuse, rate, 0.0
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
                suspicion.since, suspicion.excuse = number, self._excuse * self._mistakes**2
        own, other = involved[y], involved[said]
        own.moved = min(2 * proof, max(0.0, own.moved + evidence - own.excuse))
        other.displaced = min(2 * proof, max(0.0, other.displaced + evidence - other.excuse))
        self._mistakes += max(self._rate, 1 / (number + 5)) * ((said != y) - self._mistakes)
        self.is_suspicious = evidence > 1
        changed = [(each, sums.since) for each, sums in involved.items() if min(sums.moved, sums.displaced) > proof]
        for each, _ in changed:
            self._suspicions[each] = Suspicion()
        return changed

    def dump(self) -> Plain:
        by_class = dict(zip(self._classes, map(astuple, self._suspicions), strict=True))
        return [by_class, self.is_suspicious, self._mistakes]

    def load(self, state: Plain) -> None:
        by_class, self.is_suspicious, *mistakes = state
        self._mistakes = sum(mistakes)  # format 2 has none
        self._suspicions = [Suspicion(*by_class.get(name, ())) for name in self._classes]
