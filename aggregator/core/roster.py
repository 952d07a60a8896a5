"""Which agents a task has, which of them are there, and how far each is in the label log."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from protocol import limits
from protocol.errors import BadMessage
from protocol.messages import Bye, Hello, Here, Labels, Probe, Progress, Refused, Reply, RollCall
from protocol.spec import CAPABILITIES
from protocol.topics import check_name

from .allowance import Allowance
from .context import Context

log = logging.getLogger(__name__)

MISSES = 3  # rounds in a row after which an agent is no longer waited for
PROBE_WAIT = 1.4  # seconds for an agent to show that it lives, before a namesake takes its place
RESEND = 1.0  # seconds without progress after which labels are sent again

_STORED = ("store", "applied", "unlearnt", "last_contact", "weight")


@dataclass
class Member:
    store: int
    applied: int = 0
    unlearnt: int = 0
    last_contact: float = 0.0  # wall time
    weight: float = 0.0
    reason: str = ""  # for abstaining in its latest round
    session: int | None = None
    will: str = ""
    present: bool = False
    gone: bool = False  # it said goodbye, or its will did; after a break on our side it may well be there
    missed: int = 0
    probed: tuple[int, float] | None = None  # the namesake's session, and since when
    sent: int = 0
    sent_at: float = -math.inf

    @property
    def online(self) -> bool:
        return self.present and self.missed < MISSES


class Roster:
    def __init__(self, context: Context, forget: Callable[[str], None]) -> None:
        self._context, self._forget = context, forget
        self._hellos = Allowance("hellos")
        stored, listed = context.store.get("roster") or {}, context.settings.agents
        self.members = {name: Member(**each) for name, each in stored.items() if listed is None or name in listed}

    def save(self) -> None:
        stored = {name: {key: getattr(each, key) for key in _STORED} for name, each in self.members.items()}
        self._context.store.put("roster", stored)

    def online(self) -> set[str]:
        return {name for name, member in self.members.items() if member.online}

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
        elif missing := context.settings.spec.needs.difference(hello.capabilities):
            refusal = f'"{name}" is too old to {CAPABILITIES[min(missing)]}, which this task needs; upgrade it'
        elif member is None and len(self.members) >= limits.AGENTS and not self._make_room():
            refusal = f'the task "{context.name}" has {limits.AGENTS} agents, which is the limit'
        if refusal:
            context.tell(name, Refused(hello.session, refusal, for_good=False))
            raise BadMessage("not-accepted", refusal)
        if member is None or member.gone or member.session == hello.session:
            return True
        if not member.present and member.store == hello.store:
            return True
        if member.probed is None or member.probed[0] != hello.session:
            member.probed = hello.session, context.now
        context.tell(name, Probe(member.session or 0, hello.session))
        return context.now - member.probed[1] >= PROBE_WAIT

    def join(self, name: str, hello: Hello) -> Member:
        context = self._context
        if name not in self.members or self.members[name].store != hello.store:
            if name in self.members:
                self._forget(name)
            self.members[name] = Member(hello.store)
            self.save()
        member = self.members[name]
        agreed = max((min(number, context.store.last_label(run)) for run, number in hello.applied), default=0)
        if member.session != hello.session:
            log.info("%s: agent %s joined", context.name, name)
            if hello.applied and (lost := hello.applied[-1][1] - agreed) > 0:
                log.warning(
                    "%s: this gateway no longer has %s of the labels that agent %s has had", context.name, lost, name
                )
        member.session, member.will, member.unlearnt = hello.session, hello.will, hello.unlearnt
        member.present, member.gone, member.missed, member.last_contact = True, False, 0, context.wall()
        member.probed = None
        member.applied = member.sent = agreed
        return member

    def still_here(self, name: str, here: Here) -> None:
        member = self.members.get(name)
        if member and member.session == here.session:
            member.probed = None
            reason = f'another agent named "{name}" is already in the task "{self._context.name}"; rename one of them'
            log.warning("%s: turned away a second agent named %s", self._context.name, name)
            self._context.tell(name, Refused(here.rival, reason, for_good=True))

    def heard(self, name: str, progress: Progress | Reply, labels: int) -> None:
        member = self.members.get(name)
        if member is None or (member.session, self._context.run) != (progress.session, progress.run):
            self._context.tell(name, RollCall())
            raise BadMessage("stranger", "from an agent that has not joined")
        if progress.applied > labels:
            raise BadMessage("malformed", f"there is no label {progress.applied}")
        if progress.applied < member.applied:  # it took the welcome to an earlier hello; its own word counts
            member.sent = progress.applied
        if progress.applied != member.applied:
            member.applied, member.sent_at = progress.applied, self._context.now
        member.present, member.gone = True, False
        member.unlearnt, member.last_contact = progress.unlearnt, self._context.wall()
        self._deliver(name, member, labels)

    def deliver(self, labels: int) -> None:
        for name, member in self.members.items():
            if member.present:
                self._deliver(name, member, labels)

    def left(self, *, name: str | None = None, bye: Bye | None = None, will: str | None = None) -> list[str]:
        """Mark as gone the agent that said goodbye, or all those of a process."""
        gone = []
        for each, member in self.members.items():
            if member.present and (member.will == will or (each, member.session) == (name, bye and bye.session)):
                if bye and bye.reason:
                    log.warning("%s: agent %s cannot take part: %s", self._context.name, each, bye.reason)
                else:
                    log.info("%s: agent %s left", self._context.name, each)
                member.present, member.gone = False, True
                gone.append(each)
        return gone

    def lost_all(self) -> None:
        for member in self.members.values():
            member.present = False

    def report(self) -> dict[str, dict[str, Any]]:
        return {
            name: {
                "online": member.online,
                "labels_applied": member.applied,
                "labels_unlearnt": member.unlearnt,
                "weight": member.weight,
                "last_contact": member.last_contact,
                "reason": member.reason or None,
            }
            for name, member in sorted(self.members.items())
        }

    def _deliver(self, name: str, member: Member, labels: int) -> None:
        if member.applied >= labels:
            return
        context = self._context
        if member.sent <= member.applied or context.now - member.sent_at >= RESEND:
            member.sent, member.sent_at = member.applied, context.now
        room = member.applied + limits.LABEL_BATCH - member.sent
        if member.sent < labels and room > 0 and (batch := context.store.labels_after(member.sent, room)):
            member.sent = batch[-1].number
            context.tell(name, Labels(context.run, tuple(batch)))

    def _make_room(self) -> bool:
        away = [(member.last_contact, name) for name, member in self.members.items() if not member.online]
        if away:
            del self.members[min(away)[1]]
            self._forget(min(away)[1])
        return bool(away)
