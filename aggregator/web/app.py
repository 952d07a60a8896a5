"""The routes, and what every request passes through on its way to one."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from urllib.parse import parse_qs, quote

import anyio.to_thread
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from aggregator.config import Config, Web
from aggregator.outlets.metrics import MEDIA_TYPE, Metrics
from hb_runtime.errors import Failure
from protocol.limits import NAME_LENGTH

from . import api
from .api import as_json
from .gateway import Gateway
from .guard import HEADERS, LOGIN_LASTS, Guard
from .health import HealthMonitor
from .pages import Pages
from .rendering import segment
from .requests import NAME_COOKIE, body_of, root_of

log = logging.getLogger(__name__)

WRONG_TOKEN_WAIT = 0.5  # seconds before a wrong token is answered
_OPEN = ("/healthz", "/login", "/logout", "/static/")
_FOR_SCRIPTS = ("/api/", "/metrics", "/healthz")

Extension = Callable[[Gateway, Pages], Iterable[BaseRoute]]
"""Gives the routes that another program adds. They come first, and are guarded like the rest."""


def make_app(config: Config, web: Web, health: HealthMonitor, extension: Extension = lambda *_: ()) -> Starlette:
    gateway = Gateway(config, health)
    pages = Pages(gateway, has_login=web.token is not None)
    front = _Front(gateway, Guard(web, config.state_dir), pages)
    app = Starlette(
        routes=[
            *extension(gateway, pages),
            *pages.routes,
            *api.routes(gateway),
            Route("/healthz", front.health),
            gateway.route("/metrics", front.metrics),
            Route("/login", front.log_in, methods=["GET", "POST"]),
            Route("/logout", front.log_out, methods=["GET", "POST"]),
        ],
        middleware=[Middleware(GZipMiddleware, compresslevel=1), Middleware(BaseHTTPMiddleware, front.let_through)],
        exception_handlers=dict.fromkeys((HTTPException, Failure, ClientDisconnect), front.explain),
    )
    app.router.redirect_slashes = False  # its address is absolute, and so leads out of a proxy's sub-path
    return app


class _Front:
    """Guards every request, explains errors, and answers the routes for health, metrics and login."""

    def __init__(self, gateway: Gateway, guard: Guard, pages: Pages) -> None:
        self._gateway, self._guard, self._pages = gateway, guard, pages

    async def let_through(self, request: Request, onward: RequestResponseEndpoint) -> Response:
        path = request.scope["path"] = request.scope["path"].replace("+", "?")  # as `segment` spells it
        try:
            self._guard.check_site(request)
        except HTTPException as refusal:
            response: Response = PlainTextResponse(f"{refusal.detail}\n", refusal.status_code)
        else:
            if path.startswith(_OPEN) or self._guard.admits(request):
                response = await onward(request)
            elif path.startswith(_FOR_SCRIPTS):
                response = as_json({"ok": False, "error": 'log in, or send "Authorization: Bearer TOKEN"'}, 401)
                response.headers["WWW-Authenticate"] = "Bearer"
            else:
                response = self._pages.plain(request, "login", 401, onward=_address_of(request))
        lasting = path.startswith("/static/") and response.status_code == 200
        response.headers.update(HEADERS | {"Cache-Control": "max-age=31536000, immutable" if lasting else "no-store"})
        return response

    async def explain(self, request: Request, error: Exception) -> Response:
        status, text = (error.status_code, error.detail) if isinstance(error, HTTPException) else (503, str(error))
        path = request.scope["path"]
        if status == 404 and path.endswith("/") and path != "/":
            return RedirectResponse(root_of(request) + _address_of(request), 307)
        if path.startswith(_FOR_SCRIPTS):
            return as_json({"ok": False, "error": text}, status)
        return self._pages.plain(request, "error", status, error=text)

    async def health(self, _request: Request) -> Response:
        problem = self._gateway.problem()
        return as_json({"ok": False, "error": problem}, 503) if problem else as_json({"ok": True})

    def metrics(self, _request: Request) -> Response:
        statuses, health = self._gateway.statuses(), self._gateway.health
        metrics = Metrics(statuses, {task: health.report(task).latency for task in statuses}, health.linked)
        return Response(metrics.text(), media_type=MEDIA_TYPE)

    async def log_in(self, request: Request) -> Response:
        if request.method != "POST":
            return RedirectResponse("./", 303)
        form = {name: given[0] for name, given in parse_qs((await body_of(request)).decode(errors="replace")).items()}
        onward = form.get("onward", "")
        if not self._guard.is_token(form.get("token", "").encode()):
            log.warning("a login from %s gave the wrong token", request.client.host if request.client else "nowhere")
            await asyncio.sleep(WRONG_TOKEN_WAIT)
            return self._pages.plain(request, "login", 401, onward=onward, wrong=True)
        response = RedirectResponse(f"./{onward.lstrip('/')}", 303)  # relative, so it never leaves this site
        name, secure = self._guard.cookie_name, request.headers.get("origin", "").startswith("https:")
        if name in request.cookies:  # one for the whole host would hide the new one
            response.delete_cookie(name)
        # With no path, a browser keeps it to the folder of this address, which is a proxy's sub-path.
        response.set_cookie(name, self._guard.new_cookie(), LOGIN_LASTS, path=None, secure=secure, httponly=True)
        response.set_cookie(
            NAME_COOKIE, quote(form.get("name", "")[:NAME_LENGTH]), LOGIN_LASTS, path=None, httponly=True
        )
        return response

    async def log_out(self, request: Request) -> Response:
        response = RedirectResponse("./", 303)
        if request.method == "POST":
            await anyio.to_thread.run_sync(self._guard.end_login, request)
            for name in (self._guard.cookie_name, NAME_COOKIE):
                response.set_cookie(name, max_age=0, path=None)
        return response


def _address_of(request: Request) -> str:
    """From the first page, and without a slash at its end."""
    query = request.scope["query_string"].decode("latin-1")
    return f"{'/'.join(map(segment, request.scope['path'].strip('/').split('/')))}{query and '?'}{query}"
