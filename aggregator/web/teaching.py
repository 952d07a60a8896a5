"""What a page offers to teach: open questions, the latest round, spans, and rounds found by their key."""

import re
import sqlite3
import time
from typing import Any, NamedTuple

from starlette.requests import Request

from aggregator import queries
from aggregator.core.rounds.questions import question_of
from aggregator.queries import keys, labels, spans
from aggregator.queries.stored import round_numbered
from protocol.public import Question

from .gateway import Gateway
from .requests import whole_number

QUESTIONS = 3  # shown at once, until all are asked for
MOST_QUESTIONS = 100
FOUND = 5  # rounds that a search shows

Context = dict[str, Any]


class Span(NamedTuple):
    """A span that the viewer is about to label, in seconds since the epoch."""

    start: int
    end: int
    contents: spans.Contents

    @property
    def can_be_taught(self) -> bool:
        return bool(self.contents.kept_from or self.contents.labels) or self.end > time.time()


def span_in(db: sqlite3.Connection, request: Request, name: str) -> Span | None:
    if not (given := re.fullmatch(r"([0-9]{1,11})-([0-9]{1,11})", request.query_params.get(name, ""))):
        return None
    start, end = sorted(map(int, given.groups()))
    return Span(start, end, spans.contents(db, start, end))


def teaching(gateway: Gateway, request: Request, statuses: dict[str, queries.Status]) -> Context:
    chosen = request.query_params.get("teach", "")
    taught = chosen if chosen in statuses else next(iter(statuses))
    sought, decision = request.query_params.get("find", "").strip(), statuses[taught].decision
    with gateway.store(taught) as db:
        found = keys.search(db, sought, FOUND + 1) if sought else []
        unasked = {
            "taught": taught,
            "latest_truth": decision and labels.truth_of(db, decision.round),
            "latest_teachable": decision and labels.can_teach(db, decision.round),
            "past": span_in(db, request, "past"),
            "has_keys": keys.has_keys(db),
            "sought": sought,
            "found": [
                (round, labels.truth_of(db, round.number), labels.can_teach(db, round.number))
                for round in found[:FOUND]
            ],
            "found_more": len(found) > FOUND,
        }
    return unasked | _questions(gateway, request, statuses)


def _questions(gateway: Gateway, request: Request, statuses: dict[str, queries.Status]) -> Context:
    """Those that the browser shows already come first, so that none moves from under a finger."""
    room = MOST_QUESTIONS if "all" in request.query_params else QUESTIONS
    reopened = request.query_params.getlist("again")  # by undoing an answer
    shown: dict[tuple[str, int], Question] = {}
    for mark in [*reopened, *request.query_params.getlist("shown")][:room]:
        number, _, task = mark.partition("/")
        if task in statuses and (question := _kept(gateway, task, whole_number(number, "shown"), mark in reopened)):
            shown.setdefault((task, question.round), question)
    waiting = [task for task, status in statuses.items() if status.open_questions]
    fresh = []
    for task in waiting[:room]:
        with gateway.store(task) as db:
            found = queries.open_questions(db, gateway.config.tasks[task], room)
        fresh += [(at, task, question) for at, question in enumerate(found)]
    for _, task, question in sorted(fresh, key=lambda each: each[0]):  # the tasks take turns
        shown.setdefault((task, question.round), question)
    hours = [gateway.config.tasks[task].teaching.quiet_hours for task in statuses]
    return {
        "statuses": statuses,
        "quiet": all(each and each.cover(time.time()) for each in hours),
        "questions": [(task, each) for (task, _), each in shown.items()][:room],
        "open_questions": sum(statuses[task].open_questions for task in waiting),
        "all_questions": room > QUESTIONS,
    }


def _kept(gateway: Gateway, task: str, number: int, reopened: bool) -> Question | None:
    with gateway.store(task) as db:
        round = round_numbered(db, number)
        if round and (round.open_until is not None or (reopened and labels.truth_of(db, number) is None)):
            return question_of(round, gateway.config.tasks[task])
    return None
