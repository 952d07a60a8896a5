"""The hub's pages, for a new task and for a task's settings, and the requests that their scripts make."""

import zlib
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

import anyio.to_thread
import msgspec
from jinja2 import ChoiceLoader, PackageLoader
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from aggregator import presets
from aggregator.config import Review
from aggregator.web.api import as_json
from aggregator.web.gateway import Gateway
from aggregator.web.pages import Pages
from aggregator.web.requests import body_of
from hb_hub import chart, edits, proposals, tasks
from hb_hub.config_files import Configs
from hb_hub.hub import Hub
from hb_hub.sensors import LISTENING, Listener
from hb_hub.sources import Sources, describe
from hb_hub.starting_points import STARTING_POINTS
from hb_hub.traces import own_traces
from hb_hub.words import OPTIONS
from hb_runtime.errors import BadInput, Failure

from .changes import ANY_CHANGE, Change, HistoryOf, NewTask, NewTasks, SetReview

STATIC = Path(__file__).with_name("static")
BUDGETS = ("3/day", "5/day", "10/day", "20/day", "50/day")  # to choose from


def routes(hub: Hub, configs: Configs, sources: Sources, gateway: Gateway, pages: Pages) -> list[BaseRoute]:
    static = f"static/hub-{zlib.crc32(b''.join(path.read_bytes() for path in sorted(STATIC.iterdir()))):x}"
    assert pages.templates.loader
    pages.templates.loader = ChoiceLoader([PackageLoader(__package__), pages.templates.loader])
    pages.templates.globals.update(
        hub_static=static,
        complaint=lambda: configs.without_secrets(hub.complaint),
        learning=lambda: [task for task, share in hub.progress.copy().items() if isinstance(share, float)],
        has_entities=configs.agents.home_assistant_server is not None,
    )
    gateway.own_traces = partial(own_traces, configs, sources)
    own = _Routes(hub, configs, sources, gateway, pages)
    return [
        Mount(f"/{static}", StaticFiles(directory=STATIC)),
        *([] if configs.gateway.tasks else [Route("/", own.welcome)]),
        Route("/new", own.new_task),
        Route("/house", own.house),
        Route("/api/hub/proposals", own.propose),
        Route("/api/hub/house", own.taking(NewTasks, lambda wanted: wanted.create(hub)), methods=["POST"]),
        Route("/tasks/{task}/settings", own.settings),
        Route("/notification", own.notification),
        Route("/api/hub/review", own.taking(SetReview, lambda wanted: wanted.make(hub)), methods=["POST"]),
        Route("/api/hub/sources", own.search),
        Route("/api/hub/progress", lambda _: as_json(dict(hub.progress))),
        Route("/api/hub/history", own.taking(HistoryOf, own.history), methods=["POST"]),
        Route("/api/hub/tasks", own.taking(NewTask, lambda task: task.create(hub, sources)), methods=["POST"]),
        Route("/api/hub/tasks/{task}", own.taking(ANY_CHANGE, own.change), methods=["POST"]),
    ]


class _Routes:
    """Answers the hub's routes for as long as one config runs. Starlette gives a thread to one that is not async."""

    def __init__(self, hub: Hub, configs: Configs, sources: Sources, gateway: Gateway, pages: Pages) -> None:
        self._hub, self._configs, self._sources, self._gateway, self._pages = hub, configs, sources, gateway, pages

    async def welcome(self, request: Request) -> Response:
        return self._pages.plain(request, "welcome", problem=self._gateway.problem())

    async def house(self, request: Request) -> Response:
        return self._pages.plain(request, "house")

    def notification(self, request: Request) -> Response:
        review = self._configs.gateway.review or Review((), "")
        phones = sorted({*review.phones, *self._sources.phones()})
        return self._pages.plain(request, "notification", review=review, phones=phones)

    def propose(self, request: Request) -> Response:
        start = "room" if request.query_params.get("start") == "room" else "appliance"
        return as_json({"proposals": proposals.propose(self._configs, self._sources.entities(), start)})

    async def new_task(self, request: Request) -> Response:
        starts = {
            key: {
                "title": start.title,
                "question": start.question,
                "name": "" if start.name in self._configs.gateway.tasks else start.name,
                "classes": start.classes,
                "advice": start.advice,
                "sources": [describe(sensor).plain for sensor in start.sensors],
            }
            for key, start in STARTING_POINTS.items()
        }
        return self._pages.plain(request, "new_task", starts=starts)

    async def settings(self, request: Request) -> Response:
        task, configs = self._gateway.known(request.path_params["task"]), self._configs
        status = await self._gateway.read(lambda: self._gateway.status(task))
        table, agents = configs.gateway.table["task"].get(task, {}), configs.agents_of(task)
        settings, phones = configs.gateway.tasks[task], await anyio.to_thread.run_sync(self._sources.phones)
        preset = presets.settings_of(settings.preset, settings.classes) if settings.preset else {}
        asked, teacher = settings.teaching.phones, settings.teaching.answers_from
        sensors = []
        for listed, agent in agents.items():
            for name, line in configs.agents.table["agent"].get(listed, {}).get("sensor", {}).items():
                kind = agent.sensors[name].kind if name in agent.sensors else "waveform"
                sensors.append({"agent": listed, "name": name, **_shown(kind, line)})
        return self._pages.plain(
            request,
            "settings",
            task=task,
            status=status,
            editable=edits.is_editable(configs.gateway.table, configs.agents.table, task),
            sensors=sensors,
            elsewhere=sorted(status.agents.keys() - {agent.name for agent in agents.values()}),
            budgets=BUDGETS if status.budget in BUDGETS else (status.budget, *BUDGETS),
            phones={name: name in asked for name in sorted({*asked, *phones})},
            quiet_hours=_at(table, "teaching.quiet_hours") or _at(preset, "teaching.quiet_hours"),
            preset=settings.preset or "",
            kinds={key: start.title for key, start in STARTING_POINTS.items() if key != "none"},
            options=[(key, option, _at(table, key), _at(preset, key)) for key, option in OPTIONS.items()],
            teacher=teacher and describe(Listener(teacher.mqtt, teacher.entity, field=teacher.field)).plain,
            says=teacher.map if teacher else {},
            readers=await anyio.to_thread.run_sync(self._sources.readers_of, task),
        )

    def search(self, request: Request) -> Response:
        start = STARTING_POINTS.get(request.query_params.get("start", ""), STARTING_POINTS["none"])
        query, task = request.query_params.get("q", "")[:200], request.query_params.get("task", "")
        return as_json(self._sources.search(query, start.favours.split(), task))

    def history(self, asked: HistoryOf) -> dict[str, Any]:
        since = tasks.markable_since(self._hub.running, self._gateway.known(asked.task)) if asked.task else 0.0
        return chart.chart(self._configs, asked.entities, since)

    def change(self, change: Change, task: str) -> dict[str, Any]:
        return {"done": change.make(self._hub, self._sources, self._gateway.known(task))}

    def taking(self, kind: Any, work: Callable[..., dict[str, Any]]) -> Callable[[Request], Awaitable[Response]]:
        """An endpoint that reads its JSON body as `kind`, and hands it to `work` in a thread."""

        async def endpoint(request: Request) -> Response:
            try:
                body = msgspec.json.decode(await body_of(request), type=kind)
            except (msgspec.DecodeError, UnicodeError) as error:
                raise HTTPException(400, f"the page takes no such request: {error}") from error
            try:
                return as_json({"ok": True} | await anyio.to_thread.run_sync(lambda: work(body, **request.path_params)))
            except (Failure, OSError) as error:
                text = self._configs.without_secrets(str(error)).removeprefix(f"{self._configs.folder}/")
                raise HTTPException(400 if isinstance(error, BadInput) else 503, text) from error

        return endpoint


def _at(table: dict[str, Any], dotted: str) -> Any:
    outer, _, key = dotted.rpartition(".")
    return (table.get(outer, {}) if outer else table).get(key, "")


def _shown(kind: str, line: dict[str, Any]) -> dict[str, Any]:
    """Of a sensor that was written by hand, only its kind: a command or an address may hold a password."""
    if kind not in LISTENING:
        return {"detail": f"{kind}, set up in agent.toml", "sensor": None}
    sensor = Listener(**{key: line[key] for key in Listener.__struct_fields__ if key in line})
    return describe(sensor).plain
