"""The one thread that owns a program's state: it hands messages and the time to its nodes."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Protocol

from paho.mqtt.matcher import MQTTMatcher

from .errors import Failure
from .mqtt.link import Change, Link

log = logging.getLogger(__name__)

ROUTES_KEPT = 1024  # topics whose handlers need not be looked for again

Handler = Callable[[str, bytes, bool, float], None]
"""Takes a topic, a payload, whether it was retained, and the monotonic time."""


class Node(Protocol):
    @property
    def routes(self) -> Mapping[str, Handler]:
        """Topic filters, and who takes their messages."""

    def connected(self, now: float) -> None: ...
    def disconnected(self, now: float) -> None: ...
    def wake(self, now: float) -> None: ...
    def next_wake(self) -> float: ...
    def stop(self, now: float) -> None: ...


class Router:
    """Which handlers want a topic, each with the index of its node."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.filters: dict[str, list[tuple[int, Handler]]] = {}
        self._matcher = MQTTMatcher()  # type: ignore[no-untyped-call]
        self.match = lru_cache(ROUTES_KEPT)(self._match)
        for index, node in enumerate(nodes):
            for topic, handler in node.routes.items():
                self._matcher[topic] = self.filters.setdefault(topic, [])
                self.filters[topic].append((index, handler))

    def _match(self, topic: str) -> list[tuple[int, Handler]]:
        return [each for found in self._matcher.iter_match(topic) for each in found]  # type: ignore[no-untyped-call]


class Loop:
    def __init__(self, link: Link, nodes: Sequence[Node], fatal: tuple[type[Exception], ...] = ()) -> None:
        """An exception from a node is logged and the rest go on, unless it is a Failure or one of `fatal`."""
        self._link, self._nodes, self._fatal = link, nodes, fatal
        self._router = Router(nodes)
        self._due = [node.next_wake() for node in nodes]
        link.filters = list(self._router.filters)

    def turn(self, timeout: float = math.inf) -> None:
        for event in self._link.poll(min(timeout, min(self._due) - time.monotonic())):
            if isinstance(event, Change):
                for index, node in enumerate(self._nodes):
                    self._call(index, node.connected if event is Change.UP else node.disconnected)
            else:
                for index, handler in self._router.match(event.topic):
                    self._call(index, handler, *event)
        now = time.monotonic()
        if min(self._due) <= now:
            for index, due in enumerate(self._due):
                if due <= now and not self._call(index, self._nodes[index].wake):
                    self._due[index] = max(self._due[index], now + 0.1)  # do not spin on a wake that keeps failing

    def stop(self) -> None:
        try:
            for index, node in enumerate(self._nodes):
                self._call(index, node.stop)
        finally:
            self._link.close()

    def _call(self, index: int, action: Callable[..., None], *arguments: object) -> bool:
        try:
            action(*arguments, time.monotonic())
        except Failure:
            raise
        except self._fatal as error:
            raise Failure(str(error)) from error
        except Exception as error:
            log.error("internal error, going on: %r", error, exc_info=log.isEnabledFor(logging.DEBUG))
            return False
        finally:
            self._due[index] = self._nodes[index].next_wake()
        return True
