"""The pages. A browser keeps one live by asking for it again, and gets 304 until something has changed."""

import math
import sqlite3
import time
import zlib
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from aggregator import queries
from aggregator.asking import budget, spot_checks
from aggregator.core.rounds.questions import question_of
from aggregator.queries import labels, timeline
from aggregator.queries.advice import advise
from aggregator.queries.stored import round_numbered
from protocol.public import Question

from .charts import blocks
from .gateway import Gateway
from .rendering import environment
from .requests import number_in, whole_number

STATIC = Path(__file__).with_name("static")
SPANS = {"5m": 300, "1h": 3600, "1d": 86_400, "7d": 604_800, "30d": 2_592_000}  # of the timeline, in seconds
QUESTIONS = 3  # shown at once, until all are asked for
MOST_QUESTIONS = 100
LABELS = 10  # on a page
AGENT_ROWS = 32  # of the timeline

Context = dict[str, Any]


class Pages:
    """Gathers what each HTML page shows."""

    def __init__(self, gateway: Gateway, *, has_login: bool) -> None:
        self._gateway, self._tasks = gateway, gateway.config.tasks
        self.templates = environment()
        self.templates.globals.update(has_login=has_login, config=gateway.config, tasks=self._tasks)
        self.templates.globals.update(fewest_checks=spot_checks.FEWEST, full_budget=int(budget.BUCKET))
        # Named after what it holds, so that a browser may keep it for good.
        static = f"static/{zlib.crc32(b''.join(path.read_bytes() for path in sorted(STATIC.iterdir()))):x}"
        self.templates.globals.update(static=static, explanations=gateway.explanations)
        self.routes = [
            Mount(f"/{static}", StaticFiles(directory=STATIC)),
            Route("/", self._live("overview", self._overview)),
            Route("/tasks/{task}", self._live("task", self._task)),
            Route("/tasks/{task}/rounds", self._find_round),
            Route("/tasks/{task}/rounds/{round}", self._live("round", self._round)),
        ]

    def plain(self, request: Request, template: str, code: int = 200, **context: object) -> Response:
        root = "../" * (request.scope["path"].count("/") - 1) or "./"  # links are relative, for a proxy's sub-path
        return HTMLResponse(self.templates.get_template(f"{template}.html").render(context, root=root), code)

    def _live(self, template: str, gather: Callable[..., Context]) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            task = request.path_params.get("task")
            version = f'W/"{self._gateway.version(task and self._gateway.known(task))}"'
            if request.headers.get("if-none-match") == version:
                return Response(status_code=304, headers={"ETag": version})
            shared: Context = {"problem": self._gateway.problem(), "now": time.time(), "task": task}
            response = await self._gateway.read(
                lambda: self.plain(request, template, **shared, **gather(request, **request.path_params))
            )
            response.headers["ETag"] = version
            return response

        return endpoint

    def _overview(self, request: Request) -> Context:
        return self._questions(request, {task: self._gateway.status(task) for task in self._tasks})

    def _task(self, request: Request, task: str) -> Context:
        status = self._gateway.status(task)
        with self._gateway.store(task) as db:
            recent = labels.recent(db)
            page = labels.latest(db, LABELS + 1, number_in(request, "before", labels.LAST))
            return self._questions(request, {task: status}) | {
                "round": status["decision"] and round_numbered(db, status["decision"]["round"]),
                "advice": advise(status, recent),
                "recent": recent,
                "confusion": labels.confusion(recent),
                "labels": page[:LABELS],
                "older": page[LABELS - 1].number if page[LABELS:] else None,
                "paged": "before" in request.query_params,
                "timeline": self._timeline(db, task, status["agents"], request.query_params.get("span")),
            }

    def _round(self, _request: Request, task: str, round: str) -> Context:
        number = whole_number(round, "round")
        with self._gateway.store(task) as db:
            if (stored := round_numbered(db, number)) is None:
                raise HTTPException(
                    404, f"round {number} is not stored; old rounds are thinned, and in the end dropped"
                )
            return {"round": stored, "truth": labels.truth_of(db, number), "beside": timeline.neighbours(db, number)}

    async def _find_round(self, request: Request) -> Response:
        """The round nearest to a time in seconds since the epoch, by default to now."""
        task, wall = self._gateway.known(request.path_params["task"]), number_in(request, "at", int(time.time()))

        def find() -> Response:
            with self._gateway.store(task) as db:
                if round := timeline.round_near(db, wall):
                    return RedirectResponse(f"rounds/{round.number}", 303)
            raise HTTPException(404, "there has been no round yet")

        return await self._gateway.read(find)

    def _questions(self, request: Request, statuses: dict[str, Context]) -> Context:
        """Those that the browser shows already come first, so that none moves from under a finger."""
        room = MOST_QUESTIONS if "all" in request.query_params else QUESTIONS
        reopened = request.query_params.getlist("again")  # by undoing an answer
        shown: dict[tuple[str, int], Question] = {}
        for mark in [*reopened, *request.query_params.getlist("shown")][:room]:
            number, _, task = mark.partition("/")
            if task in statuses:
                with self._gateway.store(task) as db:
                    if question := self._kept(db, task, whole_number(number, "shown"), mark in reopened):
                        shown.setdefault((task, question.round), question)
        waiting = [task for task, status in statuses.items() if status["open_questions"]]
        fresh = []
        for task in waiting[:room]:
            with self._gateway.store(task) as db:
                found = queries.open_questions(db, self._tasks[task], room)
            fresh += [(at, task, question) for at, question in enumerate(found)]
        for _, task, question in sorted(fresh, key=lambda each: each[0]):  # the tasks take turns
            shown.setdefault((task, question.round), question)
        taught = request.query_params.get("teach")
        return {
            "statuses": statuses,
            "questions": [(task, each) for (task, _), each in shown.items()][:room],
            "open_questions": sum(statuses[task]["open_questions"] for task in waiting),
            "all_questions": room > QUESTIONS,
            "taught": taught if taught in statuses else next(iter(statuses)),
        }

    def _kept(self, db: sqlite3.Connection, task: str, number: int, reopened: bool) -> Question | None:
        settings, round = self._tasks[task], round_numbered(db, number)
        if round and (round.open_until is not None or (reopened and labels.truth_of(db, number) is None)):
            return question_of(round, settings)
        return None

    def _timeline(self, db: sqlite3.Connection, task: str, agents: Context, span: str | None) -> Context | None:
        if (extent := timeline.extent(db)) is None:
            return None
        now, every = time.time(), self._tasks[task].every or 0
        if span not in SPANS:
            wanted = max(min(now - extent[0], SPANS["1d"]), now - extent[1])
            span = next((name for name, seconds in SPANS.items() if seconds >= wanted), "30d")
        step = SPANS[span] / timeline.SLICES
        start = (now // step + 1) * step - SPANS[span]  # slices keep their edges, so that the past does not flicker
        slices, reach = timeline.slices(db, start, step, len(agents)), math.ceil(every / step) * (every > step / 2)
        heaviest = sorted(agents, key=lambda name: -agents[name]["weight"])[:AGENT_ROWS]

        def row(shares: list[timeline.Shares]) -> Context:
            total: timeline.Shares = Counter()
            for each in shares:
                total.update(each)
            return {"blocks": list(blocks(shares, reach)), "total": total}

        return {
            "span": span,
            "start": start,
            "end": start + SPANS[span],
            "decisions": row([each.decisions for each in slices]),
            "agents": {name: row([each.votes[name] for each in slices]) for name in sorted(heaviest)},
            "labels": [(100 * (at + 0.5) / len(slices), *each.label) for at, each in enumerate(slices) if each.label],
        }
