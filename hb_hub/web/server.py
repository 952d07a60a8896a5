"""The page's socket and thread, which outlast every change of the config."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from starlette.types import ASGIApp, Receive, Scope, Send

from aggregator.config import Web
from aggregator.web.app import make_app
from aggregator.web.server import bind, in_thread
from hb_hub.hub import Hub, Running
from hb_hub.sources import Sources
from hb_runtime.errors import Failure

from .routes import routes

STARTING_WAIT = 0.02  # seconds between looks at whether the nodes have started

Wrapper = Callable[[ASGIApp], ASGIApp]


def listen(web: Web) -> socket.socket:
    try:
        return bind(web)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "the host is not known"
        way_out = f"name another address, as in --web 127.0.0.1:{web.port % 65535 + 1}"
        raise Failure(f"cannot serve the page at {web} ({cause}); {way_out}") from error


def serving(
    hub: Hub, sources: Sources, web: Web, listener: socket.socket, wrap: Wrapper
) -> AbstractContextManager[None]:
    """No proxy's header is believed, or one could pass for the Supervisor's address."""
    return in_thread(lambda: wrap(_CurrentApp(hub, sources, web)), web, listener, proxied=False)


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
