"""Giving answers as any other client would: publish, and wait for the receipt."""

import itertools
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import msgspec
from msgspec.structs import replace

from aggregator.config import Config
from hb_runtime.errors import Failure
from hb_runtime.mqtt.link import Link, Received
from protocol import public
from protocol.public import Answer, Receipt

CONNECT_WAIT = 3.0  # seconds
RESEND = 2.0  # seconds without a receipt, after which an answer is sent again under the same id
PATIENCE = 10.0  # seconds without any receipt, beyond the task's deadline
IN_FLIGHT = 4  # answers; more would hold up the gateway's rounds


@contextmanager
def answering(config: Config, task: str, by: str | None = None) -> Iterator["Answering"]:
    """`by` is who answers. Raises Failure, as do the methods."""
    with closing(Link(config.broker, quiet=True)) as link:
        link.filters = [config.topics(task)["receipt"]]
        link.wait_until_up(CONNECT_WAIT)
        yield Answering(config, task, link, by)


class Answering:
    """Sends answers to a running gateway, and waits for their receipts."""

    def __init__(self, config: Config, task: str, link: Link, by: str | None = None) -> None:
        self._topics, self._link, self._by = config.topics(task), link, by
        self._patience = PATIENCE + config.tasks[task].deadline
        sender = os.urandom(6).hex()
        self._ids = (f"{sender}-{number}" for number in itertools.count())

    def give(self, answer: Answer) -> Receipt:
        [receipt] = self.give_all([answer])
        return receipt

    def give_all(self, answers: Iterable[Answer]) -> Iterator[Receipt]:
        todo, waiting = iter(answers), dict[object, Answer]()
        sent_at = heard_at = time.monotonic()
        while True:
            for answer in itertools.islice(todo, IN_FLIGHT - len(waiting)):
                marked = replace(answer, id=next(self._ids)) if answer.id is None else answer
                waiting[marked.id] = marked
                self._send(marked)
            if not waiting:
                return
            for receipt in self._receipts():
                if waiting.pop(receipt.id, None):
                    sent_at = heard_at = time.monotonic()
                    yield receipt
            if self._link.denied or time.monotonic() - heard_at > self._patience:
                raise Failure(self._why_silent())
            if time.monotonic() - sent_at > RESEND:
                sent_at = time.monotonic()
                for answer in waiting.values():
                    self._send(answer)

    def _send(self, answer: Answer) -> None:
        self._link.send(self._topics["answer"], public.encode(replace(answer, by=answer.by or self._by)), qos=1)

    def _receipts(self) -> Iterator[Receipt]:
        for event in self._link.poll(RESEND / 4):
            if isinstance(event, Received):
                try:
                    yield msgspec.json.decode(event.payload, type=Receipt)
                except (msgspec.DecodeError, UnicodeError):
                    continue

    def _why_silent(self) -> str:
        if self._link.denied:
            return f"the broker denied the use of {min(self._link.denied)}; allow it in the broker's ACL"
        if not self._link.up:
            return f"no link to the broker at {self._link.broker}: {self._link.problem}"
        return f'no receipt came for the task "{self._topics.task}"; start its gateway, and answer again'
