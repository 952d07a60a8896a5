"""One task. This only routes messages and time to the parts."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec import convert

from aggregator.fusion.ensemble import Ensemble
from hb_maths.model import chance
from hb_runtime.readings.availability import availability_topics
from protocol import codec, public
from protocol.errors import BadMessage, OtherVersion
from protocol.messages import Bye, Changed, Claim, Hello, Here, Progress, Reply, Reserved, RollCall, Sensors, Welcome
from protocol.public import Answer
from protocol.topics import Topics

from .alarm.machine import MachineAlarm
from .context import Context
from .engine import DecisionEngine
from .episodes import TaskEpisodes
from .labels.delivery import LabelDelivery
from .labels.external_sources import DeviceLabeller, key_in
from .labels.intake import AnswerIntake
from .records import Round
from .report import MissLimit, Report
from .rounds.collector import OpenRound, VoteCollector
from .rounds.controls import AskingControls
from .rounds.decisions import Decisions
from .rounds.questions import Questions
from .rounds.stored_ensemble import StoredEnsemble
from .session.election import GatewayElection
from .session.health import TaskHealth
from .session.membership import Membership
from .session.notices import Notices

SAVE_EVERY = 300.0  # seconds of timed rounds and their statistics that a crash may lose
TIDY_EVERY = 60.0  # seconds between looks for expired questions, old rounds and rivals
RETRY_EVERY = 5.0  # seconds between attempts to save, while the disk fails
HELD = 1000  # triggers and answers that may wait while the gateway takes up the task, or stores a long span
STAGGER = 2.0  # seconds over which the first rounds of many tasks are spread

Taker = Callable[[str, bytes, bool], None]


class TaskCore:
    """Runs one task, by handing each message and each moment to the right part. `now` is monotonic time."""

    def __init__(self, context: Context, build: Callable[[], Ensemble], now: float) -> None:
        self._context, settings, topics = context, context.settings, context.topics
        latest = context.store.latest_round()
        context.now = max(context.store.get("running_time") or 0.0, latest.at if latest else 0.0)
        self._origin = now - context.now
        context.labels = context.store.last_label()
        self._stored = StoredEnsemble(context, build)
        self._engine = DecisionEngine(settings, lambda: self._stored.ensemble, context.now)
        self._election, self._membership = GatewayElection(context), Membership(context, self._stored.forget)
        self._rounds, self._questions = VoteCollector(context, self._membership), Questions(context, self._engine)
        self.notices = Notices(context)
        self._alarm = MachineAlarm(context, self._membership.members, self.notices) if settings.has_alarm else None
        self._decisions = Decisions(context, self._membership, self._stored, self._questions, self._alarm)
        self._episodes = TaskEpisodes(context, self._questions, self.notices) if settings.has_episodes else None
        self._controls = AskingControls(context, self._engine)
        self._delivery = LabelDelivery(context, self._membership)
        self._answers = AnswerIntake(
            context, self._rounds, self._questions, self._stored, self._delivery, self._membership, self._alarm
        )
        self.health = TaskHealth(context, self._membership, self.notices)
        self._held: list[Callable[[], object]] = []
        self._timer, self._save_at = math.inf, context.now + SAVE_EVERY * (1 - chance(context.name) / 2)
        self._tidy_at = context.now + TIDY_EVERY
        takers: list[tuple[str, Taker]] = [
            (topics.from_agent("+"), self._from_agent),
            (topics["gateway"], self._from_gateway),
            (Topics(topics.prefix, "+").availability("+"), self._on_availability),
            (topics["trigger"], self._on_trigger),
            (topics["answer"], self._on_answer),
            (topics["set"], self._on_set),
        ]
        if settings.trigger_from:
            takers.append((settings.trigger_from.mqtt, self._on_station))
        self._labeller = None
        if teacher := settings.teaching.answers_from:
            self._labeller = DeviceLabeller(context, teacher, self.health)
            if teacher.mqtt:
                takers.append((teacher.mqtt, self._on_labeller))
                takers += [(topic, self._labeller.on_availability) for topic in availability_topics(teacher.mqtt)]
        self.routes = {
            route: partial(self._receive, [taker for each, taker in takers if each == route]) for route, _ in takers
        }

    def connected(self, now: float) -> None:
        self._set_time(now)
        self._election.on("connected")
        if self._labeller:
            self._labeller.listen(True)

    def disconnected(self, now: float) -> None:
        self._set_time(now)
        self._election.on("disconnected")
        self._held.clear()
        if self._labeller:
            self._labeller.listen(False)
        self._membership.link_lost()
        self._timer = math.inf
        self._decide_closed(math.inf)

    def next_wake(self) -> float:
        # The margin keeps rounding from waking the task a hair before it is due.
        parts = self._election.due, self._rounds.due, self.health.due, self._answers.due
        return min(self._origin + min(*parts, self._next_round, self._save_at, self._tidy_at) + 1e-6, self._stored.due)

    def wake(self, now: float) -> None:
        time = self._set_time(now)
        if time >= self._election.due:
            self._take_up()
        self._rounds.allow_for_stall()
        self._decide_closed(time)
        if time >= self._next_round and (every := self._context.settings.every):
            self._timer += every * (1 + (time - self._timer) // every)  # rounds missed in a stall are not made up
            self._attempt("the timer", self._open, None)
            self._decide_closed()
        if time >= self._answers.due:
            self._answers.go_on()
            self._release_held()
        if time >= self._tidy_at:
            self._tidy_at = time + TIDY_EVERY
            self._questions.expire()
            self._decisions.tidy()
            if self._election.serving:
                self._election.claim()  # in case a rival has not heard the first
        if time >= self._save_at:
            self._save()
        if time >= self.health.due:
            self.health.publish(serving=self._election.serving)
        if now >= self._stored.due:
            self._stored.learn_some()

    def stop(self, now: float) -> None:
        self._set_time(now)
        if self._election.owned:
            self._decide_closed(math.inf)
            while self._answers.due < math.inf:
                self._answers.go_on()
            self._rounds.numbers.release()
            self._save()
        self._election.on("disconnected")  # or the next gateway would seem to serve before it has connected

    def hear_teacher(self, payload: bytes, retained: bool, now: float) -> None:
        """Take a message for `answers_from` that did not come through the broker."""
        self._receive([self._on_labeller], "answers_from", payload, retained, now)

    def note_fault(self, kind: str, cause: str | None, now: float) -> None:
        """Take the reason why an outlet fails, or None once it works."""
        self._set_time(now)
        self.health.note_fault(kind, cause)

    def report(self) -> Report:
        context, ensemble = self._context, self._stored.ensemble
        limits = zip(context.settings.max_miss_rate, ensemble.threshold.report().values(), strict=True)
        return Report(
            serving=self._election.serving,
            rounds=self._decisions.count,
            state=self._decisions.debouncer.state,
            budget_left=int(self._engine.asker.bucket.tokens) if self._engine.budget.is_bucket else None,
            budget=str(self._engine.budget),
            configured_budget=str(context.settings.budget),
            paused=self._engine.paused,
            agents=self._membership.report(),
            span=self._answers.spans.report(),
            clusters=ensemble.clusters.groups,
            left_out=ensemble.clusters.left_out,
            max_miss_rate={name: convert(limit, MissLimit) for name, limit in limits},
            dropped=dict(context.dropped),
            latency=self._decisions.latency(),
            fault=context.store.fault or None,
            faults=self.health.faults,
            trust=self._episodes.record.trust if self._episodes else None,
            cycle=self._episodes.log.cycle if self._episodes else None,
            alarm=self._alarm.report() if self._alarm else None,
        )

    @property
    def _next_round(self) -> float:
        return min(self._timer, self._context.changes.due) if self._timer < math.inf else math.inf

    def _set_time(self, now: float) -> float:
        self._context.now = now - self._origin
        return self._context.now

    def _receive(self, takers: list[Taker], topic: str, payload: bytes, retained: bool, now: float) -> None:
        self._set_time(now)
        for taker in takers:
            self._attempt(topic, taker, topic, payload, retained)
            self._decide_closed()

    def _attempt(self, topic: str, action: Callable[..., object], *arguments: object) -> None:
        try:
            action(*arguments)
        except BadMessage as bad:
            self._context.drop(topic, bad)

    def _from_agent(self, topic: str, payload: bytes, retained: bool) -> None:
        _refuse_if(retained)
        name = topic.rpartition("/")[2]
        try:
            message = codec.from_agent(payload)
        except OtherVersion:
            self._context.tell(name, RollCall())  # which it refuses in turn, so that its log says so too
            raise
        if not self._election.owned:
            return
        match message:
            case Progress() | Reply():
                self._membership.heard(name, message)
                self._delivery.acknowledge(name, message)
                if isinstance(message, Reply):
                    self._rounds.reply(name, message)
            case Changed() if (member := self._membership.members.get(name)) and member.session == message.session:
                self._context.changes.note(name, message, self._context.now)
                if self._next_round <= self._context.now:
                    self._open(None)
            case Hello():
                self._greet(name, message)
            case Here():
                self._membership.still_here(name, message)
            case Bye():
                self._rounds.stop_waiting_for(self._membership.said_goodbye(name, message))
                self.health.may_change()
            case Sensors():
                self.health.receive(name, message)

    def _greet(self, name: str, hello: Hello) -> None:
        context = self._context
        if self._membership.may_join(name, hello):
            self._membership.join(name, hello)
            self.health.may_change()
            applied = self._delivery.start(name, hello)
            self._rounds.numbers.skip_to(hello.last_round + 1)
            questions = tuple((number, each.open_until or 0.0) for number, each in self._questions.open.items())
            task = context.run, context.now, context.settings.spec
            replaced_after = self._membership.members[name].wiped_after
            context.tell(name, Welcome(hello.session, hello.nonce, *task, applied, questions, replaced_after))

    def _from_gateway(self, _topic: str, payload: bytes, retained: bool) -> None:
        if retained:
            with suppress(OtherVersion):  # left by the release that ran here before
                if isinstance(reserved := codec.between_gateways(payload), Reserved):
                    self._rounds.numbers.witness(reserved)
        elif isinstance(message := codec.between_gateways(payload), Claim):
            self._election.contest(message)

    def _on_availability(self, topic: str, payload: bytes, retained: bool) -> None:
        if payload == b"offline" and not retained and (left := self._membership.process_ended(topic)):
            self._rounds.stop_waiting_for(left)
            self.health.may_change()

    def _on_trigger(self, _topic: str, payload: bytes, retained: bool) -> None:
        _refuse_if(retained)
        self._when_serving(partial(self._open, public.parse_trigger(payload)))

    def _on_station(self, _topic: str, payload: bytes, retained: bool) -> None:
        if not retained and (station := self._context.settings.trigger_from):
            self._when_serving(partial(self._open, key_in(payload, station.key)))

    def _on_answer(self, _topic: str, payload: bytes, retained: bool) -> None:
        _refuse_if(retained)
        self._when_serving(lambda: self._take(self._answers.parse(payload)))

    def _on_set(self, _topic: str, payload: bytes, retained: bool) -> None:
        _refuse_if(retained)
        self._when_serving(partial(self._controls.set, payload))

    def _on_labeller(self, _topic: str, payload: bytes, retained: bool) -> None:
        if self._labeller and (answer := self._labeller.receive(payload, retained)):
            self._when_serving(partial(self._take, answer))

    def _when_serving(self, action: Callable[[], object]) -> None:
        if self._election.serving:
            action()
        else:
            self._hold(action)

    def _hold(self, action: Callable[[], object]) -> None:
        if len(self._held) >= HELD:
            raise BadMessage("busy", f"{HELD} messages are waiting already")
        self._held.append(action)

    def _take_up(self) -> None:
        context = self._context
        self._election.on("waited")
        if not self._election.serving:
            return
        if self._alarm:  # before the state, with which a PLC would first get a quiet alarm
            self._alarm.announce()
        for part in (self._rounds.numbers, self._questions, self._controls, self._decisions.debouncer, self.health):
            part.announce()  # the broker may have lost what it retained
        if self._episodes:
            self._episodes.announce()
        if (every := context.settings.every) and not context.settings.lockstep:
            self._timer = context.now + min(every, STAGGER) * chance(context.name)
        self._release_held()

    def _release_held(self) -> None:
        held, self._held = self._held, []
        for action in held:
            self._attempt("a public topic", self._when_serving, action)
            self._decide_closed()

    def _open(self, key: str | None) -> OpenRound:
        self._engine.set_time(self._context.now, self._context.wall())
        round = self._rounds.start(key, self._engine.open_round())
        self._stored.before_round()
        return round

    def _take(self, answer: Answer | None, decided: Round | None = None) -> None:
        if answer is None:
            return
        if self._answers.due < math.inf:
            self._hold(partial(self._take, answer, decided))
            return
        fault = self._alarm and self._alarm.fault_class
        if wait := self._answers.take(answer, decided):
            (wait.round or self._open(None)).answers.append(answer)
        if self._episodes:
            self._episodes.record.update()
        if self._alarm and self._alarm.fault_class != fault:
            self._decisions.debouncer.update(self._alarm.fault_class or self._context.settings.normal, 1, binding=True)

    def _decide_closed(self, until: float = -math.inf) -> None:
        """Decide the rounds that have all their votes, and those whose deadline is no later than `until`."""
        while closed := self._rounds.pop_closed(until):
            round = self._decisions.decide(closed)
            self.health.after_round(all_replied=not closed.awaited)
            if self._context.store.fault:
                self._save_at = min(self._save_at, self._context.now + RETRY_EVERY)
            for answer in closed.answers:
                self._attempt("an answer", self._take, answer, round)
            if self._episodes:
                self._episodes.after_round(self._decisions.debouncer.state, closed.votes)
            self._attempt("a span", self._answers.continue_span, round)
            if self._labeller:
                self._attempt("answers_from", self._take, self._labeller.answer_for(round), round)

    def _save(self) -> None:
        store = self._context.store
        self._save_at = self._context.now + SAVE_EVERY
        with suppress(OSError), store.durably():
            for part in (self._rounds.numbers, self._stored, self._membership, self._questions):
                part.save()
            self._decisions.debouncer.save()
            if self._alarm:
                self._alarm.save()  # in case the disk was failing at its latest step
            store.put("running_time", self._context.now)


def _refuse_if(retained: bool) -> None:
    if retained:
        raise BadMessage("retained", "it is retained, so it may be old; publish it without the retain flag")
