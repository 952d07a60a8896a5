"""What a fuser is given and what it must do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from hb_maths.model import Memo, Model, Probs
from protocol.public import Code
from protocol.spec import TaskSpec
from protocol.votes import Votes


@dataclass(slots=True)
class Fused:
    """The result of fusing one round's votes."""

    probs: Probs
    choice: int  # usually the likeliest class, but Hedge draws it and a miss-rate limit may move it
    weights: dict[str, float] = field(default_factory=dict)  # each agent's share of this round's say
    reason: str | None = field(default=None, kw_only=True)  # for the choice, where the votes do not explain it
    code: Code | None = field(default=None, kw_only=True)  # of that reason
    by: str | None = field(default=None, kw_only=True)  # the agent whose alarm or rule alone has settled it
    guess: bool = field(default=False, kw_only=True)  # no label and no rule has taught the chosen class


class Fuser(Model, ABC):
    """The paper's ensemble learner. Classes are indexes into `spec.classes`; agents come and go at any time."""

    tells_guesses = False  # whether it sets `guess` itself

    def __init__(self, spec: TaskSpec) -> None:
        self.spec = spec

    @abstractmethod
    def fuse(self, votes: Votes) -> tuple[Fused, Memo]:
        """Fuse the next round's votes, of which there is at least one."""

    @abstractmethod
    def learn(self, memo: Memo, y: int) -> None:
        """Learn the label of an earlier round. Labels come late and in any order."""

    def forget(self, agent: str) -> None:
        """Treat an agent as new: its store was wiped."""
