"""The pages. A browser keeps one live by asking for it again, and gets 304 until something has changed."""

import time
import zlib
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from aggregator.asking import spot_checks
from aggregator.client.explaining import remarks
from aggregator.queries import alarms, labels, timeline
from aggregator.queries.advice import advise
from aggregator.queries.stored import round_numbered

from . import machines
from .gateway import Gateway
from .rendering import environment
from .requests import number_in, root_of
from .review import review
from .teaching import Context, about_round, teaching
from .timeline import timeline_of
from .traces import WIDTH, drawings

STATIC = Path(__file__).with_name("static")
LABELS = 10  # on a page


class Pages:
    """Gathers what each HTML page shows."""

    def __init__(self, gateway: Gateway, *, has_login: bool) -> None:
        self._gateway, self._tasks = gateway, gateway.config.tasks
        self.templates = environment()
        self.templates.globals.update(has_login=has_login, config=gateway.config, tasks=self._tasks)
        self.templates.globals.update(fewest_checks=spot_checks.FEWEST, remarks=remarks)
        # Named after what it holds, so that a browser may keep it for good.
        static = f"static/{zlib.crc32(b''.join(path.read_bytes() for path in sorted(STATIC.iterdir()))):x}"
        self.templates.globals.update(static=static, explanations=gateway.explanations, machine_of=machines.machine_of)
        self.routes = [
            Mount(f"/{static}", StaticFiles(directory=STATIC)),
            Route("/", self._live("overview", lambda request: teaching(gateway, request, gateway.statuses()))),
            Route("/review", self._live("review", partial(review, gateway))),
            Route("/machines", self._live("machines", partial(machines.machines, gateway))),
            gateway.route("/tasks/{task}/wear", self._wear),
            gateway.route("/tasks/{task}/traces", self._traces, asks_agents=True),
            Route("/tasks/{task}", self._live("task", self._task)),
            gateway.route("/tasks/{task}/rounds", self._find_round),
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
        stored = self._gateway.round(task, round)
        with self._gateway.store(task) as db:
            return about_round(db, stored) | {"statuses": {task: self._gateway.status(task)}}

    def _traces(self, request: Request, task: str) -> Response:
        """A piece of a page, which the script fetches apart since the agents may be slow."""
        gateway, (start, end) = self._gateway, (number_in(request, name, 0) for name in ("from", "to"))
        if not start < end < 2**40:
            raise HTTPException(400, '"from" and "to" must be times in seconds since 1970, the earlier one first')
        online = [name for name, agent in gateway.health.report(task).agents.items() if agent.online]
        drawn, notes = drawings(gateway.config, task, online, gateway.own_traces, start, end, time.time())
        return self.plain(request, "traces", drawings=drawn, notes=notes, width=WIDTH)

    def _wear(self, request: Request, task: str) -> Response:
        form = "trend" if "trend" in request.query_params else "chart"
        return self.plain(request, "wear", form=form, **machines.chart(self._gateway, task, form))

    def _find_round(self, request: Request, task: str) -> Response:
        """The round nearest to a time in seconds since the epoch, by default to now."""
        with self._gateway.store(task) as db:
            if round := timeline.round_near(db, number_in(request, "at", int(time.time()))):
                return RedirectResponse(f"rounds/{round.number}", 303)
        raise HTTPException(404, "there has been no round yet")
