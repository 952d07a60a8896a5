"""Which agents a task has, and which of them are there."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal

from aggregator.core.context import Context
from aggregator.core.rate_limit import RateLimit
from aggregator.core.records import Round
from aggregator.core.report import AgentReport
from protocol import limits
from protocol.errors import BadMessage
from protocol.messages import Bye, Forget, Hello, Here, Probe, Progress, Refused, Reply, RollCall
from protocol.topics import check_name

log = logging.getLogger(__name__)

MISSES = 3  # rounds in a row after which an agent is no longer waited for
EXCUSE = 40.0  # seconds for the gateway to notice that its broker has died, and for an agent to find it again
WILLS = 5.0  # seconds before its end in which a broker that is being stopped sends its clients' wills
PROBE_WAIT = 1.4  # seconds for an agent to show that it lives, before a namesake takes its place


class Presence(Enum):
    """What the gateway knows of whether an agent is there."""

    UNKNOWN = auto()  # not heard since the gateway connected, so it may well be
    PRESENT = auto()
    LEFT = auto()  # it said goodbye, or its will did


Event = Literal["heard", "goodbye", "link lost"]

TRANSITIONS: dict[Presence, dict[Event, Presence]] = {
    Presence.UNKNOWN: {"heard": Presence.PRESENT},
    Presence.PRESENT: {"goodbye": Presence.LEFT, "link lost": Presence.UNKNOWN},
    Presence.LEFT: {"heard": Presence.PRESENT},
}


@dataclass(slots=True)
class Cursor:
    """An agent's place in the label log. Only `LabelDelivery` moves it."""

    applied: int = 0
    unlearnt: int = 0
    pending: int = 0
    sent: int = 0
    sent_at: float = -math.inf
    session: int | None = None  # of the hello that set it


@dataclass(slots=True)
class Member:
    """What the gateway knows of one agent."""

    store: int  # changes when the agent's state is wiped
    cursor: Cursor = field(default_factory=Cursor)
    last_contact: float = 0.0  # wall time
    weight: float = 0.0
    wiped_after: int = 0  # the latest round whose reading it has lost with its state
    reason: str = ""  # for abstaining in its latest round
    session: int | None = None
    will: str = ""
    release: str = ""
    presence: Presence = Presence.UNKNOWN
    missed: int = 0  # rounds in a row
    excused_until: float = -math.inf  # until then its absence may be the broker's fault
    probed: tuple[int, float] | None = None  # the namesake's session, and since when

    @property
    def online(self) -> bool:
        return self.presence is Presence.PRESENT and self.missed < MISSES

    def on(self, event: Event) -> None:
        self.presence = TRANSITIONS[self.presence].get(event, self.presence)


class Membership:
    """Admits agents to a task, and tracks which are online. `forget` is told of one that was wiped or dropped."""

    def __init__(self, context: Context, forget: Callable[[str], None]) -> None:
        self._context, self._forget = context, forget
        self._hellos = RateLimit("hellos")
        self._has_newcomers = False
        self._forgotten = set(context.store.get("forgotten") or ())  # agents' stores from before a reset
        self.members = {
            name: Member(cursor=Cursor(each.pop("applied"), each.pop("unlearnt")), **each)
            for name, each in (context.store.get("roster") or {}).items()
            if context.settings.agents is None or name in context.settings.agents
        }

    def save(self) -> None:
        stored = {
            name: {"store": each.store, "last_contact": each.last_contact, "weight": each.weight}
            | {"applied": each.cursor.applied, "unlearnt": each.cursor.unlearnt, "wiped_after": each.wiped_after}
            | {"release": each.release}
            for name, each in self.members.items()
        }
        self._context.store.put("roster", stored)
        self._has_newcomers = False

    def save_newcomers(self) -> None:
        """Before a round, so that all who vote are on record. Saving at each hello would take quadratic time."""
        if self._has_newcomers:
            self.save()

    def online(self) -> set[str]:
        return {name for name, member in self.members.items() if member.online}

    def seem_online(self) -> dict[str, bool]:
        """What people are told. An agent is not called offline while the broker may be to blame."""
        others_reply = any(member.online and not member.missed for member in self.members.values())
        return {
            name: member.online
            or (self._context.now < member.excused_until and not (others_reply and member.missed >= MISSES))
            for name, member in self.members.items()
        }

    def next_excuse_ends(self) -> float:
        ends = (member.excused_until for member in self.members.values() if not member.online)
        return min((end for end in ends if end > self._context.now), default=math.inf)

    def has_reading_of(self, round: Round) -> bool:
        """Whether an agent that voted in it can still learn its label."""
        members = filter(None, map(self.members.get, round.detail.votes))
        return any(member.wiped_after < round.number for member in members)

    def may_join(self, name: str, hello: Hello) -> bool:
        """If not, the agent is told why, or is made to wait while its namesake is probed."""
        context, member = self._context, self.members.get(name)
        self._hellos.take(context.now)
        try:
            check_name(name)
        except ValueError as error:
            raise BadMessage("bad-name", str(error)) from error
        refusal = None
        if context.settings.agents is not None and name not in context.settings.agents:
            refusal = f'"{name}" is not in the list `agents` of the task "{context.name}"; add it there'
        elif member is None and len(self.members) >= limits.AGENTS and not self._make_room():
            refusal = f'the task "{context.name}" has {limits.AGENTS} agents, which is the limit'
        if refusal:
            context.tell(name, Refused(hello.session, refusal, for_good=False))
            raise BadMessage("not-accepted", refusal)
        if hello.store in self._forgotten:
            context.tell(name, Forget(hello.store))
            return False
        if member is None or member.presence is Presence.LEFT or member.session == hello.session:
            return True
        if member.presence is Presence.UNKNOWN and member.store == hello.store:
            return True
        if member.probed is None or member.probed[0] != hello.session:
            member.probed = hello.session, context.now
        context.tell(name, Probe(member.session or 0, hello.session))
        return context.now - member.probed[1] >= PROBE_WAIT

    def join(self, name: str, hello: Hello) -> None:
        context = self._context
        if name not in self.members or self.members[name].store != hello.store:
            newcomer = Member(hello.store)
            if name in self.members:
                self._forget(name)
                newcomer.wiped_after = latest.number if (latest := context.store.latest_round()) else 0
            self.members[name], self._has_newcomers = newcomer, True
        member = self.members[name]
        if member.session != hello.session:
            log.info("%s: agent %s joined", context.name, name)
        member.session, member.will, member.release = hello.session, hello.will, hello.release
        member.missed, member.probed, member.last_contact = 0, None, context.wall()
        member.excused_until = context.now + EXCUSE
        member.on("heard")

    def still_here(self, name: str, here: Here) -> None:
        member = self.members.get(name)
        if member and member.session == here.session:
            member.probed = None
            reason = f'another agent named "{name}" is already in the task "{self._context.name}"; rename one of them'
            log.warning("%s: turned away a second agent named %s", self._context.name, name)
            self._context.tell(name, Refused(here.rival, reason, for_good=True))

    def heard(self, name: str, message: Progress | Reply) -> None:
        member = self.members.get(name)
        if member is None or member.session != message.session or self._context.run != message.run:
            self._context.tell(name, RollCall())
            raise BadMessage("stranger", "from an agent that has not joined")
        member.last_contact, member.excused_until = self._context.wall(), self._context.now + EXCUSE
        member.on("heard")

    def said_goodbye(self, name: str, bye: Bye) -> list[str]:
        """Returns the agents that have left, as `process_ended` does."""
        if name not in self.members or self.members[name].session != bye.session:
            return []
        if bye.reason:
            log.warning("%s: agent %s cannot take part: %s", self._context.name, name, bye.reason)
        return self._leave([name])

    def process_ended(self, will: str) -> list[str]:
        return self._leave([name for name, member in self.members.items() if member.will == will])

    def link_lost(self) -> None:
        for member in self.members.values():
            if member.online or member.excused_until > self._context.now - WILLS:
                member.excused_until = math.inf
            member.on("link lost")

    def link_back(self) -> None:
        for member in self.members.values():
            member.excused_until = min(member.excused_until, self._context.now + EXCUSE)

    def report(self) -> dict[str, AgentReport]:
        online = self.seem_online()
        return {
            name: AgentReport(
                online=online[name],
                version=member.release or None,
                labels_applied=max(0, member.cursor.applied - member.cursor.pending),
                labels_unlearnt=member.cursor.unlearnt,
                weight=member.weight,
                last_contact=member.last_contact,
                reason=member.reason or None,
            )
            for name, member in sorted(self.members.items())
        }

    def _leave(self, names: list[str]) -> list[str]:
        left = [name for name in names if self.members[name].presence is Presence.PRESENT]
        for name in left:
            log.info("%s: agent %s left", self._context.name, name)
            self.members[name].on("goodbye")
            self.members[name].excused_until = self._context.now
        return left

    def _make_room(self) -> bool:
        away = [(member.last_contact, name) for name, member in self.members.items() if not member.online]
        if away:
            del self.members[min(away)[1]]
            self._forget(min(away)[1])
        return bool(away)
