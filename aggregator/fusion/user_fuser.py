"""A researcher's own fuser, kept from harming the gateway.

Whatever goes wrong in it is logged. A round that it cannot fuse gets the mean of the votes.
"""

import inspect
import math
from collections.abc import Callable
from reprlib import repr as brief
from typing import Any, ClassVar

import numpy as np

from hb_maths.guarded import GuardedModel, as_plain
from hb_maths.model import Memo
from protocol.spec import TaskSpec
from protocol.votes import Votes

from .base import Fused, Fuser


def own_fuser(cls: Callable[..., Any], spec: TaskSpec | None = None) -> type[Fuser]:
    """Wrap a class that has `fuse` and `learn`. With `spec`, one is made as a trial. Raises ValueError."""
    name = getattr(cls, "__name__", brief(cls))
    way_out = "write a class with __init__(self, spec), fuse(self, votes) and learn(self, memo, y)"
    methods = all(callable(getattr(cls, method, None)) for method in ("fuse", "learn"))
    if inspect.isroutine(cls) or inspect.isabstract(cls) or not methods:
        raise ValueError(f"{name} is not a fuser; {way_out}")
    try:
        inspect.signature(cls).bind(spec)
        if spec:
            cls(spec)
    except (Exception, SystemExit) as error:
        raise ValueError(f"cannot make a {name}: {type(error).__name__}: {error}; {way_out}") from error
    return type(name, (_Guarded,), {"wrapped": cls})


class _Guarded(GuardedModel, Fuser):
    """Runs a researcher's fuser."""

    wrapped: ClassVar[type]

    def __init__(self, spec: TaskSpec) -> None:
        Fuser.__init__(self, spec)
        GuardedModel.__init__(self, f"fuser {type(self).__name__}", lambda: self.wrapped(spec))

    def fuse(self, votes: Votes) -> tuple[Fused, Memo]:
        if result := self._attempt("fuse a round, which gets the mean of the votes", lambda: self._fuse(votes)):
            fused, memo = result
            return fused, self._attempt("give a memo, so it will not learn this round", lambda: [as_plain(memo)])
        probs = np.mean([vote.probs for vote in votes.values()], axis=0)
        return Fused(probs, int(probs.argmax()), dict.fromkeys(votes, 1 / len(votes))), None

    def _fuse(self, votes: Votes) -> tuple[Fused, Memo]:
        said, memo = self._inner.fuse(dict(votes))
        probs = np.array(said.probs if isinstance(said, Fused) else said, dtype=np.float64)
        if probs.shape != (len(self.spec.classes),) or not (probs.min() >= 0 and 0 < sum(probs.tolist()) < math.inf):
            raise ValueError(f"it said {brief(said)}; return (one probability for each class, memo)")
        probs /= probs.sum()
        if not isinstance(said, Fused):
            return Fused(probs, int(probs.argmax())), memo
        weights = {agent: float(said.weights[agent]) for agent in votes if agent in said.weights}
        if said.choice not in range(len(probs)) or not all(0 <= weight < math.inf for weight in weights.values()):
            raise ValueError("its choice must be the index of a class, and its weights finite and not negative")
        total = max(1.0, sum(weights.values()))  # they are shown as shares
        return Fused(probs, int(said.choice), {agent: weight / total for agent, weight in weights.items()}), memo

    def learn(self, memo: Memo, y: int) -> None:
        if memo is not None:
            self._attempt("learn a label", lambda: self._inner.learn(as_plain(memo[0]), y))

    def forget(self, agent: str) -> None:
        self._optional("forget an agent", "forget", agent)

    def upgrade_memo(self, version: int, memo: Memo) -> Memo | None:
        upgraded = memo and super().upgrade_memo(version, memo[0])
        return None if upgraded is None else [upgraded]
