"""One notification a day, on Home Assistant's companion app, that leads to the review."""

import logging
from contextlib import suppress
from datetime import datetime, time, timedelta
from functools import partial
from typing import Any
from zlib import crc32

import msgspec

from aggregator.config import Config, Review
from hb_runtime.environment import Environment
from hb_runtime.loop import IdleNode, Node
from protocol.public import OpenQuestions

from .phones import AT_ONCE, CLEAR, Push

log = logging.getLogger(__name__)

LOOK_EVERY = 30.0  # seconds between looks at the wall clock, and between attempts
NAMED = 3  # tasks in the message


def connect(config: Config, env: Environment) -> list[Node]:
    if not (config.review and config.home_assistant_server):
        return []
    from hb_runtime.home_assistant.link import HomeAssistantLink

    link = HomeAssistantLink(config.home_assistant_server)
    env.cleanup.callback(link.stop)
    link.start()
    return [ReviewNotice(config, config.review, link.push, env)]


class ReviewNotice(IdleNode):
    """Says at the chosen time how many questions are open, if any, and takes that back once all are answered."""

    def __init__(self, config: Config, review: Review, push: Push, env: Environment) -> None:
        self._review, self._push, self._env = review, push, env
        self._tag = f"hb-review-{crc32(config.prefix.encode()):08x}"  # a notification replaces one with the same tag
        self._open: dict[str, int] = {}  # questions, by task
        self._unsent: dict[str, dict[str, Any]] = {}  # by phone
        self._is_shown, self._refusal = False, ""
        self._looked, self._look_at = datetime.fromtimestamp(env.wall()), env.now()
        self.routes = {config.topics(task)["questions"]: partial(self._on_questions, task) for task in config.tasks}

    def next_wake(self) -> float:
        return self._look_at

    def wake(self, now: float) -> None:
        local = datetime.fromtimestamp(self._env.wall())
        due = datetime.combine(self._looked, time.fromisoformat(self._review.at))
        due += timedelta(days=due <= self._looked)
        waiting = [task for task, count in self._open.items() if count]
        if waiting and local >= due:
            self._show(self._notification(waiting))
        elif self._is_shown and not waiting:
            self._show({"message": CLEAR, "data": {"tag": self._tag}})
        self._looked = local if self._looked - local > timedelta(days=1) else max(local, self._looked)
        self._look_at = now + min(LOOK_EVERY, max(1.0, (due - local).total_seconds()))
        for phone, notification in list(self._unsent.items()):
            self._push(phone, notification, partial(self._on_result, phone, notification))

    def _show(self, notification: dict[str, Any]) -> None:
        self._unsent = dict.fromkeys(self._review.phones, notification)
        self._is_shown = notification["message"] != CLEAR

    def _notification(self, waiting: list[str]) -> dict[str, Any]:
        count, url = sum(self._open.values()), self._review.url
        tasks = ", ".join(waiting[:NAMED]) + (" and others" if waiting[NAMED:] else "")
        return {
            "title": "Today's review",
            "message": f"{count} question{'' if count == 1 else 's'} about {tasks}.",
            # iOS follows `url` and Android `clickAction`.
            "data": {"tag": self._tag, "url": url, "clickAction": url} | AT_ONCE,
        }

    def _on_questions(self, task: str, topic: str, payload: bytes, retained: bool, now: float) -> None:
        with suppress(msgspec.DecodeError):  # not the gateway's, as when somebody clears the topic
            self._open[task] = msgspec.json.decode(payload, type=OpenQuestions).open

    def _on_result(self, phone: str, notification: dict[str, Any], refusal: str) -> None:
        def note() -> None:
            if refusal and refusal != self._refusal:
                log.warning("cannot tell %s of the review: %s; trying again", phone, refusal)
                self._refusal = refusal
            if not refusal and self._unsent.get(phone) is notification:
                del self._unsent[phone]

        self._env.soon(note)
