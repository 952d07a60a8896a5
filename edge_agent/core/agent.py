"""An agent's side of the conversation with its gateway."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from edge_agent.source import Sample, Source
from hb_maths.checkpoints import Storage
from protocol import codec, limits
from protocol.errors import BadMessage, Displaced
from protocol.messages import (
    Bye,
    Changed,
    Explain,
    Forget,
    Hello,
    Here,
    Keep,
    Labels,
    Message,
    Open,
    Probe,
    Progress,
    Refused,
    Reply,
    RollCall,
    ShowTraces,
    ToAgent,
    Traces,
    Welcome,
)
from protocol.release import RELEASE
from protocol.topics import Send, Topics
from protocol.votes import Event, Vote

from .background_rules import Calls
from .explainer import Explainer
from .health_reports import HealthReports, Look
from .stored_learner import StoredLearner
from .traces import traces
from .voter import Setup

log = logging.getLogger(__name__)

SAVE_EVERY = 300.1  # seconds from an unsaved vote; the tenth takes in the round that is due then, which spares syncs
SYNC_PART = 1.0  # seconds from a vote on a part until its reading is on the disk
HELLO_EVERY = (0.5, 30.0)  # seconds between hellos at first, and at most
HELLOS = 16  # unanswered ones whose welcome is still taken
CLOCK_DRIFT = 1e-3  # how much faster than the gateway's this device's clock may run
TRAVEL = 0.1  # seconds of a deadline left for the vote's way back, and at most a fifth of it
LOOK_EVERY = 0.01  # seconds between looks at whether the user's rules have returned


class _Sampled(Struct, frozen=True):
    """A round that has its reading, and waits for the user's rules."""

    opening: Open
    sample: Sample
    calls: Calls
    give_up: float


class Agent:
    """Joins a task, votes in its rounds and takes its labels.

    `draw` gives random ids, and `clock` divides long learning into slices. A failing disk is the journal's to report;
    here it only stops the learning.
    """

    def __init__(
        self,
        setup: Setup,
        topics: Topics,
        *,
        will: str,
        source: Source,
        journal: Storage,
        send: Send,
        draw: Callable[[], int],
        clock: Callable[[], float],
        health: Look | None = None,
        changes: Callable[[], Sequence[Event]] = tuple,
    ) -> None:
        self._name, self._task, self._will, self._only_when = setup.name, topics.task, will, setup.only_when
        self._source, self._send, self._topic = source, send, topics.from_agent(setup.name)
        self._learner = StoredLearner(setup, journal, draw(), clock)
        self._draw, self._session, self._nonce = draw, draw(), 0
        self._health = HealthReports(f"{topics.task}/{setup.name}", self._session, health, self._say)
        self._explainer = Explainer(self._learner, self._say, clock)
        self._traced, self._held = setup.traced, journal.held
        self._hellos: dict[int, float] = {}  # when each was sent, by nonce
        self._run: int | None = None
        self._deadline = 0.0
        self._offset = self._offset_at = 0.0  # this clock minus the gateway's, over the quickest delivery so far
        self._waiting: dict[int, tuple[Open, float]] = {}  # rounds that wait for a keyed measurement, and until when
        self._sampled: list[_Sampled] = []
        self._look_at, self._changes = 0.0, changes
        self._wants_round = False  # it has asked for one, and none has opened since
        self._hello_at, self._hello_in = math.inf, HELLO_EVERY[0]
        self._save_at = self._sync_at = math.inf
        self.before_save: Callable[[float], None] = lambda now: None  # may write what is to be stored with it
        self.dropped: Counter[str] = Counter()
        self.routes = {
            topics["all"]: self._receive,
            topics.to_agent(setup.name): self._receive,
            will: self._on_availability,
        }

    @property
    def labels_pending(self) -> int:
        """Those that are stored, and that the model has yet to learn, or to learn again."""
        return self._learner.pending

    @property
    def will_save(self) -> bool:
        return self._save_at < math.inf

    def connected(self, now: float) -> None:
        self._hello_in = HELLO_EVERY[0]
        self._hello(now)

    def disconnected(self, now: float) -> None:
        self._waiting.clear()
        self._sampled.clear()
        self._health.pause()
        self._hello_at = math.inf

    def measured(self, now: float) -> None:
        """The source has news, which a waiting round may want, or which is worth a round of its own."""
        hears = self._learner.hears_changes and self._hello_at == math.inf
        news = self._learner.notice(self._in_task_time(self._changes())) if hears else None
        if news == "event" or (news and not self._wants_round):  # the gateway keeps the time of each event
            self._wants_round = True
            self._say(Changed(self._session, news == "event"))
        for opening, give_up in list(self._waiting.values()):
            self._reply(opening, give_up, now)

    def next_wake(self) -> float:
        look_at = self._look_at if self._sampled else math.inf
        own = self._hello_at, self._save_at, self._sync_at, look_at
        due = min(*own, self._learner.due, self._health.due, self._explainer.due)
        return min(due, *(give_up for _, give_up in self._waiting.values())) if self._waiting else due

    def wake(self, now: float) -> None:
        self.measured(now)
        self._vote_when_ruled(now)
        if now >= self._learner.due:
            self._learn_some(now)
        if now >= self._health.due:
            self._health.look(now)
        if now >= self._explainer.due:
            with suppress(OSError):
                self._explainer.work()
        if now >= self._hello_at:
            if self._run is None and self._hello_in == 8 * HELLO_EVERY[0]:
                log.warning('%s: no gateway answers for the task "%s" yet; waiting for one', self._name, self._task)
            self._hello(now)
        if now >= self._save_at:
            self._save_at = math.inf
            self.before_save(now)
            with suppress(OSError):
                self._learner.save()
                self._sync_at = math.inf
        if now >= self._sync_at:
            self._sync_at = math.inf
            with suppress(OSError):
                self._learner.sync()

    def stop(self, now: float) -> None:
        self._say(Bye(self._session))
        with suppress(OSError):
            self._learner.save()

    def _receive(self, _topic: str, payload: bytes, retained: bool, now: float) -> None:
        try:
            if retained:
                raise BadMessage("retained")
            self._handle(codec.to_agent(payload), now)
        except OSError:
            pass  # the journal reports a failing disk
        except BadMessage as bad:
            self.dropped[bad.reason] += 1
            log.warning("%s: dropped a message (%s so far): %s", self._name, self.dropped.total(), bad)

    def _handle(self, message: ToAgent, now: float) -> None:
        match message:
            case Open() if message.run == self._run:
                self._open(message, now)
            case Keep() if message.run == self._run:
                self._learner.asked(message.round, message.until)
            case Labels() if message.run == self._run:
                self._save_at = min(self._save_at, now + SAVE_EVERY)
                self._learner.learn(message.labels)
                self._say_progress()
            case Welcome() if message.session == self._session and message.nonce in self._hellos:
                self._welcomed(message, now)
            case Forget() if message.store == self._learner.standing.store:
                self._learner.forget(self._draw())
                self._run = None
                self.disconnected(now)
                self.connected(now)
            case Probe() if message.session == self._session:
                self._say(Here(self._session, message.rival))
            case Refused() if message.session == self._session:
                if message.for_good:
                    raise Displaced(message.reason)
                log.error("%s: the gateway refuses this agent: %s", self._name, message.reason)
            case Explain() if self._run is not None:
                self._explainer.ask(message, now)
            case ShowTraces():
                note = (
                    "" if self._traced else "it keeps its readings to itself; to show them, set `share_traces = true`"
                )
                self._say(Traces(message.nonce, traces(self._traced, message.rounds, self._held), note))
            case RollCall():
                self.connected(now)
            case Open() | Keep() | Labels() if self._hello_at == math.inf:  # from a run that has not welcomed us
                self.connected(now)

    def _on_availability(self, _topic: str, payload: bytes, retained: bool, now: float) -> None:
        if payload == b"offline" and not retained:  # a stale will has just told the gateway that we are gone
            self.connected(now)

    def _hello(self, now: float) -> None:
        own, self._nonce = self._learner.standing, self._nonce + 1
        self._hellos[self._nonce] = now
        self._hellos.pop(self._nonce - HELLOS, None)
        standing = own.last_round, (*own.runs,), own.unlearnt
        hello = Hello(self._session, self._nonce, own.store, self._will, *standing, RELEASE)
        self._send(self._topic, codec.encode(hello), qos=1)  # so that the broker says if its ACL forbids this
        self._hello_at, self._hello_in = now + self._hello_in, min(2 * self._hello_in, HELLO_EVERY[1])

    def _welcomed(self, welcome: Welcome, now: float) -> None:
        if len(set(welcome.spec.classes)) < 2 or len(welcome.spec.classes) > limits.CLASSES:
            raise BadMessage("malformed", "a task needs at least two classes")
        if welcome.run != self._run:
            try:
                self._learner.join(welcome)
            except ValueError as error:  # it goes on saying hello, seldom, so that a mended file is found
                log.error('%s: cannot join the task "%s": %s', self._name, self._task, error)
                self._hello_in = HELLO_EVERY[1]
                self._say(Bye(self._session, str(error)[: limits.REASON_LENGTH]))
                return
            log.info('%s: joined the task "%s"', self._name, self._task)
            self._waiting.clear()
            self._sampled.clear()
        with suppress(OSError):
            self._learner.keep(welcome.questions)
        self._run, self._deadline = welcome.run, welcome.spec.deadline
        # The welcome may itself be at the head of a backlog, but it is no older than the hello.
        self._offset, self._offset_at = min(now, self._hellos[welcome.nonce] + self._deadline) - welcome.time, now
        self._hellos, self._hello_at = {}, math.inf
        self._say_progress()
        self._health.start(now)

    def _open(self, opening: Open, now: float) -> None:
        self._offset = min(self._offset + CLOCK_DRIFT * (now - self._offset_at), now - opening.time)
        self._offset_at, self._wants_round = now, False
        due = opening.time + self._offset + self._deadline
        if now > due:  # a backlog: today's reading says nothing about that round
            if self._hello_at == math.inf:
                self.connected(now)  # or a clock has jumped, which a welcome sets right
            raise BadMessage("stale", f"round {opening.round} came {now - due:.1f} s after its deadline")
        if self._learner.opened(opening) and len(self._waiting) < limits.OPEN_ROUNDS:
            self._learner.before_round(due - now)
            self._reply(opening, due - min(TRAVEL, self._deadline / 5), now)
            self._health.after_round(now)

    def _reply(self, opening: Open, give_up: float, now: float) -> None:
        self._waiting.pop(opening.round, None)
        if self._has_stalled(give_up, now):
            return
        sample = self._source.sample(opening.key, now)
        if opening.max_age is not None and (sample.measured_ago or 0) > opening.max_age:
            sample = Sample({}, "its measurement is of an earlier part with this key", True, measured_ago=None)
        if sample.reading and self._only_when and not (holds := self._only_when.holds(sample.reading)):
            reason = "only_when lacks a sensor's value" if holds is None else "only_when does not hold"
            sample = sample._replace(reading={}, reason=reason)
        if sample.pending and now < give_up:
            self._waiting[opening.round] = opening, give_up
        elif sample.reading or (self._learner.hears_changes and not self._only_when):  # silence may have a meaning
            self._sampled.append(_Sampled(opening, sample, self._learner.rules.start(sample.reading), give_up))
            self._vote_when_ruled(now)
        else:
            self._say_reply(opening, sample, None, sample.reason[: limits.REASON_LENGTH])

    def _vote_when_ruled(self, now: float) -> None:
        """In the order of the readings, each as soon as its rules have returned or its time is up."""
        while self._sampled:
            first = self._sampled[0]
            if now < first.give_up and not all(call.done() for call in first.calls.values() if call):
                self._look_at = min(now + LOOK_EVERY, first.give_up)
                return
            del self._sampled[0]
            opening, sample, opinions = first.opening, first.sample, self._learner.rules.finish(first.calls)
            vote, memo = self._learner.vote(opening, sample.reading, self._in_task_time(sample.events), opinions)
            if not self._has_stalled(first.give_up, now):  # the reading was taken in time, and is kept in any case
                self._say_reply(opening, sample, vote)
            self._learner.remember(opening, sample.reading, memo, opinions)
            self._save_at = min(self._save_at, now + SAVE_EVERY)
            if opening.key is not None:
                self._sync_at = min(self._sync_at, now + SYNC_PART)

    def _in_task_time(self, events: Sequence[Event]) -> list[Event]:
        return [(name, value, time - self._offset) for name, value, time in events]

    def _has_stalled(self, give_up: float, now: float) -> bool:
        """Whether a round has waited here for a whole deadline longer than it should."""
        return now > give_up + self._deadline

    def _learn_some(self, now: float) -> None:
        self._save_at = min(self._save_at, now + SAVE_EVERY)
        with suppress(OSError):
            self._learner.learn_some()
        if not self.labels_pending:
            self._say_progress()

    def _say_reply(self, opening: Open, sample: Sample, vote: Vote | None, reason: str = "") -> None:
        unmeasured = sample.measured_ago is None
        self._say(Reply(*self._progress(), opening.round, vote, reason, self._learner.pending, unmeasured))

    def _say_progress(self) -> None:
        self._say(Progress(*self._progress(), self.labels_pending))

    def _progress(self) -> tuple[int, int, int, int]:
        return self._session, self._run or 0, self._learner.standing.applied, self._learner.standing.unlearnt

    def _say(self, message: Message) -> None:
        self._send(self._topic, codec.encode(message))
