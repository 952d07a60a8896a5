"""What is wrong with a task's agents and sensors, and the `health` topic that says so."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import convert, to_builtins

from aggregator.core.context import Context
from aggregator.core.report import Problem, SensorsReport
from protocol import public
from protocol.errors import BadMessage
from protocol.messages import Sensors

from .membership import Membership
from .notices import Notices

SETTLE = 5.0  # seconds from a change until it is published, so that a restart raises no alarm
PUBLISHED = 20  # problems; Home Assistant keeps only small attributes
LASTS = {"offline": 60.0, "never-heard": 3600.0}  # seconds before somebody is told, as a restart may be the cause
TOLD_FOR = 3600.0  # seconds in which a problem that comes and goes is not told again
STORED_AS = "sensors of "  # and the agent's name; a row for each agent, so that a round does not write them again

IN_WORDS = {
    "never-heard": "has never been heard",
    "silent": "is silent",
    "unreadable": "cannot be read",
    "stuck": "is stuck at one value",
    "disconnected": "is offline",
}
FAULTS = {
    "plc": "the result cannot be written to the PLC",
    "notify": "a message cannot be sent",
    "phone": "a question cannot be sent to a phone",
    "teacher": "the teaching device gives no labels",
}


def problems_in(
    online: Mapping[str, bool], reports: Mapping[str, SensorsReport], fault: object, faults: Iterable[str] = ()
) -> Iterator[Problem]:
    """The gravest first. No text changes while its problem lasts."""
    if fault:
        yield Problem("disk", "nothing is being stored or learnt")
    yield from (Problem(kind, text) for kind, text in FAULTS.items() if kind in faults)
    for agent in sorted(name for name, there in online.items() if not there):
        yield Problem("offline", f"agent {agent} is offline", agent)
    for agent in sorted(name for name, report in reports.items() if report.unwell and online.get(name)):
        for sensor in reports[agent].unwell:
            health = reports[agent].sensors[sensor][0]
            yield Problem(health, f"sensor {sensor} of {agent} {IN_WORDS.get(health, f'is {health}')}", agent, sensor)


class TaskHealth:
    """Keeps what the agents say of their sensors, and publishes the task's problems when they change."""

    def __init__(self, context: Context, membership: Membership, notices: Notices) -> None:
        self._context, self._membership, self._members = context, membership, membership.members
        stored = {name: context.store.get(STORED_AS + name) for name in self._members}
        # It is replaced and never changed, as the page's thread reads it.
        self.reports = {name: convert(report, SensorsReport) for name, report in stored.items() if report}
        self.due, self._unsaved = math.inf, set[str]()
        self._published: list[Problem] | None = None
        self._notices, self._tell_at = notices, dict[Problem, float]()
        self.faults: dict[str, str] = {}  # the cause of each, by its kind

    def receive(self, name: str, message: Sensors) -> None:
        member = self._members.get(name)
        if member is None or member.session != message.session:
            raise BadMessage("stranger", "from an agent that has not joined")
        sensors = {sensor: (each.health, each.age) for sensor, each in message.sensors.items()}
        unwell = [sensor for sensor, (health, _) in sensors.items() if health != "ok"]
        if unwell or self.reports.get(name, SensorsReport()).unwell:
            self.may_change()
        self._keep(name, SensorsReport(self._context.wall(), sensors, unwell))

    def note_fault(self, kind: str, cause: str | None) -> None:
        """`cause` is None once all is well again."""
        if cause != self.faults.get(kind):
            self.faults = {each: text for each, text in (self.faults | {kind: cause}).items() if text}
            self.may_change()

    def save(self) -> None:
        """For a reader in another process. Agents report again after a restart, so nothing else needs it."""
        while self._unsaved:
            name = self._unsaved.pop()
            self._context.store.put(STORED_AS + name, to_builtins(self.reports[name]))

    def may_change(self) -> None:
        self.due = min(self.due, self._context.now + SETTLE)

    def after_round(self, all_replied: bool) -> None:
        if self._published or not all_replied or self._context.store.fault:
            self.due = min(self.due, self._membership.next_excuse_ends())
            if self._problems() != self._published:
                self.may_change()

    def announce(self) -> None:
        """On taking up the task. Agents that were there before get a moment to come back."""
        self._published = None
        self._membership.link_back()
        if self._problems():
            self.may_change()
        else:
            self.publish(serving=True)

    def publish(self, *, serving: bool) -> None:
        self.due, problems = self._membership.next_excuse_ends(), self._problems()
        if serving:
            self._tell_of(problems[:PUBLISHED])
        if serving and problems != self._published:
            self._published = problems
            document: dict[str, Any] = {"ok": not problems, "count": len(problems), "problems": problems[:PUBLISHED]}
            self._context.send(self._context.topics["health"], public.encode(document), qos=1, retain=True)

    def _tell_of(self, problems: list[Problem]) -> None:
        """Of what has died. The disk, the PLC and the messages log their own faults."""
        now = self._context.now
        dead = [each for each in problems if each.agent or each.kind == "teacher"]
        self._tell_at = {each: self._tell_at.get(each, now + LASTS.get(each.kind, 0)) for each in dead}
        for problem, at in self._tell_at.items():
            if at <= now:
                self._notices.add_once(problem.text, problem.text, TOLD_FOR)
                self._tell_at[problem] = math.inf
        self.due = min([self.due, *self._tell_at.values()])

    def _problems(self) -> list[Problem]:
        online = self._membership.seem_online()
        return list(problems_in(online, self.reports, self._context.store.fault, self.faults))

    def _keep(self, name: str, report: SensorsReport) -> None:
        self.reports = self.reports | {name: report}
        self._unsaved.add(name)
