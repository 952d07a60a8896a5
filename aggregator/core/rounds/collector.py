"""Rounds from opening to closing: who is waited for, and until when."""

import math
from collections import deque
from dataclasses import dataclass, field
from itertools import takewhile

from aggregator.core.context import Context
from aggregator.core.records import Kept
from aggregator.core.session.membership import Membership
from protocol import limits
from protocol.errors import BadMessage
from protocol.messages import Open, Reply
from protocol.public import Answer
from protocol.votes import Vote

from .numbers import RoundNumbers

SAMPLE_EVERY = 60.0  # seconds between the timed rounds that outlast thinning
REPEATED = 2.0  # seconds after a part's deadline in which its key is taken for the same trigger, sent twice
MEASURED_AGAIN = 3600.0  # seconds for which a part that got no decision may come back under its key
REMEMBERED = 100  # closed rounds in which a reply still counts as a sign of life
STALL = 0.1  # seconds past a deadline which show that the gateway was held up
GRACE = 0.5  # seconds that it then takes, at most, to read the votes that came meanwhile


@dataclass(slots=True)
class OpenRound:
    """A round that is waiting for its votes."""

    number: int
    key: str | None
    at: float
    wall: float
    deadline: float
    kept: Kept
    keep_until: float
    awaited: set[str]
    votes: dict[str, Vote] = field(default_factory=dict)
    abstained: dict[str, str] = field(default_factory=dict)
    measured: set[str] = field(default_factory=set)  # the agents that have replied, and lack no measurement
    answers: list[Answer] = field(default_factory=list)  # that came before the decision
    extended: bool = False  # after a stall, which is allowed for once


class VoteCollector:
    """Opens rounds and collects their votes. `pop_closed` gives each round that is ready for its decision."""

    def __init__(self, context: Context, membership: Membership) -> None:
        self._context, self._membership = context, membership
        self.numbers = RoundNumbers(context)
        self._complete: deque[int] = deque()  # open rounds that wait for nobody
        self.open: dict[int, OpenRound] = {}  # oldest first
        self._deadlines: dict[int, float] = {}
        self._sample_at = 0.0

    @property
    def due(self) -> float:
        return next(iter(self.open.values())).deadline if self.open else math.inf

    def start(self, key: str | None, clock: float) -> OpenRound:
        context, teaching = self._context, self._context.settings.teaching
        if len(self.open) >= limits.OPEN_ROUNDS:
            raise BadMessage("busy", f"{limits.OPEN_ROUNDS} rounds are open already")
        if key is not None:
            kept, keep_for = Kept.KEYED, float(teaching.keep_keyed)
        elif context.now >= self._sample_at:
            kept, keep_for = Kept.SAMPLE, teaching.keep_timed
            self._sample_at = (context.now // SAMPLE_EVERY + 1) * SAMPLE_EVERY
        else:
            kept, keep_for = Kept.TIMED, context.settings.keep_unthinned
        number, now = self.numbers.take(), context.now
        known = context.labels, self._max_age(key), context.changes.events, context.changes.state_since
        context.tell_all(Open(context.run, number, key, now, now + keep_for, clock, *known))
        context.changes.opened(now)
        deadline = self._deadlines[number] = now + context.settings.deadline
        if len(self._deadlines) > REMEMBERED + len(self.open):
            del self._deadlines[next(iter(self._deadlines))]
        self._membership.save_newcomers()
        online = self._membership.online()
        round = OpenRound(number, key, now, context.wall(), deadline, kept, now + keep_for, online)
        self.open[number] = round
        self._note_if_complete(round)
        return round

    def reply(self, name: str, reply: Reply) -> None:
        vote, member = reply.vote, self._membership.members[name]
        if self.numbers.is_future(reply.round):
            raise BadMessage("future-round", f"round {reply.round} has not been opened")
        if vote is not None:
            _check(vote, len(self._context.settings.classes))
        if reply.round in self.open or self._context.now <= self._deadlines.get(reply.round, -1):
            member.missed = 0
        member.reason = "" if vote else reply.reason or "no reason given"
        round = self.open.get(reply.round)
        if round and name not in round.votes and name not in round.abstained:
            if vote:
                round.votes[name] = vote
            else:
                round.abstained[name] = member.reason
            if not reply.unmeasured:
                round.measured.add(name)
            round.awaited.discard(name)
            self._note_if_complete(round)

    def stop_waiting_for(self, names: list[str]) -> None:
        for round in list(self.open.values()):
            round.awaited.difference_update(names)
            self._note_if_complete(round)

    def allow_for_stall(self) -> None:
        """Votes that came in time may still be unread, if the gateway itself is late for a deadline."""
        now = self._context.now
        if now - self.due > STALL:
            rounds = [round for round in self.open.values() if not round.extended]
            if rounds and (late := now - rounds[0].deadline) > STALL:
                until = now + min(late, GRACE, self._context.settings.deadline)
                for round in takewhile(lambda each: each.deadline < until, rounds):
                    round.deadline, round.extended = until, True

    def pop_closed(self, until: float) -> OpenRound | None:
        """A round that waits for nobody, or else one whose deadline is no later than `until`."""
        while self._complete:
            if round := self.open.pop(self._complete.popleft(), None):
                return round
        if not self.open or self.due > until:
            return None
        round = self.open.pop(next(iter(self.open)))
        for name in round.awaited & self._membership.members.keys():
            self._membership.members[name].missed += 1
        return round

    def _max_age(self, key: str | None) -> float | None:
        """Keys are used again, so what was measured before an earlier part's round does not count for this one."""
        context = self._context
        if key is None or context.settings.lockstep:
            return None
        closed_by = context.now - context.settings.deadline
        earlier = context.store.earlier_part(key, closed_by - REPEATED, closed_by - MEASURED_AGAIN)
        return closed_by - earlier.at if earlier else None

    def _note_if_complete(self, round: OpenRound) -> None:
        if not round.awaited:
            self._complete.append(round.number)


def _check(vote: Vote, classes: int) -> None:
    if len(vote.probs) != classes:
        raise BadMessage("bad-vote", f"{len(vote.probs)} probabilities for {classes} classes")
    if abs(sum(vote.probs) - 1) > 1e-3:
        raise BadMessage("bad-vote", "the probabilities do not add up to 1")
    if vote.instance and (len(vote.instance) > limits.FEATURES or not all(map(math.isfinite, vote.instance.values()))):
        raise BadMessage("bad-vote", "the shared reading is too long, or not finite")
