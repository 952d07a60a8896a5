"""Giving answers as any other client would: publish, and wait for the receipt."""

import itertools
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from aggregator.config import Config
from hb_runtime.errors import Failure
from hb_runtime.mqtt.link import Link
from protocol import public
from protocol.public import Answer, Receipt

from .broker import linked, replies

RESEND = 2.0  # seconds without a receipt, after which an answer is sent again under the same id
PATIENCE = 10.0  # seconds without any receipt, beyond the task's deadline
IN_FLIGHT = 4  # answers; more would hold up the gateway's rounds


def give(config: Config, task: str, answer: Answer, by: str | None = None) -> Receipt:
    """`by` is who answers. Raises Failure."""
    [receipt] = give_all(config, task, [answer], by)
    return receipt


def give_all(config: Config, task: str, answers: Iterable[Answer], by: str | None = None) -> Iterator[Receipt]:
    """The receipts, as they come. Raises Failure."""
    topics, sender = config.topics(task), os.urandom(6).hex()
    todo = (
        replace(answer, id=f"{sender}-{number}" if answer.id is None else answer.id, by=answer.by or by)
        for number, answer in enumerate(answers)
    )
    waiting: dict[object, bytes] = {}  # by id
    with linked(config, [topics["receipt"]]) as link:
        sent_at = heard_at = time.monotonic()
        while True:
            for answer in itertools.islice(todo, IN_FLIGHT - len(waiting)):
                waiting[answer.id] = public.encode(answer)
                link.send(topics["answer"], waiting[answer.id], qos=1)
            if not waiting:
                return
            if time.monotonic() - heard_at > PATIENCE + config.tasks[task].deadline:
                if not link.up:
                    raise Failure(f"no link to the broker at {link.broker}: {link.problem}")
                raise Failure(f'no receipt came for the task "{task}"; start its gateway, and answer again')
            if time.monotonic() - sent_at > RESEND:
                sent_at = time.monotonic()
                for payload in waiting.values():
                    link.send(topics["answer"], payload, qos=1)
            for receipt in _receipts(link):
                if waiting.pop(receipt.id, None):
                    sent_at = heard_at = time.monotonic()
                    yield receipt


def _receipts(link: Link) -> Iterator[Receipt]:
    for message in replies(link, RESEND / 4):
        with suppress(msgspec.DecodeError, UnicodeError):
            yield msgspec.json.decode(message.payload, type=Receipt)
