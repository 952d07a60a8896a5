"""Somebody who answers most questions, some late, some unasked, some wrongly at first, and retries until a receipt."""

import json
from collections import Counter
from functools import partial
from typing import Any

from aggregator.core.settings import TaskSettings
from protocol.topics import Topics

from .network import Network

RETRY_AFTER = 8.0  # seconds
TRIES = 6


class Person:
    """Answers the simulated gateway's questions, and remembers what it said."""

    def __init__(self, network: Network, topics: Topics, settings: TaskSettings) -> None:
        self._network, self._topics, self._settings = network, topics, settings
        self.awake = True
        self.answers: list[tuple[int, str | None]] = []  # of round and class, by id
        self.per_round: Counter[int] = Counter()
        self._settled: set[int] = set()
        for leaf, listener in (("question", self._asked), ("decision", self._watch), ("receipt", self._confirmed)):
            network.listeners[f"{topics.prefix}/{topics.task}/{leaf}"] = listener

    def _asked(self, payload: bytes) -> None:
        self._maybe(0.85, json.loads(payload)["round"], self._settings.teaching.expire)

    def _watch(self, payload: bytes) -> None:
        random = self._network.random
        self._maybe(0.05, json.loads(payload)["round"], self._settings.teaching.keep_timed)
        if self.awake and random.random() < 0.1:
            trigger = json.dumps({"key": f"part-{random.randrange(100)}"}).encode()
            self._network.later(random.uniform(0, 30), partial(self._network.publish, self._topics["trigger"], trigger))

    def _confirmed(self, payload: bytes) -> None:
        receipt = json.loads(payload)
        if receipt["status"] != "not-stored" and receipt["id"] not in self._settled:
            self._settled.add(receipt["id"])
            if receipt["ok"]:
                self._maybe(0.15, receipt["round"], 100, None)

    def _maybe(self, chance: float, round: int, within: float, *also: None) -> None:
        random = self._network.random
        if random.random() < chance:
            truth = random.choice((*self._settings.classes, *also))
            self._network.later(within ** random.random() - 1, partial(self._answer, round, truth))

    def _answer(self, round: int, truth: str | None) -> None:
        said: dict[str, Any] = {"class": truth} if truth else {"withdraw": True}
        self._send(said | {"round": round, "id": len(self.answers)}, TRIES)
        self.answers.append((round, truth))
        self.per_round[round] += 1

    def _send(self, answer: dict[str, Any], tries: int) -> None:
        if tries and self.awake and answer["id"] not in self._settled:
            self._network.publish(self._topics["answer"], json.dumps(answer).encode())
            self._network.later(RETRY_AFTER, partial(self._send, answer, tries - 1))
