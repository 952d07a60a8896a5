"""From a command's options to a running hub: its files, its broker and its page."""

import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from aggregator.config import Web
from hb_runtime.errors import BadInput, Failure
from hb_runtime.mqtt.local_broker import LOOPBACK, local_broker
from hb_runtime.service import Service
from hb_runtime.store import state_files

from . import state
from .config_files import Draft, finish_writing
from .hub import Hub
from .sources import Sources
from .web.server import Wrapper, listen, serving

log = logging.getLogger(__name__)


def run(folder: Path, edit: Callable[[Draft], None], web: Web | None = None, wrap: Wrapper = lambda app: app) -> None:
    """`edit` puts the command's options into the files. `web` is in place of the address that those have."""
    service = Service()
    with ExitStack() as stack:
        stack.enter_context(_holding(folder))
        finish_writing(folder)
        edit(draft := Draft(folder))
        configs = draft.check()
        if (web := web or configs.gateway.web) is None:
            raise BadInput(f"{configs.gateway.path}: web: the hub needs its page; remove that line, or give --web")
        listener = stack.enter_context(listen(web))
        if "broker" not in draft.gateway:
            stack.enter_context(_own_broker(configs.gateway.broker.port))
            if configs.gateway.home_assistant:
                log.warning("tasks appear in Home Assistant only over its own broker; name that with --broker")
        configs.write(folder)
        state.tidy(configs)
        hub = Hub(configs, service)
        sources = stack.enter_context(closing(Sources(configs)))
        stack.enter_context(serving(hub, sources, web, listener, wrap))
        hub.run()


@contextmanager
def _holding(folder: Path) -> Iterator[None]:
    """Two hubs would overwrite each other's changes."""
    try:
        lock = state_files.lock(folder / ".hub")
    except Failure:
        raise Failure(f"another hub runs in {folder}; stop it, or name another folder") from None
    with closing(lock):
        yield


@contextmanager
def _own_broker(port: int) -> Iterator[None]:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        way_out = "if that is your broker, add --broker mqtt://localhost"
        raise Failure(f"cannot start a broker, as another program listens on {LOOPBACK}:{port}; {way_out}") from None
    with local_broker(port) as (broker, name):
        log.info("started a broker (%s) at %s, which only this machine can reach", name, broker)
        yield
