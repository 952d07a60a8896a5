"""Instance-based Uniform Partitioning: Figure 2 of Tekin, Yoon and van der Schaar.

p    a cell                 N[p][f]        the labels that rule f has had in cell p
f    a rule, by index       right[p][f]    how many of them it got right, so that pi-hat is right / N
D    the control function's value in this round
"""

from collections.abc import Sequence

Cell = tuple[int, ...]
Counts = tuple[list[int], list[int]]
"""N and right, for each rule."""

Outcomes = Sequence[int]
"""For each rule: 1 if it was right, 0 if it was wrong, or NOT_UPDATED."""

NOT_UPDATED = -1
MOST_CELLS = 10_000  # m ** d can be astronomical; past this many, the emptier half is dropped


class IUP:
    """Counts how often each rule was tried, and was right, in each cell."""

    def __init__(self, rules: int) -> None:
        self.cells: dict[Cell, Counts] = {}
        self._empty: Counts = ([0] * rules, [0] * rules)

    def counts(self, p: Cell) -> Counts:
        return self.cells.get(p, self._empty)

    def under_explored(self, p: Cell, rules: Sequence[int], D: float) -> list[int]:
        """Equation 4."""
        N, _ = self.counts(p)
        return [f for f in rules if N[f] <= D]

    def update(self, p: Cell, outcomes: Outcomes) -> None:
        if p not in self.cells:
            if len(self.cells) >= MOST_CELLS:
                by_labels = sorted(self.cells.items(), key=lambda item: sum(item[1][0]))
                self.cells = dict(by_labels[MOST_CELLS // 2 :])
            self.cells[p] = ([0] * len(outcomes), [0] * len(outcomes))
        N, right = self.cells[p]
        for f, r in enumerate(outcomes):
            if r != NOT_UPDATED:
                N[f] += 1
                right[f] += r


def most_accurate(counts: Counts, rules: Sequence[int]) -> list[int]:
    """The arg max of pi-hat, which starts at 0."""
    N, right = counts
    pi_hat = [right[f] / N[f] if N[f] else 0.0 for f in rules]
    best = max(pi_hat)
    return [f for f, accuracy in zip(rules, pi_hat, strict=True) if accuracy == best]
