"""The whole way from votes to a decision: clusters, the fuser, alarms, and the miss-rate limit."""

from hb_maths.guarded import GuardedModel
from hb_maths.model import Memo, Model, Plain
from protocol.votes import Votes

from .alarms import raise_alarm
from .base import Fused, Fuser
from .clusters import Clusters
from .threshold import Threshold


class Ensemble(Model):
    """Turns a round's votes into a decision, and holds all that the gateway learns from labels."""

    def __init__(self, clusters: Clusters, fuser: Fuser, threshold: Threshold, fuser_name: str = "") -> None:
        """The fuser's state is kept under its name, so that another fuser starts afresh rather than misread it."""
        self.clusters, self.fuser, self.threshold = clusters, fuser, threshold
        self.version, self._spec, self._fuser_key = fuser.version, fuser.spec, f"fuser {fuser_name}"
        self._parts: dict[str, Model] = {"clusters": clusters, self._fuser_key: fuser, "threshold": threshold}
        self._labelled: set[int] = set()
        # The paper's method explores by guessing, and a user's fuser may know better: their choice stands, as a guess.
        self.keeps_guesses = self._spec.learner == "uniform" or isinstance(fuser, GuardedModel)

    def decide(self, votes: Votes) -> tuple[Fused, Memo]:
        heard, clusters_memo = self.clusters.filter(votes)
        fused, fuser_memo = self.fuser.fuse(heard)
        self.clusters.share(fused.weights)
        if fused.choice not in self._labelled and not self.fuser.tells_guesses:
            self._prefer_taught(fused, votes)
        if self._spec.normal is not None:
            raise_alarm(fused, votes, self._spec.classes.index(self._spec.normal))
        called, threshold_memo = self.threshold.choose(fused)
        if called != fused.choice:
            fused.choice, fused.reason, fused.by = called, "called early, to keep its misses under the limit", None
            fused.code = "miss-rate"
        return fused, [clusters_memo, fuser_memo, threshold_memo]

    def _prefer_taught(self, fused: Fused, votes: Votes) -> None:
        """A class is taught if it has a label here, or if an agent names it on the strength of a label or a rule."""
        taught = self._labelled | {vote.choice for vote in votes.values() if not vote.is_guess}
        if taught and fused.choice not in taught and not self.keeps_guesses:
            fused.choice, fused.reason = max(sorted(taught), key=fused.probs.item), "no likelier class has been taught"
            fused.code = "only-taught"
        fused.guess = fused.choice not in taught

    def learn(self, memo: Memo, y: int) -> None:
        clusters_memo, fuser_memo, threshold_memo = memo
        self._labelled.add(y)
        self.clusters.learn(clusters_memo, y)
        self.fuser.learn(fuser_memo, y)
        self.threshold.learn(threshold_memo, y)

    def forget(self, agent: str) -> None:
        self.clusters.forget(agent)
        self.fuser.forget(agent)

    def seen(self) -> Plain:
        return {name: part.seen() for name, part in self._parts.items()}

    def learnt(self) -> Plain:
        labelled = sorted(self._spec.classes[y] for y in self._labelled)
        return {name: part.learnt() for name, part in self._parts.items()} | {"labelled": labelled}

    def load(self, seen: Plain, learnt: Plain) -> None:
        seen, learnt = seen or {}, learnt or {}
        for name, part in self._parts.items():
            part.load(seen.get(name), learnt.get(name))
        self._labelled = {y for y, name in enumerate(self._spec.classes) if name in learnt.get("labelled", ())}

    def upgrade(self, version: int, seen: Plain, learnt: Plain) -> tuple[Plain, Plain]:
        key = self._fuser_key
        its_seen, its_learnt = self.fuser.upgrade(version, (seen or {}).get(key), (learnt or {}).get(key))
        return seen and seen | {key: its_seen}, learnt and learnt | {key: its_learnt}

    def upgrade_memo(self, version: int, memo: Memo) -> Memo | None:
        fuser_memo = self.fuser.upgrade_memo(version, memo[1])
        return None if fuser_memo is None else [memo[0], fuser_memo, memo[2]]
