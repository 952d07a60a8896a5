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
READ_FIRST = 0.04  # seconds for which a node that is due waits, while messages that came earlier are read

Handler = Callable[[str, bytes, bool, float], None]
"""Takes a topic, a payload, whether it was retained, and the monotonic time."""


class Node(Protocol):
    """A part of a program that acts on messages and on the time."""

    @property
    def routes(self) -> Mapping[str, Handler]:
        """Topic filters, and who takes their messages."""

    def connected(self, now: float) -> None: ...
    def disconnected(self, now: float) -> None: ...
    def wake(self, now: float) -> None: ...
    def next_wake(self) -> float: ...
    def stop(self, now: float) -> None: ...


class IdleNode:
    """A base for nodes that need only some of a node's methods. The others do nothing."""

    routes: Mapping[str, Handler] = {}

    def connected(self, now: float) -> None: ...
    def disconnected(self, now: float) -> None: ...
    def wake(self, now: float) -> None: ...
    def stop(self, now: float) -> None: ...
    def next_wake(self) -> float:
        return math.inf


class Router:
    """Finds the handlers that want a topic, each with the index of its node."""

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


def _end(_node: Node | None, failure: Failure) -> None:
    raise failure


class Loop:
    """Hands messages and the time to nodes. A live program feeds it from a link, and a tool from memory.

    An exception from a node is logged and the other nodes go on, unless it is a Failure or one of `fatal`, which
    goes to `failed` as a Failure, and by default is raised. A `strict` loop lets every exception through as it is.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        now: Callable[[], float] = time.monotonic,
        *,
        fatal: tuple[type[Exception], ...] = (),
        strict: bool = False,
        failed: Callable[[Node | None, Failure], None] = _end,
    ) -> None:
        self._now, self._fatal, self._strict, self._failed = now, fatal, strict, failed
        self._past_retained: set[int] = set()  # nodes that have had the retained messages of this connection
        self._set_nodes(nodes)

    def replace(self, nodes: Sequence[Node], link: Link) -> list[Node]:
        """Go on with other nodes, and return the new ones. Those that stay notice nothing; stop the others first."""
        before = set(map(id, self._nodes))
        self._past_retained = {index for index, node in enumerate(nodes) if id(node) in before}
        new = {index: node for index, node in enumerate(nodes) if index not in self._past_retained}
        self._set_nodes(nodes)
        link.follow(self.filters, again=[topic for node in new.values() for topic in node.routes])
        for index, node in new.items() if link.up else ():
            self._call(index, node.connected)
        return list(new.values())

    def turn(self, link: Link, timeout: float = math.inf) -> None:
        """Wait until the link has news or a node is due, and act on that."""
        self._read(link, min(timeout, self.next_wake() - self._now()))
        if self.next_wake() <= (noticed := self._now()):
            while link.was_readable and self._now() < noticed + READ_FIRST:
                self._read(link, 0)
            self.wake()

    def set_connected(self, connected: bool) -> None:
        self._past_retained.clear()
        for index, node in enumerate(self._nodes):
            self._call(index, node.connected if connected else node.disconnected)

    def deliver(self, topic: str, payload: bytes, retained: bool) -> None:
        for index, handler in self._router.match(topic):
            if not (retained and index in self._past_retained):
                self._call(index, handler, topic, payload, retained)

    def next_wake(self) -> float:
        return min(self._due, default=math.inf)

    def wake(self) -> None:
        """Wake the nodes that are due."""
        if self.next_wake() <= (now := self._now()):
            for index, due in enumerate(self._due):
                if due <= now and not self._call(index, self._nodes[index].wake):
                    self._due[index] = max(self._due[index], now + 0.1)  # do not spin on a wake that keeps failing

    def call(self, action: Callable[[], None]) -> None:
        """Make a call that another thread has asked for."""
        self._call(None, lambda now: action())
        self._due = [node.next_wake() for node in self._nodes]

    def stop(self) -> None:
        for index, node in enumerate(self._nodes):
            self._call(index, node.stop)

    def _set_nodes(self, nodes: Sequence[Node]) -> None:
        self._nodes, self._router = nodes, Router(nodes)
        self._due = [node.next_wake() for node in nodes]
        self.filters = list(self._router.filters)

    def _read(self, link: Link, timeout: float) -> None:
        for event in link.poll(timeout):
            if isinstance(event, Change):
                self.set_connected(event is Change.UP)
            else:
                self.deliver(*event)

    def _call(self, index: int | None, action: Callable[..., None], *arguments: object) -> bool:
        try:
            action(*arguments, self._now())
        except Exception as error:
            if self._strict:
                raise
            if isinstance(error, (Failure, *self._fatal)):
                failure = error if isinstance(error, Failure) else Failure(str(error))
                self._failed(None if index is None else self._nodes[index], failure)
            else:
                log.error("internal error, going on: %r", error, exc_info=log.isEnabledFor(logging.DEBUG))
            return False
        finally:
            if index is not None:
                self._due[index] = self._nodes[index].next_wake()
        return True
