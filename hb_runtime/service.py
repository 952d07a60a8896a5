"""Living as a service: signals, a log that cannot flood, and systemd's watchdog."""

import logging
import os
import signal
import socket
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from types import FrameType

from .loop import Loop, Node
from .mqtt.link import Link

LOG_BURST = 10  # lines of one kind in a period; the rest are counted
LOG_PERIOD = 60.0  # seconds
LOG_LINE = 600  # characters


class RateLimit(logging.Filter):
    """Lets a few lines of each format string through, on one line each, and then says how many it held back."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock = clock
        self._periods: dict[tuple[str, int], tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        kind, now = (record.pathname, record.lineno), self._clock()
        start, count = self._periods.get(kind, (now, 0))
        held_back = 0
        if now - start >= LOG_PERIOD:
            start, count, held_back = now, 0, max(0, count - LOG_BURST)
        self._periods[kind] = start, count + 1
        if count >= LOG_BURST:
            return False
        line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in record.getMessage()[:LOG_LINE])
        record.msg, record.args = line + (f" (and {held_back} more like it)" if held_back else ""), None
        return True


def start_logging(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(RateLimit())
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    handler.setFormatter(logging.Formatter(f"{stamp}%(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.DEBUG if os.environ.get("HB_DEBUG") else level, handlers=[handler], force=True)


class Service:
    """Runs a program's loop until SIGTERM, SIGINT or SIGHUP. Make it first: it catches them from then on."""

    def __init__(self) -> None:
        self.stopping = False
        self._link: Link | None = None
        self._calls: deque[Callable[[], None]] = deque()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, self._on_signal)
        start_logging()
        with suppress(ImportError, ValueError, OSError):  # each database takes five descriptors
            import resource

            most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def soon(self, action: Callable[[], None]) -> None:
        """Have the loop make a call at once. Safe from any thread."""
        self._calls.append(action)
        if self._link:
            self._link.interrupt()

    def run(self, link: Link, nodes: Sequence[Node], fatal: tuple[type[Exception], ...]) -> None:
        self.run_loop(link, Loop(nodes, fatal=fatal))

    def run_loop(self, link: Link, loop: Loop, until: Callable[[], bool] = lambda: False) -> None:
        """`until` ends this run without a signal, for a program that goes on with another link."""
        self._link = link
        link.filters = loop.filters
        feed_every, fed = int(os.environ.get("WATCHDOG_USEC", 10**9)) / 3e6, 0.0
        _notify("READY=1")
        try:
            while not (self.stopping or until()):
                loop.turn(link, feed_every)
                for _ in range(len(self._calls)):
                    loop.call(self._calls.popleft())
                if time.monotonic() - fed >= feed_every / 2:
                    fed = time.monotonic()
                    _notify("WATCHDOG=1")
        finally:
            if self.stopping:
                _notify("STOPPING=1")
            with closing(link):
                loop.stop()

    def _on_signal(self, _number: int, _frame: FrameType | None) -> None:
        self.stopping = True
        if self._link:
            self._link.interrupt()


def _notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
