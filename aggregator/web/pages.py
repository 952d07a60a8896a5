"""The pages. A browser keeps one live by asking for it again, and gets 304 until something has changed."""

import time
import zlib
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from aggregator.asking import spot_checks
from aggregator.queries import alarms, labels, timeline
from aggregator.queries.advice import advise
from aggregator.queries.stored import round_numbered

from . import machines
from .gateway import Gateway
from .rendering import environment
from .requests import number_in, root_of, whole_number
from .review import review
from .teaching import teaching
from .timeline import timeline_of
from .traces import WIDTH, drawings

STATIC = Path(__file__).with_name("static")
LABELS = 10  # on a page

Context = dict[str, Any]


class Pages:
    """Gathers what each HTML page shows."""

    def __init__(self, gateway: Gateway, *, has_login: bool) -> None:
        self._gateway, self._tasks = gateway, gateway.config.tasks
        self.templates = environment()
        self.templates.globals.update(has_login=has_login, config=gateway.config, tasks=self._tasks)
        self.templates.globals.update(fewest_checks=spot_checks.FEWEST)
        # Named after what it holds, so that a browser may keep it for good.
        static = f"static/{zlib.crc32(b''.join(path.read_bytes() for path in sorted(STATIC.iterdir()))):x}"
        self.templates.globals.update(static=static, explanations=gateway.explanations, machine_of=machines.machine_of)
        self.routes = [
            Mount(f"/{static}", StaticFiles(directory=STATIC)),
            Route("/", self._live("overview", self._overview)),
            Route("/review", self._live("review", partial(review, gateway))),
            Route("/machines", self._live("machines", partial(machines.machines, gateway))),
            Route("/tasks/{task}/wear", self._wear),
            Route("/tasks/{task}/traces", self._traces),
            Route("/tasks/{task}", self._live("task", self._task)),
            Route("/tasks/{task}/rounds", self._find_round),
            Route("/tasks/{task}/rounds/{round}", self._live("round", self._round)),
        ]

    def plain(self, request: Request, template: str, code: int = 200, **context: object) -> Response:
        page = self.templates.get_template(f"{template}.html").render(context, root=root_of(request))
        return HTMLResponse(page, code)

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
        return teaching(self._gateway, request, {task: self._gateway.status(task) for task in self._tasks})

    def _task(self, request: Request, task: str) -> Context:
        status = self._gateway.status(task)
        with self._gateway.store(task) as db:
            recent = labels.recent(db)
            page = labels.latest(db, LABELS + 1, number_in(request, "before", labels.LAST))
            steps = alarms.history(db, machines.STEPS)
            return teaching(self._gateway, request, {task: status}) | {
                "round": status.decision and round_numbered(db, status.decision.round),
                "alarm_history": steps,
                "undoable": alarms.undoable(db, steps, self._tasks[task].normal),
                "advice": advise(status, recent),
                "recent": recent,
                "confusion": labels.confusion(recent),
                "labels": page[:LABELS],
                "older": page[LABELS - 1].number if page[LABELS:] else None,
                "paged": "before" in request.query_params,
                "timeline": timeline_of(db, request, self._tasks[task].every, status.agents),
            }

    def _round(self, _request: Request, task: str, round: str) -> Context:
        number = whole_number(round, "round")
        with self._gateway.store(task) as db:
            if (stored := round_numbered(db, number)) is None:
                raise HTTPException(
                    404, f"round {number} is not stored; old rounds are thinned, and in the end dropped"
                )
            return {
                "round": stored,
                "truth": labels.truth_of(db, number),
                "teachable": labels.can_teach(db, number),
                "beside": timeline.neighbours(db, number),
                "statuses": {task: self._gateway.status(task)},
            }

    async def _traces(self, request: Request) -> Response:
        """A piece of a page, which the script fetches apart since the agents may be slow."""
        gateway, (start, end) = self._gateway, (number_in(request, name, 0) for name in ("from", "to"))
        task = gateway.known(request.path_params["task"])
        if not start < end < 2**40:
            raise HTTPException(400, '"from" and "to" must be times in seconds since 1970, the earlier one first')

        def draw() -> Response:
            online = [name for name, agent in gateway.health.report(task).agents.items() if agent.online]
            drawn, notes = drawings(gateway.config, task, online, gateway.own_traces, start, end, time.time())
            return self.plain(request, "traces", drawings=drawn, notes=notes, width=WIDTH)

        return await gateway.ask(draw)

    async def _wear(self, request: Request) -> Response:
        gateway, form = self._gateway, "trend" if "trend" in request.query_params else "chart"
        task = gateway.known(request.path_params["task"])
        return await gateway.read(lambda: self.plain(request, "wear", form=form, **machines.chart(gateway, task, form)))

    async def _find_round(self, request: Request) -> Response:
        """The round nearest to a time in seconds since the epoch, by default to now."""
        task, wall = self._gateway.known(request.path_params["task"]), number_in(request, "at", int(time.time()))

        def find() -> Response:
            with self._gateway.store(task) as db:
                if round := timeline.round_near(db, wall):
                    return RedirectResponse(f"rounds/{round.number}", 303)
            raise HTTPException(404, "there has been no round yet")

        return await self._gateway.read(find)
