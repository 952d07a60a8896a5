"""One task. This only routes messages and time to the parts."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from aggregator.fusion.ensemble import Ensemble
from hb_maths.model import chance
from protocol import codec, public
from protocol.errors import BadMessage
from protocol.messages import Bye, Claim, Hello, Here, Progress, Reply, Welcome
from protocol.public import Answer
from protocol.spec import CAPABILITIES
from protocol.topics import Topics

from .answers import Answers
from .borrowed import Reference, key_in
from .context import Context
from .decisions import Decisions
from .judge import Judge
from .labels import LabelLog
from .numbers import Numbers
from .questions import Questions
from .roster import Roster
from .rounds import OpenRound, Rounds
from .steady import Steady
from .tenure import Tenure

SAVE_EVERY = 60.0  # seconds of unlabelled statistics that a crash may lose
RETRY_EVERY = 5.0  # seconds between attempts to save, while the disk fails
STAGGER = 2.0  # seconds over which the first rounds of many tasks are spread

Taker = Callable[[str, bytes, bool], None]


class Task:
    """Every `now` is the process's monotonic time."""

    def __init__(self, context: Context, build: Callable[[], Ensemble], now: float) -> None:
        self._context, settings, topics = context, context.settings, context.topics
        latest = context.store.latest_round()
        context.now = max(context.store.get("running_time") or 0.0, latest.at if latest else 0.0)
        self._origin = now - context.now
        self._numbers, self._judge = Numbers(context), Judge(context, build)
        self._roster = Roster(context, self._judge.forget)
        self._questions, self._steady = Questions(context), Steady(context)
        self._labels = LabelLog(context, self._roster, self._judge, self._questions)
        self._decisions = Decisions(context, self._roster, self._judge, self._questions, self._steady)
        self._rounds = Rounds(context, self._roster, self._numbers, self._decide)
        self._answers = Answers(
            context, self._numbers, self._rounds, self._questions, self._labels, partial(self._open, None)
        )
        self._tenure = Tenure(context, lambda: self._labels.count)
        self._timer, self._save_at = math.inf, context.now + SAVE_EVERY * (1 - chance(context.name) / 2)
        takers: list[tuple[str, Taker]] = [
            (topics.from_agent("+"), self._from_agent),
            (topics["gateway"], self._from_gateway),
            (Topics(topics.prefix, "+").availability("+"), self._on_availability),
            (topics["trigger"], self._on_trigger),
            (topics["answer"], self._on_answer),
        ]
        if settings.trigger_from:
            takers.append((settings.trigger_from.mqtt, self._on_station))
        self._reference = None
        if settings.teaching.answers_from:
            self._reference = Reference(context, settings.teaching.answers_from, self._answers)
            takers.append((settings.teaching.answers_from.mqtt, self._on_reference))
        self.routes = {
            route: partial(self._receive, [taker for each, taker in takers if each == route]) for route, _ in takers
        }

    def connected(self, now: float) -> None:
        self._set_time(now)
        self._tenure.connected()

    def disconnected(self, now: float) -> None:
        self._set_time(now)
        self._tenure.disconnected()
        self._roster.lost_all()
        self._timer = math.inf
        self._rounds.close_due(math.inf)

    def next_wake(self) -> float:
        # The margin keeps rounding from waking the task a hair before it is due.
        return self._origin + min(self._tenure.due, self._rounds.due, self._timer, self._save_at) + 1e-6

    def wake(self, now: float) -> None:
        time = self._set_time(now)
        if time >= self._tenure.due:
            self._take_up()
        self._rounds.close_due(time)
        if time >= self._timer and (every := self._context.settings.every):
            self._timer += every * (1 + (time - self._timer) // every)  # rounds missed in a stall are not made up
            self._attempt("the timer", self._open, None, [])
        if time >= self._save_at:
            self._save()
            if self._tenure.serving:
                self._tenure.claim()  # in case a rival has not heard the first

    def stop(self, now: float) -> None:
        self._set_time(now)
        if self._tenure.owned:
            self._rounds.close_due(math.inf)
            self._numbers.release()
            self._save()

    def report(self) -> dict[str, Any]:
        """How things stand, as plain data."""
        context, ensemble = self._context, self._judge.ensemble
        return {
            "serving": self._tenure.serving,
            "rounds": self._decisions.count,
            "state": self._steady.state,
            "budget_left": int(self._questions.asker.bucket.tokens) if context.settings.budget.is_bucket else None,
            "agents": self._roster.report(),
            "clusters": ensemble.clusters.groups,
            "left_out": ensemble.clusters.left_out,
            "max_miss_rate": ensemble.threshold.report(),
            "dropped": dict(context.dropped),
            "latency": self._decisions.latency(),
            "fault": context.store.fault or None,
        }

    def _set_time(self, now: float) -> float:
        self._context.now = now - self._origin
        return self._context.now

    def _receive(self, takers: list[Taker], topic: str, payload: bytes, retained: bool, now: float) -> None:
        self._set_time(now)
        for taker in takers:
            self._attempt(topic, taker, topic, payload, retained)

    def _attempt(self, topic: str, action: Callable[..., None], *arguments: object) -> None:
        try:
            action(*arguments)
        except BadMessage as bad:
            self._context.drop(topic, bad)

    def _from_agent(self, topic: str, payload: bytes, retained: bool) -> None:
        _refuse_if(retained)
        name, message = topic.rpartition("/")[2], codec.from_agent(payload)
        if not self._tenure.owned:
            return
        match message:
            case Progress() | Reply():
                self._roster.heard(name, message, self._labels.count)
                if isinstance(message, Reply):
                    self._rounds.reply(name, message)
            case Hello():
                self._greet(name, message)
            case Here():
                self._roster.still_here(name, message)
            case Bye():
                self._rounds.stop_waiting_for(self._roster.left(name=name, bye=message))

    def _greet(self, name: str, hello: Hello) -> None:
        context = self._context
        if self._roster.may_join(name, hello):
            member = self._roster.join(name, hello)
            self._numbers.skip_to(hello.last_round + 1)
            questions = tuple((number, each.open_until or 0.0) for number, each in self._questions.open.items())
            task = context.run, context.now, context.settings.spec
            context.tell(name, Welcome(hello.session, hello.nonce, *task, member.applied, questions, (*CAPABILITIES,)))

    def _from_gateway(self, _topic: str, payload: bytes, retained: bool) -> None:
        message = codec.between_gateways(payload)
        if not isinstance(message, Claim):
            if retained:
                self._numbers.witness(message)
        elif not retained:
            self._tenure.contest(message)

    def _on_availability(self, topic: str, payload: bytes, retained: bool) -> None:
        if payload == b"offline" and not retained:
            self._rounds.stop_waiting_for(self._roster.left(will=topic))

    def _on_trigger(self, _topic: str, payload: bytes, retained: bool) -> None:
        _refuse_if(retained)
        self._tenure.when_serving(partial(self._open, public.parse_trigger(payload), []))

    def _on_station(self, _topic: str, payload: bytes, retained: bool) -> None:
        if not retained and (station := self._context.settings.trigger_from):
            self._tenure.when_serving(partial(self._open, key_in(payload, station.key), []))

    def _on_answer(self, _topic: str, payload: bytes, retained: bool) -> None:
        _refuse_if(retained)
        self._tenure.when_serving(partial(self._answers.receive, payload))

    def _on_reference(self, _topic: str, payload: bytes, retained: bool) -> None:
        if self._reference:
            self._tenure.when_serving(partial(self._reference.receive, payload, retained))

    def _take_up(self) -> None:
        context, held = self._context, self._tenure.advance()
        if self._tenure.serving:
            for part in (self._numbers, self._questions, self._steady):  # the broker may have lost what it retained
                part.announce()
            if every := context.settings.every:
                self._timer = context.now + min(every, STAGGER) * chance(context.name)
        for action in held:
            self._attempt("a public topic", action)

    def _open(self, key: str | None, answers: list[Answer]) -> None:
        self._rounds.start(key, self._questions.advance(), self._labels.count, answers)

    def _decide(self, closed: OpenRound) -> None:
        round = self._decisions.decide(closed)
        if self._context.store.fault:
            self._save_at = min(self._save_at, self._context.now + RETRY_EVERY)
        self._attempt("a span", self._answers.decided, closed, round)
        if self._reference:
            self._reference.decided(round)

    def _save(self) -> None:
        store = self._context.store
        self._save_at = self._context.now + SAVE_EVERY
        self._questions.expire()
        with suppress(OSError), store.durably():
            self._decisions.tidy()
            for part in (self._numbers, self._judge.checkpointed, self._roster, self._questions, self._steady):
                part.save()
            store.put("running_time", self._context.now)


def _refuse_if(retained: bool) -> None:
    if retained:
        raise BadMessage("retained", "it is retained, so it may be old; publish it without the retain flag")
