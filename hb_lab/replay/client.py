"""A client of one task's public topics, which also overhears the agents' votes."""

import json
from collections.abc import Iterable
from functools import partial

import msgspec

from hb_lab.live import LiveSite
from hb_lab.teacher import Asked
from hb_runtime.errors import Failure
from hb_runtime.virtual_time import World
from protocol import codec, public
from protocol.messages import Progress, Reply
from protocol.public import Answer, Decision, Receipt
from protocol.topics import Topics
from protocol.votes import Vote

_DECISION = msgspec.json.Decoder(Decision)


class Client:
    """Keeps the latest of what a task has said, and gives it answers."""

    def __init__(self, site: World | LiveSite, topics: Topics, agents: Iterable[str]) -> None:
        self._site, self._topics = site, topics
        self.decision: Decision | None = None
        self.state: str | None = None
        self.votes: dict[str, Vote] = {}
        self.questions: list[Asked] = []
        self.joined: set[str] = set()
        self._receipts: list[bytes] = []
        site.listen(topics["decision"], self._on_decision)
        site.listen(topics["state"], self._on_state)
        site.listen(topics["question"], self._on_question)
        site.listen(topics["receipt"], self._receipts.append)
        for name in agents:
            site.listen(topics.from_agent(name), partial(self._overhear, name))

    def forget_round(self) -> None:
        self.votes, self.questions = {}, []

    def answer(self, answer: Answer) -> bool:
        """Says whether it was taken. Raises Failure."""
        self._receipts.clear()
        self._site.publish(self._topics["answer"], public.encode(answer))
        self._site.wait(lambda: self._receipts)
        receipt = msgspec.json.decode(self._receipts[0], type=Receipt)
        if receipt.status == "not-stored":
            raise Failure(f"the gateway could not store an answer: {receipt.error}")
        return receipt.ok

    def _on_decision(self, payload: bytes) -> None:
        self.decision = _DECISION.decode(payload)

    def _on_state(self, payload: bytes) -> None:
        self.state = payload.decode()

    def _on_question(self, payload: bytes) -> None:
        self.questions.append(Asked.read(json.loads(payload), self._site.wall()))

    def _overhear(self, agent: str, payload: bytes) -> None:
        message = codec.from_agent(payload)
        if isinstance(message, Reply) and message.vote:
            self.votes[agent] = message.vote
        elif isinstance(message, Progress):
            self.joined.add(agent)
