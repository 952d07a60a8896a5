"""What a learner is given and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from hb_maths.model import Memo, Model, Probs
from protocol.messages import Baseline, Open
from protocol.spec import TaskSpec
from protocol.votes import Event, News, Reading, Vote

GivenRule = Callable[[Reading], Probs | None]
"""A rule from the user, which does not learn. It never raises; None means that it has nothing to say."""


@dataclass(frozen=True)
class Feature:
    """Names one value of an agent's readings."""

    name: str
    range: tuple[float, float] | None = None  # declared by the user; otherwise learnt
    period: float = 0.0  # of a clock, which comes round again


class Learner(Model, ABC):
    """The paper's local learner. Classes are indexes into `spec.classes`."""

    replaced = False  # this agent's device has taken the place of another, without its state

    def __init__(
        self,
        spec: TaskSpec,
        features: Sequence[Feature],
        rules: Mapping[str, GivenRule] | None = None,
        name: str = "",
    ) -> None:
        self.spec = spec
        self.features = tuple(features)
        self.rules = dict(rules or {})
        self.name = name

    @abstractmethod
    def predict(self, x: Reading, clock: float = 0.0) -> tuple[Vote, Memo]:
        """Vote on the next round. `clock` is the task's age in budget intervals."""

    @abstractmethod
    def learn(self, x: Reading, memo: Memo | None, y: int) -> None:
        """Learn the label of an earlier round. Labels come late and in any order.

        `memo` is None when classes, features or rules have changed since that round.
        """

    def rebase(self, x: Reading, memo: Memo | None, word: Baseline, round: int) -> None:
        """Learn that a machine's round was normal for it, or that it has been repaired. This stands for `learn`."""
        if x and self.spec.normal:
            self.learn(x, memo, self.spec.classes.index(self.spec.normal))

    def attend(self, opening: Open) -> None:
        """Hear the time of the next round, and what else the gateway says of it. It may change `seen` only."""

    def notice(self, events: Sequence[Event]) -> News:
        """Hear how the sensors changed, and say if that is worth a round now. It may change `seen` only."""
        return None

    def asked(self, x: Reading, memo: Memo | None) -> None:
        """Note that a question about this round has gone out. It may change `seen` only."""
