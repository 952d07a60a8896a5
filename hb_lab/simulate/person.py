"""Somebody who answers most questions, some late, some unasked, some wrongly at first, and retries until a receipt.

They also start spans, undo answers by their ids, and load their latest answers again all at once.
"""

import itertools
import json
from collections import Counter
from functools import partial
from typing import Any

from aggregator.core.settings import TaskSettings
from protocol.topics import Topics

from .network import Network

RETRY_AFTER = 8.0  # seconds
TRIES = 6
SPAN = 120.0  # seconds
BULK = 12  # rounds in a file of results


class Person:
    """Answers the simulated gateway's questions, and remembers what it said."""

    def __init__(self, network: Network, topics: Topics, settings: TaskSettings) -> None:
        self._network, self._topics, self._settings = network, topics, settings
        self.awake = True
        self.starts_spans = True
        self._ids = itertools.count()
        self.answers: dict[int, tuple[int, str | None]] = {}  # the round and class of those that name both, by id
        self.spans: set[int] = set()  # ids
        self.per_round: Counter[int] = Counter()
        self._settled: set[int] = set()
        self._decided: list[int] = []
        for leaf, listener in (("question", self._asked), ("decision", self._watch), ("receipt", self._confirmed)):
            network.listeners[f"{topics.prefix}/{topics.task}/{leaf}"] = listener

    def latest_rounds(self) -> list[int]:
        return self._decided[-BULK:]

    def load(self, rounds: list[int]) -> None:
        """As a file of results, which may hold corrections."""
        self._network.tally["bulk loads"] += 1
        for round in rounds:
            self._answer(round, self._truth())

    def _asked(self, payload: bytes) -> None:
        self._maybe(0.85, json.loads(payload)["round"], self._settings.teaching.expire)

    def _watch(self, payload: bytes) -> None:
        random = self._network.random
        self._decided.append(json.loads(payload)["round"])
        self._maybe(0.05, self._decided[-1], self._settings.teaching.keep_timed)
        if random.random() < 0.03:
            self._network.later(random.uniform(0, 30), self._start_span)
        if random.random() < 0.01:
            self.load(list(self.per_round)[-BULK:])
        if self.awake and random.random() < 0.1:
            trigger = json.dumps({"key": f"part-{random.randrange(100)}"}).encode()
            self._network.later(random.uniform(0, 30), partial(self._network.publish, self._topics["trigger"], trigger))

    def _confirmed(self, payload: bytes) -> None:
        receipt = json.loads(payload)
        if receipt["status"] != "not-stored" and receipt["id"] not in self._settled:
            self._settled.add(receipt["id"])
            if receipt["ok"] and receipt["id"] in self.answers:
                self._maybe(0.15, receipt["round"], 100, None)
                if self._network.random.random() < 0.1:
                    self._network.later(self._network.random.uniform(0, 10), partial(self._undo, receipt["id"]))

    def _maybe(self, share: float, round: int, within: float, *also: None) -> None:
        random = self._network.random
        if random.random() < share:
            self._network.later(within ** random.random() - 1, partial(self._answer, round, self._truth(*also)))

    def _truth(self, *also: None) -> str | None:
        return self._network.random.choice((*self._settings.classes, *also))

    def _start_span(self) -> None:
        if self.starts_spans:
            self._network.tally["spans"] += 1
            self.spans.add(id := next(self._ids))
            self._send({"class": self._truth(), "for": f"{SPAN:.0f}s", "id": id}, TRIES)

    def _undo(self, id: int) -> None:
        self._network.tally["answers undone"] += 1
        self.per_round[self.answers[id][0]] += 1
        self._send({"withdraw": True, "of": id, "id": next(self._ids)}, TRIES)

    def _answer(self, round: int, truth: str | None) -> None:
        said: dict[str, Any] = {"class": truth} if truth else {"withdraw": True}
        self.answers[id := next(self._ids)] = round, truth
        self._send(said | {"round": round, "id": id}, TRIES)
        self.per_round[round] += 1

    def _send(self, answer: dict[str, Any], tries: int) -> None:
        if tries and self.awake and answer["id"] not in self._settled:
            self._network.publish(self._topics["answer"], json.dumps(answer).encode())
            self._network.later(RETRY_AFTER, partial(self._send, answer, tries - 1))
