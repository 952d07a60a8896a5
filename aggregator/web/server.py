"""The page's socket and thread. The web libraries are imported in that thread, so that no round waits for them."""

import errno
import importlib.util
import logging
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from aggregator.config import Config, Web
from hb_runtime.errors import how_to_install

from .health import HealthMonitor

if TYPE_CHECKING:
    import uvicorn

log = logging.getLogger(__name__)

LIBRARIES = ("starlette", "uvicorn", "jinja2", "prometheus_client")
SWITCH_INTERVAL = 0.001  # seconds for which the page may keep the interpreter from a round; Python's default is 0.005
STOP_WAIT = 0.5  # seconds for requests under way, when the gateway stops


@contextmanager
def serving(config: Config, web: Web, health: HealthMonitor) -> Iterator[None]:
    """Whatever keeps the page from starting is logged in one line, and the gateway goes on without it."""
    listener = _listen(config, web)
    if listener is None:
        yield
        return
    sys.setswitchinterval(SWITCH_INTERVAL)
    thread = _Thread(config, web, health, listener)
    thread.start()
    try:
        yield
    finally:
        logging.getLogger("uvicorn.error").disabled = True  # it would log each request cut short as a crash
        if thread.server:
            thread.server.should_exit = thread.server.force_exit = True
            thread.join(STOP_WAIT)


def _listen(config: Config, web: Web) -> socket.socket | None:
    if not all(map(importlib.util.find_spec, LIBRARIES)):
        log.info("no page without the extra web; %s", how_to_install("web"))
        return None
    family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
    try:
        listener = socket.create_server((web.host, web.port), family=family, dualstack_ipv6=web.host == "::")
    except (OSError, ValueError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            other = Web(web.host, web.port % 65535 + 1)
            log.warning('no page: another program listens on %s; set web = "%s" in %s', web, other, config.path)
        else:
            log.warning("no page: cannot listen on %s (%s); check web in %s", web, error, config.path)
        return None
    host = "localhost" if web.host in ("0.0.0.0", "::") else web.host
    elsewhere = "" if host == web.host else " and at this machine's other addresses"
    log.info("the page is at http://%s/%s", Web(host, listener.getsockname()[1]), elsewhere)
    return listener


class _Thread(threading.Thread):
    """Serves the page beside the gateway's loop."""

    def __init__(self, config: Config, web: Web, health: HealthMonitor, listener: socket.socket) -> None:
        super().__init__(name="web", daemon=True)
        self.server: uvicorn.Server | None = None
        self._config, self._web, self._health, self._listener = config, web, health, listener

    def run(self) -> None:
        with self._listener:
            try:
                import uvicorn

                from .app import make_app
            except ImportError as error:
                log.warning("no page: %s; to mend it, %s", error, how_to_install("web"))
                return
            app = make_app(self._config, self._web, self._health)
            options = uvicorn.Config(
                app, log_config=None, log_level="error", lifespan="off", ws="none", server_header=False
            )
            self.server = uvicorn.Server(options)
            self.server.run([self._listener])
