"""A task's questions as notifications of Home Assistant's companion app, and the taps on them as answers."""

import json
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, Literal
from zlib import crc32

import msgspec

from hb_runtime.environment import Environment
from hb_runtime.loop import IdleNode
from protocol import limits
from protocol.public import OpenQuestions, Question, Receipt, Reminder
from protocol.topics import Topics

log = logging.getLogger(__name__)

TAP = "mobile_app_notification_action"  # the event's type
SETTLE = 1.0  # seconds for which a question must stay open before it is sent; a teaching device answers sooner
RETRY_EVERY = 60.0  # seconds
CLASS_BUTTONS = 9  # iOS shows about ten buttons, and Android the first three
CLEAR = "clear_notification"
AT_ONCE = {"priority": "high", "ttl": 0}  # or Android holds a push back until the phone wakes

Kind = Literal["question", "reminder"]  # a notification displaces only one of its own kind
Push = Callable[[str, dict[str, Any], Callable[[str], None]], None]


class Phones(IdleNode):
    """Shows a task's newest question on its phones, takes it back once it is closed, and publishes a tap as an answer.

    It knows the task only by its public topics. Everything here runs on the loop's thread.
    """

    def __init__(
        self,
        topics: Topics,
        phones: tuple[str, ...],
        push: Push,
        env: Environment,
        on_fault: Callable[[str | None, float], None],
    ) -> None:
        self._topics, self._phones, self._push, self._env, self._on_fault = topics, phones, push, env, on_fault
        self._tag = f"hb-{crc32(topics['answer'].encode()):08x}"  # a notification replaces one with the same tag
        self._shown: int | None = None  # the round of the question on the phones, or 0; None until that is known
        self._unsent: dict[tuple[str, Kind], dict[str, Any]] = {}  # what each phone has yet to be sent
        self._refusals: dict[str, str] = {}  # the latest of each phone
        self._send_at = math.inf
        self._has_broker = self._has_pushed = False
        self.routes = {
            topics["question"]: self._on_question,
            topics["questions"]: self._on_questions,
            topics["receipt"]: self._on_receipt,
            topics["reminder"]: self._on_reminder,
            topics["change"]: lambda *_: self._drop("reminder"),
        }

    def connected(self, now: float) -> None:
        self._has_broker = True

    def disconnected(self, now: float) -> None:
        self._has_broker = False

    def next_wake(self) -> float:
        return self._send_at

    def wake(self, now: float) -> None:
        self._send_at = now + RETRY_EVERY if self._unsent else math.inf
        for (phone, kind), notification in list(self._unsent.items()):
            if kind == "question":
                self._has_pushed = notification["message"] != CLEAR
            self._push(phone, notification, partial(self._on_result, phone, kind, notification))

    def send_soon(self) -> None:
        """Home Assistant is back, so what is unsent need not wait for its next attempt."""
        self._send_at = min(self._send_at, self._env.now() + SETTLE)

    def tapped(self, event: dict[str, Any], user: str | None) -> None:
        """A button's action reads "<tag>|<round>|<class>", with no class for "Don't know"."""
        match str(event.get("action")).split("|", 2):
            case [self._tag, round, class_] if round.isdecimal():
                said = {"class": class_} if class_ else {"skip": True}
                answer = {"round": int(round), **said, "id": f"{self._tag}-{self._env.draw()}"}
                answer["by"] = (user or "a phone")[: limits.KEY_LENGTH]
                self._env.send(self._topics["answer"], json.dumps(answer).encode(), qos=1)
                if not self._has_broker:
                    self._say_not_saved("the gateway has no link to its broker")

    def _on_question(self, topic: str, payload: bytes, retained: bool, now: float) -> None:
        """A new question may be about an earlier stretch than the last one was."""
        with suppress(msgspec.DecodeError):
            if not retained and (question := msgspec.json.decode(payload, type=Question)).round != self._shown:
                self._shown = question.round
                self._show(self._notification(question))

    def _on_questions(self, topic: str, payload: bytes, retained: bool, now: float) -> None:
        try:
            latest = msgspec.json.decode(payload, type=OpenQuestions).latest
        except msgspec.DecodeError:  # not the gateway's, as when somebody clears the topic
            return
        newest = latest.round if latest else 0
        if self._shown is None:  # the first message tells how things stood before this start
            self._shown, self._has_pushed = newest, bool(latest)
        elif self._shown and self._shown != newest:  # older ones wait on the page
            self._shown = 0
            self._drop("question")
            if self._has_pushed:
                self._show({"message": CLEAR, "data": {"tag": self._tag}})

    def _on_receipt(self, topic: str, payload: bytes, retained: bool, now: float) -> None:
        with suppress(msgspec.DecodeError):
            if self._tag.encode() in payload and not (receipt := msgspec.json.decode(payload, type=Receipt)).ok:
                self._say_not_saved(receipt.error or receipt.status)

    def _on_reminder(self, topic: str, payload: bytes, retained: bool, now: float) -> None:
        with suppress(msgspec.DecodeError):
            if not retained:
                text = msgspec.json.decode(payload, type=Reminder).text
                self._show({"title": self._topics.task, "message": text, "data": {}}, "reminder")

    def _drop(self, kind: Kind) -> None:
        self._unsent = {key: notification for key, notification in self._unsent.items() if key[1] != kind}

    def _say_not_saved(self, why: str) -> None:
        self._show({"title": self._topics.task, "message": f"The answer was not saved: {why}.", "data": {}})

    def _show(self, notification: dict[str, Any], kind: Kind = "question") -> None:
        urgent = notification | {"data": notification["data"] | AT_ONCE}
        self._unsent |= {(phone, kind): urgent for phone in self._phones}
        self.send_soon()

    def _on_result(self, phone: str, kind: Kind, notification: dict[str, Any], refusal: str) -> None:
        def note() -> None:
            if refusal and refusal != self._refusals.get(phone):
                log.warning("%s: cannot notify %s: %s; trying again", self._topics.task, phone, refusal)
            self._refusals[phone] = refusal
            cause = "; ".join(f"{name}: {why}" for name, why in self._refusals.items() if why)
            self._on_fault(cause or None, self._env.now())
            if not refusal and self._unsent.get((phone, kind)) is notification:
                del self._unsent[phone, kind]

        self._env.soon(note)

    def _notification(self, question: Question) -> dict[str, Any]:
        buttons = [*((name, name) for name in question.likeliest[:CLASS_BUTTONS]), ("", "Don't know")]
        actions = [{"action": f"{self._tag}|{question.round}|{class_}", "title": title} for class_, title in buttons]
        return {
            "title": self._topics.task,
            "message": _wording(question),
            "data": {"tag": self._tag, "actions": actions},
        }


def _wording(question: Question) -> str:
    if question.start and question.end:
        return f"What was it on {_local(question.start):%a from %H:%M} to {_local(question.end):%H:%M}?"
    if question.answers == "now":
        return "What is it right now?"
    if question.key:
        return f"What was {question.key}?"
    return f"What was it on {_local(question.time):%a at %H:%M}?"


def _local(time: str) -> datetime:
    return datetime.fromisoformat(time).astimezone()
