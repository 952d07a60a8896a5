"""The gateway as the page sees it: what it may read, and the one way in which it writes."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import anyio.to_thread
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from aggregator import queries
from aggregator.client.answering import give
from aggregator.config import Config
from aggregator.core.records import Round
from aggregator.core.report import Report
from aggregator.queries.stored import round_numbered
from hb_runtime.errors import Failure
from protocol.public import Answer, Receipt

from .explanations import AT_ONCE, Explanations
from .health import HealthMonitor
from .requests import whole_number
from .traces import OwnTraces

ANSWERS_AT_ONCE = 4  # each holds a thread and a connection to the broker
AGEING = 30.0  # seconds after which a page is drawn again though nothing happened, as its timeline moves

T = TypeVar("T")


@dataclass
class _Seen:
    """A task's latest report, and a number that rises when it changes."""

    report: Report
    version: int
    status: queries.Status | None = None


class Gateway:
    """Reads the tasks' state for the page, and publishes its answers."""

    def __init__(self, config: Config, health: HealthMonitor) -> None:
        self.config, self.health = config, health
        self._seen = {task: _Seen(health.report(task), 0) for task in config.tasks}
        self.explanations = Explanations(config, lambda task: self.status(task).labels)
        self.own_traces: OwnTraces = lambda _task, _period: {}
        self._asking = asyncio.Semaphore(AT_ONCE)
        self._run = os.urandom(4).hex()
        self._reading, self._answering = asyncio.Lock(), asyncio.Semaphore(ANSWERS_AT_ONCE)

    def known(self, task: str) -> str:
        if task not in self.config.tasks:
            raise HTTPException(404, f'there is no task "{task}"')
        return task

    def problem(self) -> str | None:
        return self.health.problem(time.monotonic())

    async def read(self, work: Callable[[], T]) -> T:
        """One at a time, so that a round competes with one thread however many browsers there are."""
        async with self._reading:
            return await anyio.to_thread.run_sync(work)

    def route(self, path: str, respond: Callable[..., Response], *, asks_agents: bool = False) -> Route:
        """`respond` gets the request and the path's parts in a thread. If it `asks_agents`, it holds up no reader."""

        async def endpoint(request: Request) -> Response:
            if "task" in request.path_params:
                self.known(request.path_params["task"])
            async with self._asking if asks_agents else self._reading:
                return await anyio.to_thread.run_sync(partial(respond, request, **request.path_params))

        return Route(path, endpoint)

    def store(self, task: str) -> AbstractContextManager[sqlite3.Connection]:
        return queries.reading(self.config, task)

    def round(self, task: str, number: str) -> Round:
        with self.store(task) as db:
            if round := round_numbered(db, whole_number(number, "round")):
                return round
        raise HTTPException(404, f"round {number} is not stored; old rounds are thinned, and in the end dropped")

    def statuses(self) -> dict[str, queries.Status]:
        return {task: self.status(task) for task in self.config.tasks}

    def version(self, task: str | None) -> str:
        """Changes whenever a page about the task, or about all of them, may have."""
        changes = sum(self._look(each).version for each in ([task] if task else self.config.tasks))
        changes += self.explanations.version
        return f"{self._run}-{changes}-{time.time() // AGEING:.0f}-{hash(self.problem()):x}"

    def status(self, task: str) -> queries.Status:
        """Read from the store only after a change."""
        seen = self._look(task)
        if seen.status is None:
            seen.status = queries.status_of(self.config, task, seen.report)
        return seen.status

    async def answer(self, task: str, answer: Answer) -> Receipt:
        """Raises Failure."""
        if not self.health.linked:
            raise Failure("the gateway has no link to the broker; send the answer again once it has")
        async with self._answering:
            result = await anyio.to_thread.run_sync(give, self.config, task, answer)
        self._seen[task] = _Seen(self.health.report(task), self._seen[task].version + 1)
        return result

    def _look(self, task: str) -> _Seen:
        seen, report = self._seen[task], self.health.report(task)
        if report is not seen.report:
            seen = self._seen[task] = _Seen(report, seen.version + 1)
        return seen
