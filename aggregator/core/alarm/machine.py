"""What raises and clears a machine's alarm, and the record of each step."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec import Struct, convert, to_builtins
from msgspec.structs import astuple, replace

from aggregator.core.context import Context
from aggregator.core.records import AlarmStep, Round
from aggregator.core.session.membership import Member
from aggregator.core.session.notices import Notices
from aggregator.core.settings import DAY
from protocol import public
from protocol.durations import Duration, spoken
from protocol.errors import BadMessage
from protocol.public import AgentCondition, Alarm, AlarmState, Answer, timestamp
from protocol.votes import Vote, Votes

from .states import TRANSITIONS, Event, steps_from

CLEAR_AFTER = 600.0  # seconds of running well, so that a reading at the edge of normal raises one alarm
SHELVE_FOR = "8h"  # unless the person says; a shift
LONGEST_SHELVING = 30 * DAY


class Fault(Struct, frozen=True):
    """What an alarm is about."""

    class_: str  # under its first name
    text: str
    agents: tuple[str, ...]  # that have seen it, and so must see it gone
    since: float  # wall time


class Record(Struct, frozen=True):
    """All that is stored of an alarm, apart from its history."""

    state: AlarmState = "normal"
    fault: Fault | None = None  # the latest
    active: bool = False
    shelved_until: float | None = None  # wall time
    by: str | None = None
    baseline_label: int = 0  # the latest label that has moved the baseline
    moved_in: dict[int, Fault | None] = {}  # the rounds of such labels, each with the fault that it cleared


class MachineAlarm:
    """Keeps a task's alarm. A decision raises it, and only the agents that saw the fault, or a person, can clear it."""

    def __init__(self, context: Context, members: Mapping[str, Member], notices: Notices) -> None:
        self._context, self._members, self._notices = context, members, notices
        self._record = convert(context.store.get("alarm") or {}, Record, str_keys=True)
        self._conditions: dict[str, AgentCondition] = {}
        self._well_for, self._seen_at = 0.0, context.now

    @property
    def fault_class(self) -> str | None:
        """While a fault stands. Its class may have been renamed or removed since."""
        settings, fault = self._context.settings, self._record.fault
        if not (fault and self._record.active):
            return None
        faults = [name for name in settings.classes if name != settings.normal]
        return next((name for name in faults if settings.first_name(name) == fault.class_), faults[0])

    def report(self) -> Alarm:
        record, fault = self._record, self._record.fault if self._record.state != "normal" else None
        return Alarm(
            state=record.state,
            active=record.active,
            class_=self.fault_class,
            since=timestamp(fault.since) if fault else None,
            text=fault.text if fault else None,
            shelved_until=timestamp(record.shelved_until) if record.shelved_until else None,
            by=record.by,
            steps=steps_from(record.state),
            conditions=self._conditions,
        )

    def announce(self) -> None:
        self._context.send(self._context.topics["alarm"], public.encode(self.report()), qos=1, retain=True)

    def watch(self, round: Round, votes: Votes) -> None:
        """Count the round towards clearing. One in which the machine rests, or cannot be seen, counts for nothing."""
        context, record = self._context, self._record
        passed, self._seen_at = min(round.at - self._seen_at, context.settings.every or CLEAR_AFTER), round.at
        self._note_conditions(votes)
        if record.shelved_until and context.wall() >= record.shelved_until:
            self._take("expired")
        if not (record.active and record.fault):
            return
        if round.decision not in (None, context.settings.normal):
            self._well_for = 0.0
        elif witnesses := [name for name in record.fault.agents if name in self._members] or list(votes):
            self._well_for += passed * all(name in votes and self._is_well(votes[name]) for name in witnesses)
        if self._well_for >= CLEAR_AFTER:
            self._take("cleared", active=False)

    def found(self, class_: str, reason: str | None, votes: Votes) -> None:
        """A round has decided on a fault. An agent that has yet to hear of a new baseline is not believed."""
        record, context = self._record, self._context
        blaming = [name for name, vote in votes.items() if vote.alarm > 0.5 or not self._votes_normal(vote)] or votes
        agents = [name for name in blaming if self._is_up_to_date(name)]
        first_name = context.settings.first_name(class_)
        if record.active and record.fault:
            fault = replace(record.fault, class_=first_name, agents=tuple(sorted({*record.fault.agents, *agents})))
            if fault != record.fault:
                self._keep(replace(record, fault=fault), [])
        elif agents:
            text = (
                "; ".join(filter(None, map(self._what_is_off, agents))) or reason or f"{agents[0]} votes for {class_}"
            )
            self._take("raised", active=True, fault=Fault(first_name, text, tuple(agents), context.wall()))

    def step(self, answer: Answer) -> bool:
        """Acknowledge, shelve or unshelve. Returns whether that changed anything. Raises BadMessage."""
        assert answer.alarm
        if answer.alarm not in TRANSITIONS[self._record.state]:
            return False
        until = None
        if answer.alarm == "shelve":
            if (length := Duration.parse(answer.length or SHELVE_FOR)) > LONGEST_SHELVING:
                raise BadMessage("malformed", f"an alarm can be shelved for {spoken(LONGEST_SHELVING)} at most")
            until = self._context.wall() + length
        self._take(answer.alarm, answer.by, shelved_until=until)
        if fault := self._context.store.fault:
            raise BadMessage("not-stored", f"the step holds only until the gateway restarts: {fault}")
        return True

    def baseline_moved(self, event: Event, round: int, by: str | None) -> None:
        """The latest label has said "repaired" or "normal"."""
        moved_in = self._record.moved_in | {round: self._record.fault if self._record.active else None}
        self._take(event, by, round, active=False, moved_in=moved_in, baseline_label=self._context.labels)

    def relabelled(self, rounds: list[int], by: str | None) -> None:
        """To change a label that has moved the baseline undoes the step, and brings back a fault that it cleared."""
        for round in filter(self._record.moved_in.__contains__, rounds):
            moved_in = dict(self._record.moved_in)
            fault = moved_in.pop(round)
            self._take("undone", by, round, moved_in=moved_in)
            if fault and not self._record.active:
                self._take("raised", active=True, fault=fault)

    def _take(self, event: Event, by: str | None = None, round: int | None = None, **changes: object) -> None:
        record = replace(self._record, by=by, **changes)
        state = TRANSITIONS[record.state].get(event, record.state)
        text = record.fault.text if record.fault and event == "raised" else None
        if record.shelved_until and event == "shelve":
            text = f"until {timestamp(record.shelved_until)}"
        record = replace(record, state=state, shelved_until=record.shelved_until if state == "shelved" else None)
        if event == "raised":
            self._well_for = 0.0
        if event == "raised" and state != "shelved":
            self._notices.add(f"ALARM: {text}")
        self._keep(record, [AlarmStep(self._context.wall(), event, state, by, text, round)])
        if state == "normal" and record.active:
            self._take("raised")

    def _keep(self, record: Record, steps: list[AlarmStep]) -> None:
        """On a failing disk the alarm still holds for this run."""
        self._record = record
        with suppress(OSError), self._context.store.durably(precious=True):
            self.save()
            for step in steps:
                self._context.store.add_alarm_step(step)
        if not (record.state == "normal" and record.active):  # which is about to be raised again
            self.announce()

    def save(self) -> None:
        self._context.store.put("alarm", to_builtins(self._record, str_keys=True))

    def _note_conditions(self, votes: Votes) -> None:
        before = {name: each.level for name, each in self._conditions.items()}
        self._conditions = {
            name: AgentCondition(*astuple(vote.condition)) for name, vote in votes.items() if vote.condition
        }
        levels = {name: each.level for name, each in self._conditions.items()}
        if levels != before:
            self.announce()
        for name, level in levels.items():
            if level == "warning" and self._record.state == "normal":
                self._notices.add_once(f"warning {name}", f"Warning: {self._what_is_off(name) or name}", DAY)

    def _what_is_off(self, agent: str) -> str | None:
        found = self._conditions.get(agent)
        if not (found and found.sensor and found.level in ("warning", "alarm")):
            return None
        return (
            f"{found.sensor} of {agent} is {found.direction or 'off'}, {found.distance:g} deviations from its baseline"
        )

    def _votes_normal(self, vote: Vote) -> bool:
        return self._context.settings.classes[vote.choice] == self._context.settings.normal

    def _is_well(self, vote: Vote) -> bool:
        condition = vote.condition
        return self._votes_normal(vote) and (condition is None or (condition.level == "well" and condition.running))

    def _is_up_to_date(self, agent: str) -> bool:
        member = self._members.get(agent)
        return bool(member and member.cursor.applied >= self._record.baseline_label)
