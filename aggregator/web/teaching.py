"""What a page offers to teach: open questions, the latest round, spans, and rounds found by their key."""

import re
import sqlite3
import time
from typing import Any, NamedTuple

from starlette.requests import Request

from aggregator import queries
from aggregator.core.records import Round
from aggregator.core.rounds.questions import question_of
from aggregator.queries import keys, labels, spans, stored, timeline

from .gateway import Gateway
from .requests import whole_number

QUESTIONS = 3  # shown beside a task; the review has the rest
FOUND = 5  # rounds that a search shows

Context = dict[str, Any]
Rounds = dict[tuple[str, int], Round]  # by task and number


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


def about_round(db: sqlite3.Connection, round: Round) -> Context:
    """All that it takes to show a round's label, and to correct it."""
    return {
        "round": round,
        "truth": labels.truth_of(db, round.number),
        "teachable": labels.can_teach(db, round.number),
        "beside": timeline.neighbours(db, round.number),
    }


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
            "found": [about_round(db, round) for round in found[:FOUND]],
            "found_more": len(found) > FOUND,
        }
    return unasked | _questions(gateway, request, statuses)


def shown_rounds(gateway: Gateway, request: Request, statuses: dict[str, queries.Status], most: int) -> Rounds:
    """Those whose questions the browser shows already, in its order."""
    found = {}
    for mark in request.query_params.getlist("shown")[:most]:
        number, _, task = mark.partition("/")
        if task in statuses:
            with gateway.store(task) as db:
                if round := stored.round_numbered(db, whole_number(number, "shown")):
                    found[task, round.number] = round
    return found


def open_rounds(gateway: Gateway, statuses: dict[str, queries.Status], most: int) -> Rounds:
    """Up to `most` open questions of each of as many tasks. The tasks take turns, each with its newest first."""
    found = []
    for task in [task for task, status in statuses.items() if status.open_questions][:most]:
        with gateway.store(task) as db:
            found += [(at, task, round) for at, round in enumerate(stored.open_rounds(db, most))]
    return {(task, round.number): round for _, task, round in sorted(found, key=lambda each: each[0])}


def _questions(gateway: Gateway, request: Request, statuses: dict[str, queries.Status]) -> Context:
    """Those that the browser shows already come first, so that none moves from under a finger."""
    tasks = gateway.config.tasks
    rounds = shown_rounds(gateway, request, statuses, 2 * QUESTIONS) | open_rounds(gateway, statuses, QUESTIONS)
    shown = [(task, round) for (task, _), round in rounds.items() if round.open_until is not None][:QUESTIONS]
    hours = [tasks[task].teaching.quiet_hours for task in statuses]
    return {
        "statuses": statuses,
        "quiet": all(each and each.cover(time.time()) for each in hours),
        "questions": [(task, question_of(round, tasks[task])) for task, round in shown],
        "open_questions": sum(status.open_questions for status in statuses.values()),
    }
