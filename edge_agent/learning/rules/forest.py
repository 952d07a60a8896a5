"""Cells: the leaves of extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), each with its class shares.

A cell is split by the best of tries random cuts, if that removes enough Gini impurity. Its shares are smoothed toward
its parent's, as the m-estimate does (Cestnik, 1990): p = (counts + parent p_parent) / (labels + parent).
"""

from random import Random

import numpy as np
from numpy.typing import NDArray

from hb_maths.model import Probs

Indexes = NDArray[np.intp]


class Forest:
    """The rule that finds thresholds. All its trees grow together; `gains` says how much each column was worth."""

    def __init__(
        self,
        points: Probs,
        labels: Indexes,
        weights: Probs,
        priors: Probs,
        classes: int,
        seed: str,
        *,
        trees: int = 10,
        depth: int = 8,
        tries: int = 16,
        least_gain: float = 0.5,  # labels' worth of Gini impurity that a split must remove
        chance_gain: float = 0.4,  # labels' worth that a useless column gains too
        parent: float = 1.5,
    ) -> None:
        self._trees = trees
        self._columns: list[int] = []  # for each node; -1 in a leaf
        self._cuts: list[float] = []
        self._lows: list[int] = []  # the node for values up to the cut; the other comes after it
        self._shares: list[list[float]] = []
        self._masses: list[float] = []
        self._latest: tuple[list[int], list[float]] = [], []  # the cells of the last prediction, and its shares
        self.gains = np.zeros(len(priors))
        draws, odds = Random(seed), priors.cumsum()
        rows, nodes = np.tile(np.arange(len(labels)), trees), np.arange(trees).repeat(len(labels))
        parents = np.full((trees, classes), 1 / classes)
        for level in range(depth + 1):
            slots, mass, each = nodes * classes + labels[rows], weights[rows], np.arange(len(parents))
            counts = np.asarray(np.bincount(slots, mass, parents.size), float).reshape(parents.shape)
            masses = counts.sum(1) + parent
            shares = (counts + parent * parents) / masses[:, None]
            columns, cuts = _proposals(points, rows, nodes, odds, draws, tries)
            high = points.take((rows * len(odds))[:, None] + columns[nodes]) > cuts[nodes]
            gains = _gains(counts, slots, high * mass[:, None])
            best = gains.argmax(1)
            gain, column = gains[each, best], columns[each, best]
            split = gain > (least_gain if level < depth else np.inf)
            lows = 2 * split.cumsum() - 2
            self._lows += (lows + len(self._columns) + len(each)).tolist()
            self._columns += np.where(split, column, -1).tolist()
            self._cuts += cuts[each, best].tolist()
            self._shares += shares.tolist()
            self._masses += masses.tolist()
            going = split[nodes].nonzero()[0]
            if not len(going):
                break
            self.gains += np.bincount(column, split * np.maximum(gain - chance_gain, 0), len(odds)) / trees
            nodes = nodes[going]
            nodes = lows[nodes] + high[going, best[nodes]]
            order = nodes.astype(np.uint16).argsort(kind="stable")
            rows, nodes, parents = rows[going[order]], nodes[order], shares[split].repeat(2, 0)

    def predict(self, point: list[float]) -> list[float]:
        """The same list as before, for as long as the point stays in the same cells."""
        if (cells := self._cells(point)) != self._latest[0]:
            by_class = zip(*[self._shares[cell] for cell in cells], strict=True)
            self._latest = cells, [sum(each) / self._trees for each in by_class]
        return self._latest[1]

    def add(self, point: list[float], y: int) -> None:
        """Count one more label in today's cells."""
        self._latest = [], []
        for cell in self._cells(point):
            mass = self._masses[cell]
            self._shares[cell] = [
                (share * mass + (at == y)) / (mass + 1) for at, share in enumerate(self._shares[cell])
            ]
            self._masses[cell] += 1

    def _cells(self, point: list[float]) -> list[int]:
        columns, cuts, lows, cells = self._columns, self._cuts, self._lows, []
        for node in range(self._trees):
            while (column := columns[node]) >= 0:
                node = lows[node] + 1 if point[column] > cuts[node] else lows[node]
            cells.append(node)
        return cells


def _proposals(
    points: Probs, rows: Indexes, nodes: Indexes, odds: Probs, draws: Random, tries: int
) -> tuple[Indexes, Probs]:
    """For each node and try: a column, and a cut somewhere between two of the node's points. `nodes` is sorted."""
    sizes = np.bincount(nodes)[:, None]
    dice = np.frombuffer(draws.randbytes(8 * tries * len(sizes)), "<u2").reshape(4, len(sizes), tries) / 2**16
    columns = odds.searchsorted(dice[0] * odds[-1])
    first, second = points[rows[sizes.cumsum(0) - sizes + (dice[1:3] * sizes).astype(np.intp)], columns]
    return columns, first + dice[3] * (second - first) + 1e-9  # a value that recurs may be rounded another way


def _gains(counts: Probs, slots: Indexes, high: Probs) -> Probs:
    """The Gini impurity that each try removes. `high` holds the weight of each point that lies above the cut."""
    tries = high.shape[1]
    cells = (slots * tries)[:, None] + np.arange(tries)
    above = np.bincount(cells.ravel(), high.ravel(), counts.size * tries).reshape(*counts.shape, tries)
    sides = np.array([above, counts[:, :, None] - above])
    purity = ((sides * sides).sum(2) / (sides.sum(2) + 1e-9)).sum(0)
    gains: Probs = purity - ((counts * counts).sum(1) / counts.sum(1))[:, None]
    return gains
