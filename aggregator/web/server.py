"""The page's socket and thread. The web libraries are imported in that thread, so that no round waits for them."""

import errno
import importlib.util
import logging
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from aggregator.config import Config, Web
from hb_runtime.errors import how_to_install

from .health import HealthMonitor

if TYPE_CHECKING:
    from starlette.types import ASGIApp

log = logging.getLogger(__name__)

LIBRARIES = ("starlette", "uvicorn", "jinja2", "prometheus_client")
SWITCH_INTERVAL = 0.001  # seconds for which the page may keep the interpreter from a round; Python's default is 0.005
STOP_WAIT = 0.5  # seconds for requests under way, when the program stops


@contextmanager
def serving(config: Config, web: Web, health: HealthMonitor) -> Iterator[None]:
    """Whatever keeps the page from starting is logged in one line, and the gateway goes on without it."""

    def app() -> "ASGIApp":
        from .app import make_app

        return make_app(config, web, health)

    listener = _try_to_listen(config, web)
    with in_thread(app, web, listener, proxied=True) if listener else nullcontext():
        yield


def bind(web: Web) -> socket.socket:
    family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
    return socket.create_server((web.host, web.port), family=family, dualstack_ipv6=web.host == "::")


@contextmanager
def in_thread(app: Callable[[], "ASGIApp"], web: Web, listener: socket.socket, *, proxied: bool) -> Iterator[None]:
    """Serve a page beside the program's loop. If `proxied`, a local proxy's headers are believed."""
    host = "localhost" if web.host in ("0.0.0.0", "::") else web.host
    elsewhere = "" if host == web.host else " and at this machine's other addresses"
    log.info("the page is at http://%s/%s", Web(host, listener.getsockname()[1]), elsewhere)
    server = None

    def run() -> None:
        nonlocal server
        with listener:
            try:
                import uvicorn

                page = app()
            except ImportError as error:
                log.warning("no page: %s; to mend it, %s", error, how_to_install("web"))
                return
            options = uvicorn.Config(
                page,
                log_config=None,
                log_level="error",
                lifespan="off",
                ws="none",
                server_header=False,
                proxy_headers=proxied,
            )
            server = uvicorn.Server(options)
            server.run([listener])

    sys.setswitchinterval(SWITCH_INTERVAL)
    thread = threading.Thread(target=run, name="web", daemon=True)
    thread.start()
    try:
        yield
    finally:
        logging.getLogger("uvicorn.error").disabled = True  # it would log each request cut short as a crash
        if server:
            server.should_exit = server.force_exit = True
            thread.join(STOP_WAIT)


def _try_to_listen(config: Config, web: Web) -> socket.socket | None:
    if not all(map(importlib.util.find_spec, LIBRARIES)):
        log.info("no page without the extra web; %s", how_to_install("web"))
        return None
    try:
        return bind(web)
    except (OSError, ValueError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            other = Web(web.host, web.port % 65535 + 1)
            log.warning('no page: another program listens on %s; set web = "%s" in %s', web, other, config.path)
        else:
            log.warning("no page: cannot listen on %s (%s); check web in %s", web, error, config.path)
        return None
