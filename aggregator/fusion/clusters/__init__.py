"""The paper's correlation-based ensemble: agents that are alike settle their differences before the fuser hears them.

Within a cluster the majority speaks, and dissenters are left out of the round. Without a majority all are heard.
Copies that agree count once, always under the first one's name, so that the fuser keeps one weight for them.
"""

from hb_maths.model import Memo, Model, Plain
from protocol.spec import TaskSpec
from protocol.votes import Vote, Votes

from ..settings import ClusterMode
from .disputes import Disputes
from .errors import Errors
from .instances import Instances
from .likeness import Likeness
from .linkage import Groups


class Clusters(Model):
    """Groups agents that are alike, and leaves out those that dissent from their group."""

    def __init__(self, spec: TaskSpec, mode: ClusterMode = "errors", delta: float | None = None) -> None:
        self.left_out: list[str] = []  # of the latest round
        self._mode = mode
        self._guesses = spec.explores_at_random
        self._likeness = (
            Errors(spec.classes, delta) if mode == "errors" else Instances(delta) if mode == "instances" else Likeness()
        )
        self._disputes = Disputes()
        self._spoken_for: dict[str, list[str]] = {}

    @property
    def groups(self) -> Groups:
        """The clusters of two or more agents."""
        return self._likeness.groups

    def filter(self, votes: Votes) -> tuple[Votes, Memo]:
        """The votes that the fuser is to hear: never none."""
        meant = {agent: vote for agent, vote in votes.items() if not vote.exploring} if self._guesses else votes
        memo = self._likeness.watch(meant)
        self.left_out = self._disputes.settle(self.groups, self._likeness.copies, meant)
        self._spoken_for = {}
        if not self.left_out and not self._likeness.copies:
            return votes, memo
        heard = dict(votes)
        for agent in self.left_out:
            del heard[agent]
        for copies in self._likeness.copies:
            self._count_once(copies, [agent for agent in copies if agent in heard and agent in meant], heard)
        return dict(sorted(heard.items())), memo

    def _count_once(self, copies: list[str], speakers: list[str], heard: dict[str, Vote]) -> None:
        if len({heard[agent].choice for agent in speakers}) == 1:
            vote = heard[speakers[0]]
            for agent in speakers:
                del heard[agent]
            heard[copies[0]], self._spoken_for[copies[0]] = vote, speakers

    def share(self, weights: dict[str, float]) -> None:
        """Spread the weight of copies that counted once in the latest round over those that spoke."""
        for name, speakers in self._spoken_for.items():
            if name in weights:
                weights.update(dict.fromkeys(speakers, weights.pop(name) / len(speakers)))

    def learn(self, memo: Memo, y: int) -> None:
        self._likeness.learn(memo, y)

    def forget(self, agent: str) -> None:
        self._likeness.forget(agent)
        self._disputes.forget(agent)

    def seen(self) -> Plain:
        return {self._mode: self._likeness.seen(), "disputes": self._disputes.seen()}

    def learnt(self) -> Plain:
        return {self._mode: self._likeness.learnt()}

    def load(self, seen: Plain, learnt: Plain) -> None:
        self._likeness.load((seen or {}).get(self._mode), (learnt or {}).get(self._mode))
        self._disputes.load((seen or {}).get("disputes"), None)
