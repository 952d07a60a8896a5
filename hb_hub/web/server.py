"""The page's socket and thread, which outlast every change of the config."""

import asyncio
import logging
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from aggregator.config import Web
from aggregator.web.app import make_app
from aggregator.web.server import STOP_WAIT, SWITCH_INTERVAL
from hb_hub.hub import Hub, Running
from hb_hub.sources import Sources
from hb_runtime.errors import Failure

from .routes import routes

log = logging.getLogger(__name__)

STARTING_WAIT = 0.02  # seconds between looks at whether the nodes have started

Wrapper = Callable[[ASGIApp], ASGIApp]


def listen(web: Web) -> socket.socket:
    family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
    try:
        return socket.create_server((web.host, web.port), family=family, dualstack_ipv6=web.host == "::")
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "the host is not known"
        way_out = f"name another address, as in --web 127.0.0.1:{web.port % 65535 + 1}"
        raise Failure(f"cannot serve the page at {web} ({cause}); {way_out}") from error


@contextmanager
def serving(hub: Hub, sources: Sources, web: Web, listener: socket.socket, wrap: Wrapper) -> Iterator[None]:
    sys.setswitchinterval(SWITCH_INTERVAL)
    options = uvicorn.Config(
        wrap(_CurrentApp(hub, sources, web)),
        log_config=None,
        log_level="error",
        lifespan="off",
        ws="none",
        server_header=False,
        proxy_headers=False,  # or a header could pass for the Supervisor's address
    )
    server = uvicorn.Server(options)
    thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
    host = "localhost" if web.host in ("0.0.0.0", "::") else web.host
    log.info("the page is at http://%s/", Web(host, listener.getsockname()[1]))
    thread.start()
    try:
        yield
    finally:
        logging.getLogger("uvicorn.error").disabled = True  # it would log each request cut short as a crash
        server.should_exit = server.force_exit = True
        thread.join(STOP_WAIT)


class _CurrentApp:
    """Hands each request to the gateway's page for the config that runs, and holds it back during a change."""

    _app: ASGIApp

    def __init__(self, hub: Hub, sources: Sources, web: Web) -> None:
        self._hub, self._sources, self._web = hub, sources, web
        self._made_for: Running | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        while self._hub.starting or self._hub.switching:
            await asyncio.sleep(STARTING_WAIT)
        if (running := self._hub.running) is not self._made_for:
            self._sources.configs = running.configs
            extension = partial(routes, self._hub, running.configs, self._sources)
            self._app = make_app(running.configs.gateway, self._web, running.health, extension)
            self._made_for = running
        await self._app(scope, receive, send)
