"""The promises, as far as they bind one agent. It is judged by what it publishes, and by its ledger."""

import math

from aggregator.core.settings import TaskSettings
from edge_agent.core import Agent
from edge_agent.core.stored_learner import GRACE
from protocol import codec
from protocol.messages import Keep, Labels, Progress, Reply, Welcome

from .gateway_watch import BATCH, LATE, MINUTE, PART, GatewayWatch, expect
from .ledger import Device
from .network import ENDS, GOING_BACK, Host, Network, Observer

DRIFT = 2.0  # seconds by which an agent may misjudge a round's age, after a long silence
LONGEST_STEP = 0.5  # seconds for which learning may keep an agent from all else


class AgentWatch(Observer):
    """Checks that one simulated agent keeps its promises."""

    def __init__(
        self, network: Network, host: Host, device: Device, gateway: GatewayWatch, settings: TaskSettings
    ) -> None:
        self._network, self.host, self._device = network, host, device
        self._gateway, self._settings = gateway, settings
        self.progress: Progress | Reply | None = None
        self._rounds: dict[float, tuple[int, int]] = {}  # the run and round of each reading
        self._in_hand: dict[int, tuple[float, float]] = {}  # by round: the reading and its time, unless excusably lost
        self._owed: dict[float, tuple[int, int]] = {}  # as `_rounds`, for those whose question it saw
        self._saved = 0.0  # the latest reading that its statistics must have
        self._kept = 0.0  # and that its disk must have
        self._stored: list[int] = []  # the rounds whose readings must have outlasted its last end
        self._checked: object = None
        self._syncs = 0
        self._untaught_syncs: list[float] = []  # the times of the last two
        self._taught = self._spoke = self._has_part = False
        self._stalled_until = self._ended = 0.0

    def published(self, host: Host, topic: str, payload: bytes) -> None:
        if host is not self.host or not isinstance(said := codec.from_agent(payload), Progress | Reply):
            return
        self.progress = said
        if not isinstance(said, Reply):
            self._spoke = True
        elif opened := self._gateway.opened.get((said.run, said.round)):
            age = self._network.now - opened
            expect(age <= 2 * self._settings.deadline + DRIFT, 4, f"{host.name} voted in a round {age:.0f} s old")
            if said.vote:
                self._rounds[self._device.voted_on] = said.run, said.round
                self._has_part |= said.round in self._gateway.parts
                if not host.disk.full:
                    self._in_hand[said.round] = self._device.voted_on, self._network.now

    def received(self, host: Host, topic: str, payload: bytes) -> None:
        if host is not self.host or topic == host.will or not self.progress:
            return
        told = codec.to_agent(payload)
        if isinstance(told, Keep) and told.run == self.progress.run:
            self._saw(told.round)
        elif isinstance(told, Welcome) and self._spoke:
            self._device.awaits_vote.clear()
            for round, _ in told.questions:
                self._saw(round)
        self._taught = isinstance(told, Keep | Labels | Welcome)

    def stepped(self, host: Host) -> None:
        self._check_votes_come()
        if host is not self.host:
            return
        now, ledger = self._network.now, self._device.ledger
        expect(host.worked <= LONGEST_STEP, 3, f"{host.name} did nothing but learn for {host.worked:.1f} s")
        if host.disk.syncs > self._syncs and not self._taught and self._has_part:
            self._has_part = False
        elif host.disk.syncs > self._syncs and not self._taught:
            self._untaught_syncs = [*self._untaught_syncs[-1:], now]
        elif len(self._untaught_syncs) == 2:  # judged a step later, as the one of a clean stop is no fault
            gap = self._untaught_syncs[1] - self._untaught_syncs[0]
            expect(gap >= BATCH - 1e-6, 7, f"{host.name} synced twice in {gap:.0f} s without a part, question or label")
        if ledger:
            expect(ledger.latest >= self._saved, 2, f"{host.name} has lost more of its statistics than it may")
            while self._stored:
                held = host.disk.rows(f"SELECT 1 FROM held WHERE id = {(round := self._stored.pop())}")
                expect(bool(held), 2, f"{host.name} has lost the reading of round {round}")
            if self._spoke or ledger.examples is not self._checked:
                self._checked = ledger.examples
                self.check_learnt()
        self._syncs, self._taught, self._spoke = host.disk.syncs, False, False

    def befell(self, host: Host | None, event: str) -> None:
        gone_back = event.startswith(GOING_BACK)
        self._check_votes_come()
        if host is not self.host:
            if gone_back and host is self._gateway.host:  # its time has gone back, and old questions are open again
                labelled = {(label.opened_by, label.round) for label in self._gateway.log}
                self._owed = {reading: round for reading, round in self._owed.items() if round in labelled}
        elif gone_back:
            self._in_hand, self._owed, self._stored, self._saved, self._kept = {}, {}, [], 0.0, 0.0
        elif event == "has a full disk":
            self._in_hand.clear()
        elif event in ("is suspended", "resumes"):
            self._stalled_until = self._network.now if event == "resumes" else math.inf
        elif event in ENDS:
            now = self._network.now
            if now > self._stalled_until:
                for round, (reading, at) in self._in_hand.items():
                    age = math.inf if event == "stops" else now - at - 2 * LATE
                    if age > BATCH and at >= self._ended:
                        self._saved = max(self._saved, reading)
                    if age > (PART if round in self._gateway.parts else BATCH):
                        self._kept = max(self._kept, reading)
            self._in_hand = {round: held for round, held in self._in_hand.items() if held[0] <= self._kept}
            self._stored = [round for round, (_, at) in self._in_hand.items() if now - at < GRACE]
            self._device.ledger = self.progress = None
            self._ended = now
            self._untaught_syncs, self._stalled_until, self._spoke = [], 0.0, False

    def check_learnt(self) -> None:
        name, progress, log = self.host.name, self.progress, self._gateway.log
        examples = self._device.ledger.examples if self._device.ledger else ()
        learnt = dict(examples)
        expect(len(learnt) == len(examples), 1, f"{name} has learnt a label twice")
        is_behind = isinstance(self.host.node, Agent) and self.host.node.labels_pending
        if is_behind or progress is None or progress.run != self._gateway.run:
            return
        latest = {(label.opened_by, label.round): label for label in log}
        for reading, round in self._rounds.items():
            label = latest.get(round)
            if label and label.number <= progress.applied <= len(log) and (reading in self._owed or reading in learnt):
                found = learnt.get(reading)
                right = found == label.truth or (*round, found) in self._gateway.forgotten
                expect(right, 1, f"{name} has learnt {found} of round {round[1]}, not {label.truth}")

    def check_tidy(self) -> None:
        """Once it has been in step, with a disk that is well, for a while."""
        [(until,)] = self.host.disk.rows("SELECT min(until) FROM held")
        [(now,)] = self._gateway.host.disk.rows("SELECT max(at) FROM rounds")
        expect(
            now - until <= GRACE + 2 * MINUTE + BATCH,
            7,
            f"{self.host.name} holds a reading {now - until:.0f} s too long",
        )

    def _check_votes_come(self) -> None:
        host, waiting = self.host, self._device.awaits_vote
        if not host.reachable or host.backlog is not None:
            waiting.clear()
        age = self._network.now - host.booted - min(waiting.values(), default=math.inf)
        expect(age <= self._settings.deadline, 3, f"{host.name} has not voted on a reading after {age:.1f} s")

    def _saw(self, round: int) -> None:
        reading, at = self._in_hand.get(round, (0.0, -math.inf))
        if self._network.now - at <= self._settings.teaching.keep_timed + MINUTE:
            self._owed[reading] = self._rounds[reading]
