"""Complete linkage under a threshold: every two members of a cluster are close."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Groups = list[list[str]]
"""Clusters of two or more agents, sorted by name."""

STEPS = 10_000  # in a distance of 1; pairs that differ by less are taken in the order of the agents


def complete_linkage(agents: Sequence[str], distances: NDArray[Any], delta: float) -> Groups:
    """The nearest two clusters join first. `distances` has a row and a column for each agent.

    Agents that are all close to each other and to no one else end as one cluster in any order, so they need no steps.
    """
    close = np.triu(distances < delta, 1)
    close = close | close.T | np.eye(len(agents), dtype=bool)
    alike = defaultdict(list)
    for at, row in enumerate(np.packbits(close, axis=1)):
        alike[row.tobytes()].append(at)
    settled = [members for members in alike.values() if len(members) == np.count_nonzero(close[members[0]])]
    rest = sorted({*range(len(agents))}.difference(*settled))
    groups = _by_chain([agents[at] for at in rest], distances.take(rest, 0).take(rest, 1), delta)
    return sorted(sorted(group) for group in groups + [[agents[at] for at in each] for each in settled] if group[1:])


def _by_chain(agents: Sequence[str], distances: NDArray[Any], delta: float) -> list[list[str]]:
    """This is the nearest-neighbour chain (Murtagh, 1983): go from a cluster to its nearest, until two are each other's
    nearest, and join those. It takes at most three steps for each agent, and each step reads one row.
    """
    pairs = np.flatnonzero(np.triu(distances < delta, 1))
    apart = np.full(distances.shape, np.inf)
    apart.flat[pairs] = np.rint(distances.take(pairs) * STEPS, dtype=np.float64) * distances.size + pairs  # no ties
    apart = np.minimum(apart, apart.T)
    growing = {at: [agent] for at, agent in enumerate(agents)}
    finished = []
    chain: list[int] = []
    while growing:
        chain = chain or [next(iter(growing))]
        a = chain[-1]
        b = int(apart[a].argmin())
        if apart[a, b] == np.inf:
            finished.append(growing.pop(chain.pop()))
        elif len(chain) > 1 and chain[-2] == b:
            del chain[-2:]
            apart[a] = apart[:, a] = np.maximum(apart[a], apart[b])
            apart[:, b] = np.inf
            growing[a] += growing.pop(b)
        else:
            chain.append(b)
    return finished
