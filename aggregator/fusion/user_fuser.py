"""A researcher's own fuser, kept from harming the gateway.

Whatever goes wrong in it is logged. A round that it cannot fuse gets the mean of the votes.
"""

import inspect
import logging
import math
from collections.abc import Callable
from reprlib import repr as brief
from typing import Any, ClassVar

import numpy as np

from hb_maths.model import Memo, Plain
from protocol.spec import TaskSpec
from protocol.votes import Votes

from .base import Fused, Fuser

log = logging.getLogger(__name__)

NESTING = 16  # levels of lists and dicts in a memo or a dump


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


class _Guarded(Fuser):
    wrapped: ClassVar[type]

    def __init__(self, spec: TaskSpec) -> None:
        super().__init__(spec)
        self._inner = self._attempt("start", lambda: self.wrapped(spec))

    def fuse(self, votes: Votes) -> tuple[Fused, Memo]:
        if result := self._attempt("fuse a round, which gets the mean of the votes", lambda: self._fuse(votes)):
            fused, memo = result
            return fused, self._attempt("give a memo, so it will not learn this round", lambda: [_plain(memo)])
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
        return Fused(probs, int(said.choice), weights), memo

    def learn(self, memo: Memo, y: int) -> None:
        if memo is not None:
            self._attempt("learn a label", lambda: self._inner.learn(_plain(memo[0]), y))

    def forget(self, agent: str) -> None:
        self._attempt("forget an agent", lambda: self._optional("forget", agent))

    def seen(self) -> Plain:
        return self._attempt("save its state", lambda: _plain(self._optional("seen")))

    def learnt(self) -> Plain:
        return self._attempt("save its state", lambda: _plain(self._optional("learnt")))

    def load(self, seen: Plain, learnt: Plain) -> None:
        if seen is not None or learnt is not None:
            self._attempt("load its state", lambda: self._optional("load", _plain(seen), _plain(learnt)))

    def _optional(self, method: str, *arguments: object) -> Any:
        return getattr(self._inner, method)(*arguments) if hasattr(self._inner, method) else None

    def _attempt(self, what: str, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except (Exception, SystemExit) as error:
            log.warning("fuser %s failed to %s: %s: %s", type(self).__name__, what, type(error).__name__, error)
            return None


def _plain(value: object, depth: int = NESTING) -> Plain:
    """A copy in the form that comes back from the disk."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, float, bytes) or (type(value) is int and -(2**63) <= value < 2**63):
        return value
    if isinstance(value, str):
        return value.encode().decode()  # refuses half a surrogate pair, as MessagePack would
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return np.array(value)
    if depth and isinstance(value, list | tuple):
        return [_plain(item, depth - 1) for item in value]
    if depth and isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {_plain(key): _plain(item, depth - 1) for key, item in value.items()}
    raise ValueError(f"{brief(value)} is not plain data; use numbers, text, arrays, lists and dicts with text keys")
