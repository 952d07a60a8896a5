"""A user's own model, kept from harming the program that runs it."""

import logging
from collections.abc import Callable
from reprlib import repr as brief
from typing import Any

import numpy as np

from .model import Memo, Model, Plain

log = logging.getLogger(__name__)

NESTING = 16  # levels of lists and dicts in a memo or a dump


class GuardedModel(Model):
    """Passes calls on to a user's model, which may lack any method of `Model`. Whatever goes wrong in it is logged."""

    def __init__(self, title: str, make: Callable[[], Any]) -> None:
        self._title = title
        self._inner = self._attempt("start", make)
        self.version = getattr(self._inner, "version", 1)

    def seen(self) -> Plain:
        return self._optional("save its state", "seen")

    def learnt(self) -> Plain:
        return self._optional("save its state", "learnt")

    def load(self, seen: Plain, learnt: Plain) -> None:
        if seen is not None or learnt is not None:
            self._optional("load its state", "load", seen, learnt)

    def upgrade(self, version: int, seen: Plain, learnt: Plain) -> tuple[Plain, Plain]:
        match self._optional("upgrade its state", "upgrade", version, seen, learnt):
            case [seen, learnt]:
                return seen, learnt
        return None, None

    def upgrade_memo(self, version: int, memo: Memo) -> Memo | None:
        return self._optional("upgrade a memo", "upgrade_memo", version, memo)

    def _optional(self, what: str, name: str, *arguments: Plain) -> Plain:
        """Only copies pass in either direction, so the user's code cannot change what is stored."""
        method = getattr(self._inner, name, None)
        return method and self._attempt(what, lambda: as_plain(method(*map(as_plain, arguments))))

    def _attempt(self, what: str, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except (Exception, SystemExit) as error:
            log.warning("%s failed to %s: %s: %s", self._title, what, type(error).__name__, error)
            return None


def as_plain(value: object, depth: int = NESTING) -> Plain:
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
        return [as_plain(item, depth - 1) for item in value]
    if depth and isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {as_plain(key): as_plain(item, depth - 1) for key, item in value.items()}
    raise ValueError(f"{brief(value)} is not plain data; use numbers, text, arrays, lists and dicts with text keys")
