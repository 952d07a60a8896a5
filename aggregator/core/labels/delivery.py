"""Sending each agent the labels that it has yet to apply, in order, until it says that it has."""

import logging

from msgspec.structs import replace

from aggregator.core.context import Context
from aggregator.core.session.membership import Member, Membership, Presence
from protocol import limits
from protocol.errors import BadMessage
from protocol.messages import Hello, Labels, Progress, Reply

log = logging.getLogger(__name__)

RESEND = 1.0  # seconds without progress after which labels are sent again


class LabelDelivery:
    """Moves each member's `cursor` along the label log, with at most one batch on its way."""

    def __init__(self, context: Context, membership: Membership) -> None:
        self._context, self._members = context, membership.members

    def start(self, name: str, hello: Hello) -> int:
        """An agent has joined. Returns the last label on which both sides agree."""
        context, cursor = self._context, self._members[name].cursor
        agreed = max((min(number, context.store.last_label(run)) for run, number in hello.applied), default=0)
        if cursor.session != hello.session and hello.applied and (lost := hello.applied[-1][1] - agreed) > 0:
            log.warning(
                "%s: this gateway no longer has %s of the labels that agent %s has had", context.name, lost, name
            )
        cursor.session, cursor.applied, cursor.sent, cursor.unlearnt = hello.session, agreed, agreed, hello.unlearnt
        return agreed

    def acknowledge(self, name: str, progress: Progress | Reply) -> None:
        member = self._members[name]
        cursor = member.cursor
        if progress.applied > self._context.labels:
            raise BadMessage("malformed", f"there is no label {progress.applied}")
        if progress.applied < cursor.applied:  # it took the welcome to an earlier hello; its own word counts
            cursor.sent = progress.applied
        if progress.applied != cursor.applied:
            cursor.applied, cursor.sent_at = progress.applied, self._context.now
        cursor.unlearnt, cursor.pending = progress.unlearnt, progress.pending
        self._send(name, member)

    def send_all(self) -> None:
        for name, member in self._members.items():
            if member.presence is Presence.PRESENT:
                self._send(name, member)

    def _send(self, name: str, member: Member) -> None:
        context, cursor = self._context, member.cursor
        if cursor.applied >= context.labels:
            return
        if cursor.sent <= cursor.applied or context.now - cursor.sent_at >= RESEND:
            cursor.sent, cursor.sent_at = cursor.applied, context.now
        room = cursor.applied + limits.LABEL_BATCH - cursor.sent
        if cursor.sent < context.labels and room > 0 and (batch := context.store.labels_after(cursor.sent, room)):
            cursor.sent = batch[-1].number
            named = (replace(each, truth=each.truth and context.settings.first_name(each.truth)) for each in batch)
            context.tell(name, Labels(context.run, tuple(named)))
