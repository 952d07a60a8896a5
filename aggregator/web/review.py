"""The review: a card for each open question of every task."""

import math
import time
from datetime import datetime
from typing import NamedTuple

from starlette.requests import Request

from aggregator.core.records import Round
from aggregator.core.rounds.questions import question_of
from protocol.public import Question

from .gateway import Gateway
from .teaching import Context, open_rounds, shown_rounds

CARDS = 20  # that are open at once
KEPT = 200  # that stay on the page once they are answered
AROUND = 1200  # seconds that a card shows on each side of its stretch, at least


class Card(NamedTuple):
    """One question, and the period that its traces show. Times are seconds since the epoch."""

    task: str
    question: Question
    is_open: bool
    edges: tuple[float, float]  # the same twice, if it is about a moment
    start: int
    end: int


def review(gateway: Gateway, request: Request) -> Context:
    """The cards that the browser shows keep their places, answered or not."""
    statuses = gateway.statuses()
    rounds = shown_rounds(gateway, request, statuses, KEPT)
    fresh = sorted(open_rounds(gateway, statuses, CARDS).items(), key=lambda each: -each[1].wall)
    room = CARDS - sum(round.open_until is not None for round in rounds.values())
    rounds |= [each for each in fresh if each[0] not in rounds][: max(0, room)]
    return {
        "statuses": statuses,
        "cards": [_card(gateway, task, round) for (task, _), round in rounds.items()],
        "open_questions": sum(status.open_questions for status in statuses.values()),
    }


def _card(gateway: Gateway, task: str, round: Round) -> Card:
    question = question_of(round, gateway.config.tasks[task])
    first = last = time.time() // 60 * 60 if question.answers == "now" else round.wall
    if question.start and question.end:
        first, last = (datetime.fromisoformat(edge).timestamp() for edge in (question.start, question.end))
    around = max(AROUND, (last - first) / 2)
    start, end = 60 * math.floor((first - around) / 60), 60 * math.ceil((last + around) / 60)
    return Card(task, question, round.open_until is not None, (first, last), start, end)
