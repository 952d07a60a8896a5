"""Where the rows are played. A stage is a client of the public topics, which also overhears the votes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import msgspec

from hb_runtime.errors import Failure
from protocol import codec, public
from protocol.messages import Progress, Reply
from protocol.public import Answer, Decision, Question, Receipt, Why
from protocol.topics import Topics
from protocol.votes import Reading, Vote

from .plan import ReplayPlan

_DECISION = msgspec.json.Decoder(Decision)
_QUESTION = msgspec.json.Decoder(Question)
_RECEIPT = msgspec.json.Decoder(Receipt)


class Stage(ABC):
    """Plays rows as rounds, and gives answers, through the public topics."""

    def __init__(self, plan: ReplayPlan, topics: Topics) -> None:
        self._plan, self._topics = plan, topics
        self._heard: dict[str, bytes] = {}
        self._votes: dict[str, Vote] = {}
        self._joined: set[str] = set()
        self._listeners: dict[str, Callable[[bytes], None]] = {
            **{topic: partial(self._heard.__setitem__, topic) for topic in self._public()},
            **{topics.from_agent(name): partial(self._overhear, name) for name in plan.devices},
        }

    def play(self, key: str, values: Reading) -> tuple[Decision, Why | None, dict[str, Vote]]:
        self._votes = {}
        self._show(key, values)
        self._send(self._topics["trigger"], public.encode({"key": key}))
        decision = _DECISION.decode(self._next(self._topics["decision"]))
        why = _QUESTION.decode(self._next(self._topics["question"])).why if decision.asked else None
        self._wait(lambda: self._votes.keys() >= decision.votes.keys())
        if len(decision.votes) + len(decision.abstained) < len(self._plan.devices):
            raise Failure(f"an agent dropped out in {key}, so the result would be wrong; is the broker overloaded?")
        return decision, why, dict(sorted(self._votes.items()))

    def answer(self, answer: Answer) -> None:
        self._send(self._topics["answer"], public.encode(answer))
        if not (receipt := _RECEIPT.decode(self._next(self._topics["receipt"]))).ok:
            raise Failure(f"the gateway refused an answer: {receipt.error}")

    @abstractmethod
    def _show(self, key: str, values: Reading) -> None:
        """Put a row before the agents."""

    @abstractmethod
    def _send(self, topic: str, payload: bytes) -> None: ...

    @abstractmethod
    def _wait(self, done: Callable[[], bool]) -> None:
        """Hand messages to the listeners until `done`."""

    def _is_ready(self) -> bool:
        return self._topics["state"] in self._heard and len(self._joined) == len(self._plan.devices)

    def _public(self) -> list[str]:
        return [self._topics[leaf] for leaf in ("decision", "question", "receipt", "state")]

    def _next(self, topic: str) -> bytes:
        self._wait(lambda: topic in self._heard)
        return self._heard.pop(topic)

    def _overhear(self, agent: str, payload: bytes) -> None:
        message = codec.from_agent(payload)
        if isinstance(message, Reply):
            if message.vote:
                self._votes[agent] = message.vote
        elif isinstance(message, Progress):
            self._joined.add(agent)
