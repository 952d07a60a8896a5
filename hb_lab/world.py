"""The real cores and stores in one thread, joined by a broker in memory, on virtual time."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from hb_runtime.loop import Handler, Node, Router
from hb_runtime.store.on_disk import OnDisk
from hb_runtime.surroundings import Surroundings

LONG_AGO = 946_684_800.0  # the start of 2000, so that no answer about a real time can mean a replayed round

_ids = itertools.count(1)


@dataclass(frozen=True, eq=False)
class Program:
    nodes: Sequence[Node]
    cleanup: ExitStack


class World:
    """Messages arrive at once and in order. Closing it stops its programs cleanly."""

    def __init__(self, wall: float = LONG_AGO) -> None:
        self.now = 0.0
        self.wall_at_start = wall
        self.retained: dict[str, bytes] = {}
        self._programs: list[Program] = []
        self._router = Router([])
        self._nodes: list[Node] = []
        self._listeners: dict[str, list[Handler]] = {}
        self._handlers: dict[str, list[Handler]] = {}  # by topic, worked out on first use
        self._queue: deque[tuple[str, bytes]] = deque()

    def start(self, assemble: Callable[[Surroundings], Sequence[Node]]) -> Program:
        """`assemble` is a program's own, such as `partial(aggregator.run.assemble, config)`."""
        around = Surroundings(
            self.publish, lambda: self.now, self.wall, lambda: next(_ids), partial(OnDisk, scratch=True)
        )
        with around.cleanup:
            program = Program(assemble(around), around.cleanup.pop_all())
        self._set_programs([*self._programs, program])
        for node in program.nodes:
            node.connected(self.now)
        router = Router(program.nodes)
        for topic, payload in list(self.retained.items()):
            for _, handler in router.match(topic):
                handler(topic, payload, True, self.now)
        self.settle()
        return program

    def stop(self, program: Program) -> None:
        self._set_programs([each for each in self._programs if each is not program])
        with program.cleanup:
            for node in program.nodes:
                node.stop(self.now)
        self.settle()

    def close(self) -> None:
        self._queue.clear()
        while self._programs:
            self.stop(self._programs[-1])

    def wall(self) -> float:
        return self.wall_at_start + self.now

    def listen(self, topic: str, listener: Callable[[bytes], object]) -> None:
        """Hear what is published on one topic, without wildcards."""

        def handler(_topic: str, payload: bytes, _retained: bool, _now: float) -> None:
            listener(payload)

        self._listeners.setdefault(topic, []).append(handler)
        self._handlers.clear()

    def publish(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> None:
        """It is delivered by the next `settle` or `run`."""
        if retain:
            self.retained[topic] = payload
        self._queue.append((topic, payload))

    def settle(self) -> None:
        while self._queue:
            topic, payload = self._queue.popleft()
            if topic not in self._handlers:
                routed = [handler for _, handler in self._router.match(topic)]
                self._handlers[topic] = routed + self._listeners.get(topic, [])
            for handler in self._handlers[topic]:
                handler(topic, payload, False, self.now)

    def run(self, seconds: float) -> None:
        end = self.now + seconds
        self.settle()
        while (due := min([node.next_wake() for node in self._nodes], default=math.inf)) <= end:
            self.now = max(self.now, due)
            for node in self._nodes:
                if node.next_wake() <= self.now:
                    node.wake(self.now)
            self.settle()
        self.now = end

    def _set_programs(self, programs: list[Program]) -> None:
        self._programs = programs
        self._nodes = [node for program in programs for node in program.nodes]
        self._router = Router(self._nodes)
        self._handlers.clear()
