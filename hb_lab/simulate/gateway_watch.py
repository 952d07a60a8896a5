"""The promises, as far as they bind the gateway. It is judged by what it publishes and by what its disk holds."""

import json
import math
from collections import Counter, defaultdict
from typing import Any

from aggregator.asking.budget import BUCKET
from aggregator.core.settings import TaskSettings
from aggregator.running.task_runner import TaskRunner
from protocol import codec
from protocol.messages import Label, Open, Reply
from protocol.topics import Topics

from .network import ENDS, GOING_BACK, Host, Network, Observer
from .person import SPAN, Person

LATE = 0.1  # seconds after a deadline
MINUTE = 60.0
BATCH = 300.0  # seconds of timed rounds that a crash may lose
PART = 1.0  # the same of parts
REPORTING = 3.0  # seconds from a write that fails until the status says so
TAKING_UP = 3.0  # seconds from a connection until the first timed round is due


class Broken(Exception):
    """Says which promise was broken, and how."""

    def __init__(self, promise: int, how: str) -> None:
        super().__init__(f"promise {promise} is broken: {how}")


def expect(kept: object, promise: int, how: str) -> None:
    if not kept:
        raise Broken(promise, how)


class GatewayWatch(Observer):
    """Checks that the simulated gateway keeps its promises."""

    def __init__(self, network: Network, host: Host, topics: Topics, settings: TaskSettings, person: Person) -> None:
        self._network, self.host, self._settings, self._person = network, host, settings, person
        self._topics = topics
        self._takers = {
            topics["all"]: self._told_all,
            topics["decision"]: self._decided,
            topics["question"]: self._asked,
            topics["receipt"]: self._confirmed,
        }
        self.log: list[Label] = []  # what its disk is known to hold
        self.forgotten: set[tuple[int, int, str | None]] = set()  # labels that went with its state; agents keep them
        self.run: int | None = None  # of its present life
        self.opened: dict[tuple[int, int], float] = {}  # when, by run and round
        self.parts: set[int] = set()  # rounds
        self._undecided: dict[int, float] = {}
        self._next_round_by = math.inf
        self._misses: defaultdict[str, list[float]] = defaultdict(list)
        self._questions: dict[int, float] = {}
        self._tokens, self._tokens_at = BUCKET, 0.0
        self._used: set[int] = set()
        self._reported_by, self._refusals = math.inf, 0
        self._synced_by: dict[int, float] = {}  # by round
        self._disk_forgot = self._broker_forgot = False
        self._unread: defaultdict[int, set[str]] = defaultdict(set)  # by round: who voted in time during a stall
        self._span_read_at = -math.inf  # the latest moment at which it may have taken a span in
        self._holds_span = False  # and has yet to take it in
        self._in_span: set[int] = set()  # rounds

    def published(self, host: Host, topic: str, payload: bytes) -> None:
        if host is self.host and topic in self._takers:
            self._takers[topic](payload)

    def arrived(self, host: Host, topic: str, payload: bytes) -> None:
        if host is not self.host:
            return
        if topic == self._topics["answer"] and json.loads(payload)["id"] in self._person.spans:
            self._span_read_at, self._holds_span = self._network.now, host.backlog is not None
        elif host.backlog is not None and topic.startswith(self._topics.from_agent("")):
            said = codec.from_agent(payload)
            opened = self.opened.get((said.run, said.round), -math.inf) if isinstance(said, Reply) else -math.inf
            if isinstance(said, Reply) and self._network.now - opened < self._settings.deadline:
                self._unread[said.round].add(topic.rpartition("/")[2])

    def received(self, host: Host, topic: str, payload: bytes) -> None:
        if host is self.host:
            self._misses.pop(topic.rpartition("/")[2], None)

    def stepped(self, host: Host) -> None:
        for round, opened in self._undecided.items():
            overdue = self._network.now - opened - self._settings.deadline
            expect(overdue <= LATE, 3, f"round {round} has no decision {overdue:.1f} s after its deadline")
        expect(self._network.now <= self._next_round_by, 6 if self.host.disk.full else 3, "the rounds have stopped")
        for round in [round for round, due in self._synced_by.items() if due < self._network.now]:
            [(last,)] = self.host.disk.rows("SELECT coalesce(max(number), 0) FROM rounds")
            expect(last >= round, 2, f"round {round} is not synced in time")
            self._synced_by = {round: due for round, due in self._synced_by.items() if round > last}
        if self.host.disk.refusals > self._refusals and self.host.reachable and self.host.disk.full:
            self._reported_by = min(self._reported_by, self._network.now + REPORTING)
        self._refusals = self.host.disk.refusals
        if self._network.now >= self._reported_by and isinstance(self.host.node, TaskRunner):
            expect(self.host.node.report.fault, 6, "a full disk is not reported")

    def befell(self, host: Host | None, event: str) -> None:
        self._broker_forgot |= host is None
        self._reported_by = math.inf
        if host is not self.host or event in ("has its clock set", "has room on its disk", "is backed up"):
            return
        self._synced_by.clear()
        self._disk_forgot |= event in (
            "has a full disk",
            "is wiped",
            "is wiped by damage",
            "is restored from a plain copy",
        )
        if event == "has a full disk":
            return
        if event == "is suspended":
            self._holds_span = self._network.now < self._span_read_at + TAKING_UP
        elif event != "resumes":
            self._unread.clear()
        elif self._holds_span:
            self._span_read_at, self._holds_span = self._network.now, False
        self._undecided.clear()
        self._next_round_by = math.inf
        if event == "connects":
            self.read_log()
            self._next_round_by = self._network.now + TAKING_UP
            if self.run is None and isinstance(host.node, TaskRunner) and (left := host.node.report.budget_left):
                expect(left <= self._budget_left() + 1, 5, f"it starts with {left} questions, some already spent")
        elif event in ENDS:
            self.run = None
            self.read_log()
        elif event.startswith(GOING_BACK):
            earlier, self.log, self._questions, self._tokens = self.log, [], {}, BUCKET
            self.read_log()
            lost = (label for label in earlier if label not in self.log)  # an earlier restore may have forked the log
            self.forgotten |= {(label.opened_by, label.round, label.truth) for label in lost}

    def read_log(self) -> None:
        log = [Label(*row[:5]) for row in self.host.disk.rows("SELECT * FROM labels ORDER BY number")]
        expect(log[: len(self.log)] == self.log, 1, f"of {len(self.log)} labels, some are gone or changed")
        for round, labels in Counter(label.round for label in log).items():
            answers = self._person.per_round[round] + (round in self._in_span)
            expect(labels <= answers, 1, f"round {round} has more labels than answers and spans allow")
        self.log = log

    def check_tidy(self) -> None:
        """Once the disk has been well for a while."""
        settings = self._settings
        longest = max(settings.keep, settings.teaching.expire) + 2 * MINUTE
        unlabelled = "SELECT at FROM rounds WHERE number NOT IN (SELECT round FROM labels)"
        [(age,)] = self.host.disk.rows(f"SELECT max(at) - min(at) FROM ({unlabelled})")
        expect(age <= longest, 7, f"a decision is still stored after {age:.0f} s")
        lost = self.host.disk.rows("SELECT round FROM labels WHERE round NOT IN (SELECT number FROM rounds)")
        expect(not lost, 7, f"labelled rounds were dropped: {lost}")

    def _told_all(self, payload: bytes) -> None:
        if not isinstance(opening := codec.to_agent(payload), Open):
            return
        now, round = self._network.now, opening.round
        if self._disk_forgot and self._broker_forgot and self.run is None:
            self._used.clear()  # only an agent can know better, and none need be there
        expect(round not in self._used, 2, f"round number {round} is used again")
        if self.run is not None:
            expect((self.run, round) > next(reversed(self.opened)), 5, f"round {round} is out of order")
        self._used.add(round)
        if opening.key:
            self.parts.add(round)
        if now <= self._span_read_at + TAKING_UP + SPAN:
            self._in_span.add(round)
        self.run, self._broker_forgot = opening.run, False
        self.opened[opening.run, round] = self._undecided[round] = now
        self._next_round_by = now + (self._settings.every or math.inf) + LATE
        self._network.tally["rounds"] += 1

    def _decided(self, payload: bytes) -> None:
        decision = json.loads(payload)
        self._check_unread(decision)
        opened = self._undecided.pop(decision["round"], None)
        if opened is None:
            return
        if isinstance(self.host.node, TaskRunner) and not (self.host.disk.full or self.host.node.report.fault):
            self._synced_by[decision["round"]] = self._network.now + (PART if decision["key"] else BATCH) + LATE
        late = self._network.now - opened - self._settings.deadline
        expect(late <= LATE, 3, f"round {decision['round']} was decided {late:.1f} s after its deadline")
        for agent, reason in decision["abstained"].items():
            if reason.startswith("no reply"):
                missed = sum(at < opened for at in self._misses[agent])
                expect(missed < 3, 3, f"{agent} was waited for after missing {missed} rounds")
                self._misses[agent].append(self._network.now)

    def _check_unread(self, decision: dict[str, Any]) -> None:
        """After a stall too short to notice, it is the live loop that reads the socket first."""
        round = decision["round"]
        for agent in self._unread.pop(round, ()):
            late = self._network.now - self.opened.get((self.run or 0, round), math.inf) - self._settings.deadline
            ignored = decision["abstained"].get(agent, "").startswith("no reply") and late > LATE
            expect(not ignored, 3, f"the vote of {agent} in round {round} came in time, and was ignored")

    def _asked(self, payload: bytes) -> None:
        now = self._questions[json.loads(payload)["round"]] = self._network.now
        self._tokens, self._tokens_at = self._budget_left() - 1, now
        if self._settings.budget.is_bucket:  # the gateway is paid as a round opens, so it may be one ahead
            expect(self._tokens > -1, 5, "more questions were asked than the budget allows")

    def _budget_left(self) -> float:
        return min(BUCKET, self._tokens + (self._network.now - self._tokens_at) * self._settings.budget.per_second)

    def _confirmed(self, payload: bytes) -> None:
        receipt: dict[str, Any] = json.loads(payload)
        if receipt["id"] not in self._person.answers:
            return
        round, truth = self._person.answers[receipt["id"]]
        if receipt["ok"]:
            self._network.tally["receipts"] += 1
            self.read_log()
            stored = [label.truth for label in self.log if label.round == round]
            promise = 6 if self.host.disk.full else 1
            if receipt["status"] == "repeated" or not stored:  # a retried withdrawal may be older than the first label
                stored.append(None)
            expect(truth in stored, promise, f"an answer for round {round} has a receipt but is not synced")
        elif receipt["status"] == "not-stored":
            self._network.tally["answers refused for a full disk"] += 1
            expect("full" in receipt["error"], 6, f"a refusal does not name its cause: {receipt['error']}")
        else:
            age = self._network.now - self._questions.get(round, -math.inf)
            expect(age >= self._settings.teaching.expire, 5, f"an open question's answer is refused: {receipt}")
