"""A history played to a gateway and its agents, with a teacher who knows the truth."""

import json
import math
from collections import deque
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from pathlib import Path

import msgspec

from aggregator import run as gateway_run
from edge_agent import run as agent_run
from hb_lab.replay.plan import Teacher
from hb_lab.replay.play import Played
from hb_runtime.virtual_time import World
from protocol import codec, public
from protocol.messages import Reply
from protocol.public import Answer, Decision, Question, Receipt, Why
from protocol.votes import Vote

from .plan import HistoryPlan
from .recorded import Feeds, RecordedInputs

SPAN = 7200.0  # seconds of one class that are marked in one answer, which labels up to ten of its rounds

_DECISION = msgspec.json.Decoder(Decision)
_QUESTION = msgspec.json.Decoder(Question)
_RECEIPT = msgspec.json.Decoder(Receipt)


@dataclass
class _Round:
    """Holds what was published about one round."""

    time: float
    decision: Decision
    state: str | None
    votes: dict[str, Vote] = field(default_factory=dict)
    why: Why | None = None


class HistoryPlayer:
    """Plays a history once. `play` gives each round's time and result, whose decision is the published `state`.

    The teacher answers the questions, and with `mark_spans` also marks every stretch of the truth as it ends.
    The programs' state is left in `state_dir`.
    """

    def __init__(self, plan: HistoryPlan, state_dir: Path, teacher: Teacher, *, mark_spans: bool = False) -> None:
        self._plan, self._state_dir, self._teacher, self._mark_spans = plan, state_dir, teacher, mark_spans
        self._world = World(plan.history.start)
        self._topics = plan.gateway.topics(plan.task)
        self._rounds: deque[_Round] = deque()
        self._votes: dict[str, Vote] = {}
        self._state: str | None = None
        self._due: deque[tuple[int, int, float]] = deque()  # questions: the row of the answer, the round, its time
        self._span: tuple[str | None, float, float] = (None, 0.0, 0.0)  # the class not yet marked, from and to
        self.labelled: set[int] = set()  # rounds

    def play(self) -> Generator[tuple[float, Played]]:
        plan, feeds, row = self._plan, Feeds(), 0
        with closing(self._world):
            self._start(feeds)
            states = [(at, entity, state) for entity in feeds for at, state in plan.history.states[entity]]
            pending = deque(sorted(states, key=itemgetter(0)))
            for tick in range(plan.rounds):
                until = plan.history.start + (tick + 1) * plan.every
                while pending and pending[0][0] <= until:
                    at, entity, state = pending.popleft()
                    self._run_until(at)
                    for feed in feeds[entity]:
                        feed(state, self._world.now)
                self._run_until(until)
                for _ in range(len(self._rounds)):
                    yield self._rounds[0].time, self._play(row, self._rounds.popleft())
                    row += 1
            self._answer_questions(row + self._teacher.label_delay)
            self._mark_span()

    def _start(self, feeds: Feeds) -> None:
        plan, world = self._plan, self._world
        gateway = replace(plan.gateway, state_dir=self._state_dir)
        world.start(partial(gateway_run.assemble, gateway, show_after=math.inf))
        for config in plan.agents:
            entities = {
                id(sensor): plan.entities[agent.name, name]
                for agent in config.agents.values()
                for name, sensor in agent.sensors.items()
                if (agent.name, name) in plan.entities
            }
            inputs = partial(RecordedInputs, plan.history, entities, feeds)
            world.start(partial(agent_run.assemble, replace(config, state_dir=self._state_dir), inputs_for=inputs))
        for name in plan.devices:
            world.listen(self._topics.from_agent(name), partial(self._on_reply, name))
        world.listen(self._topics["decision"], self._on_decision)
        world.listen(self._topics["state"], self._on_state)
        world.listen(self._topics["question"], self._on_question)
        world.listen(self._topics["receipt"], self._on_receipt)

    def _run_until(self, wall: float) -> None:
        if (seconds := wall - self._world.wall()) > 0:
            self._world.run(seconds)

    def _play(self, row: int, round: _Round) -> Played:
        truth = self._plan.truth.at(round.time)
        if round.why:
            self._due.append((row + self._teacher.label_delay, round.decision.round, round.time))
        if self._mark_spans:
            self._extend_span(truth, round.time)
        self._answer_questions(row + 1)
        return Played(row, truth, round.state, round.decision.confidence, round.why, None, round.votes)

    def _answer_questions(self, next_row: int) -> None:
        settings = self._plan.settings
        while self._due and self._due[0][0] <= next_row:
            row, round, time = self._due.popleft()
            truth = self._plan.truth.at(self._world.wall() if settings.teaching.answers == "now" else time)
            said = self._teacher.says(truth, settings, row)
            self._send(public.encode(Answer(said, round, skip=said is None)))

    def _extend_span(self, truth: str | None, time: float) -> None:
        name, start, _ = self._span
        if truth != name or time - start >= min(SPAN, self._plan.settings.teaching.keep_timed / 2):
            self._mark_span()
            start = time
        self._span = truth, start, time

    def _mark_span(self) -> None:
        name, start, end = self._span
        if name is not None:
            margin = self._plan.every / 1000
            self._send(json.dumps({"class": name, "from": start - margin, "to": end + margin}).encode())

    def _send(self, answer: bytes) -> None:
        self._world.publish(self._topics["answer"], answer)
        self._world.settle()

    def _on_reply(self, agent: str, payload: bytes) -> None:
        if isinstance(message := codec.from_agent(payload), Reply) and message.vote:
            self._votes[agent] = message.vote

    def _on_decision(self, payload: bytes) -> None:
        votes, self._votes = self._votes, {}
        self._rounds.append(_Round(self._world.wall(), _DECISION.decode(payload), self._state, votes))

    def _on_state(self, payload: bytes) -> None:
        self._state = state if (state := payload.decode()) in self._plan.settings.classes else None
        if self._rounds:
            self._rounds[-1].state = self._state

    def _on_question(self, payload: bytes) -> None:
        self._rounds[-1].why = _QUESTION.decode(payload).why

    def _on_receipt(self, payload: bytes) -> None:
        if (receipt := _RECEIPT.decode(payload)).status in ("learnt", "corrected", "repeated"):
            self.labelled.update(receipt.rounds or [receipt.round or 0])
