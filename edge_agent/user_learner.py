"""Finding the learner that a task names: one of `LEARNERS`, or a researcher's own as `module:Class`."""

import inspect
import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from reprlib import repr as brief
from typing import Any

import msgspec

from hb_maths.guarded import GuardedModel, as_plain
from hb_maths.model import Memo
from hb_runtime import plugins
from protocol.spec import USER_LEARNER
from protocol.votes import Event, Reading, Vote

from .learning import LEARNERS, Learner


def find_learner(name: str, folder: Path, *, trusted: bool = False) -> Callable[..., Learner]:
    """Raises ValueError.

    A name that came over the broker is not `trusted`. It can only run a file in `folder` that defines that very class,
    and never an installed module or some script that happens to lie there.
    """
    if name in LEARNERS:
        return LEARNERS[name]
    if not USER_LEARNER.fullmatch(name):
        raise ValueError(f"there is no learner {brief(name)} in this release; upgrade it")
    module, _, class_name = name.partition(":")
    if not (trusted or _defines(folder / f"{module}.py", class_name)):
        raise ValueError(f"the learner needs a file {module}.py with the class {class_name} in {folder.resolve()}")
    cls = plugins.load(name, folder)
    try:
        if inspect.isabstract(cls) or not (hasattr(cls, "predict") and hasattr(cls, "learn")):
            raise TypeError
        inspect.signature(cls).bind("spec", "features", "rules", "name")
    except TypeError:
        methods = "__init__(self, spec, features, rules, name), predict(self, x, clock) and learn(self, x, memo, y)"
        raise ValueError(f"{class_name} is not a learner; write a class with {methods}") from None
    return partial(_UserLearner, cls)


def _defines(path: Path, class_name: str) -> bool:
    try:
        return bool(re.search(rf"(?m)^class {class_name}\b".encode(), path.read_bytes()))
    except OSError:
        return False


class _UserLearner(GuardedModel, Learner):
    """Runs a researcher's learner. A round in which it fails gets a vote with no preference."""

    def __init__(self, cls: Callable[..., Any], *arguments: Any) -> None:
        Learner.__init__(self, *arguments)
        GuardedModel.__init__(self, f"learner {cls.__name__}", lambda: cls(*arguments))

    def predict(self, x: Reading, clock: float = 0.0) -> tuple[Vote, Memo]:
        count = len(self.spec.classes)
        result = self._attempt("vote, so it prefers no class in this round", lambda: self._predict(x, clock))
        return result or (Vote((1 / count,) * count, False), None)

    def learn(self, x: Reading, memo: Memo | None, y: int) -> None:
        self._attempt("learn a label", lambda: self._inner.learn(dict(x), as_plain(memo), y))

    def notice(self, events: Sequence[Event]) -> None:
        self._optional("hear events", "notice", events)

    def asked(self, x: Reading, memo: Memo | None) -> None:
        self._optional("note a question", "asked", dict(x), memo)

    def _predict(self, x: Reading, clock: float) -> tuple[Vote, Memo]:
        said, memo = self._inner.predict(dict(x), clock)
        probs, *rest = as_plain(msgspec.structs.astuple(said) if isinstance(said, Vote) else (said, True))
        total = sum(map(float, probs))
        if len(probs) != len(self.spec.classes) or min(probs) < 0 or not 0 < total < math.inf:
            raise ValueError(f"it said {brief(said)}; return (one probability for each class, memo)")
        vote = msgspec.convert([[float(share) / total for share in probs], *rest], Vote)
        return msgspec.structs.replace(vote, instance=None), as_plain(memo)  # only `share_readings` may send a reading
