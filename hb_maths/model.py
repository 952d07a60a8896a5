"""What every learning part has in common: state as plain data, and randomness that repeats."""

from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

Probs = NDArray[np.float64]
"""One probability for each class, in the task's order."""

Plain = Any
"""None, bools, numbers, text, bytes, numeric numpy arrays, and lists and text-keyed dicts of these.

A tuple comes back from the disk as a list.
"""

Memo = Plain
"""What a model believed in a round. One is stored for every round, so it should be small.

It may be positional: a model is never handed a memo from before a change of classes, features or rules.
"""


class Model:
    """The base of all that learns, with state that can be stored as plain data.

    The state has two halves, so that a wrong label can be taken back without forgetting the rounds since.
    Both halves are keyed by the names of classes, features, rules and agents, so they load into a model for which
    those were added, removed or reordered. Loading a dump gives a model that behaves exactly like the original.
    """

    version = 1
    """Raise it when the form of the dumps or memos changes. Older ones then come only through the `upgrade` methods."""

    def seen(self) -> Plain:
        """The half that comes from rounds, labelled or not. Only predicting changes it."""
        return None

    def learnt(self) -> Plain:
        """The half that comes from labels. Only learning changes it."""
        return None

    def load(self, seen: Plain, learnt: Plain) -> None:
        """Go on from dumped state. Called on a new model; a half that is None starts afresh."""

    def upgrade(self, version: int, seen: Plain, learnt: Plain) -> tuple[Plain, Plain]:
        """Today's form of the state that an older `version` dumped. Either half may be None, coming or going."""
        return None, None

    def upgrade_memo(self, version: int, memo: Memo) -> Memo | None:
        """Today's form of an older version's memo, or None to learn that round without one."""
        return None


def chance(*parts: object) -> float:
    """A uniform draw from [0, 1) that depends on `parts` alone, such as a seed, a name and a round."""
    digest = blake2b(repr(parts).encode(), digest_size=8).digest()
    return (int.from_bytes(digest) >> 11) / 2**53
