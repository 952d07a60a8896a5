"""Real programs in one thread, joined by a broker in memory, on virtual time."""

import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from hb_runtime.environment import Environment
from hb_runtime.errors import Failure
from hb_runtime.loop import IdleNode, Loop, Node
from hb_runtime.store.on_disk import OnDisk

LONG_AGO = 946_684_800.0  # the start of 2000, so that no answer about a real time can mean a replayed round
PATIENCE = 30.0  # virtual seconds

_ids = itertools.count(1)


@dataclass(frozen=True, eq=False)
class Program:
    """A program that runs in a world."""

    nodes: Sequence[Node]
    cleanup: ExitStack


class _Repeated(IdleNode):
    """Does on the loop, in no virtual time, what a live program repeats in a thread."""

    def __init__(self, step: Callable[[], float], stopped: threading.Event) -> None:
        self._step, self._stopped, self._due = step, stopped, -math.inf

    def next_wake(self) -> float:
        return self._due

    def wake(self, now: float) -> None:
        self._due = math.inf if self._stopped.is_set() else now + self._step()


class World:
    """Feeds the programs' loop with virtual time, and with messages that arrive at once and in order."""

    def __init__(self, wall: float = LONG_AGO) -> None:
        self.now = 0.0
        self.wall_at_start = wall
        self.retained: dict[str, bytes] = {}
        self._listeners: dict[str, list[Callable[[bytes], object]]] = {}
        self._queue: deque[tuple[str, bytes]] = deque()
        self._set_programs([])

    def start(self, assemble: Callable[[Environment], Sequence[Node]]) -> Program:
        """`assemble` is a program's own, such as `partial(aggregator.run.assemble, config)`."""
        repeated: list[Node] = []
        env = Environment(
            self.publish,
            lambda: self.now,
            self.wall,
            lambda: next(_ids),
            partial(OnDisk, scratch=True),
            lambda step, stopped: repeated.append(_Repeated(step, stopped)),
        )
        with env.cleanup:
            program = Program([*assemble(env), *repeated], env.cleanup.pop_all())
        self._loop_of(repeated).wake()
        alone = self._loop_of(program.nodes)
        alone.set_connected(True)
        for topic, payload in list(self.retained.items()):
            alone.deliver(topic, payload, True)
        self._set_programs([*self._programs, program])
        self.settle()
        return program

    def stop(self, program: Program) -> None:
        self._set_programs([each for each in self._programs if each is not program])
        with program.cleanup:
            self._loop_of(program.nodes).stop()
        self.settle()

    def close(self) -> None:
        """Stop every program cleanly."""
        self._queue.clear()
        while self._programs:
            self.stop(self._programs[-1])

    def wall(self) -> float:
        return self.wall_at_start + self.now

    def listen(self, topic: str, listener: Callable[[bytes], object]) -> None:
        """Hear what is published on one topic, without wildcards."""
        self._listeners.setdefault(topic, []).append(listener)

    def publish(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> None:
        """It is delivered by the next `settle` or `run`."""
        if retain:
            self.retained[topic] = payload
        self._queue.append((topic, payload))

    def settle(self) -> None:
        while self._queue:
            topic, payload = self._queue.popleft()
            self._loop.deliver(topic, payload, False)
            for listener in self._listeners.get(topic, ()):
                listener(payload)

    def run(self, seconds: float) -> None:
        end = self.now + seconds
        self.settle()
        while (due := self._loop.next_wake()) <= end:
            self.now = max(self.now, due)
            self._loop.wake()
            self.settle()
        self.now = end

    def call(self, action: Callable[[], None]) -> None:
        """Act on a program from outside its loop, as one of its threads would."""
        self._loop.call(action)
        self.settle()

    def run_until(self, wall: float) -> None:
        if wall > self.wall():
            self.run(wall - self.wall())

    def wait(self, done: Callable[[], object]) -> None:
        """Let as little time pass as it takes. Raises Failure."""
        give_up = self.now + PATIENCE
        self.settle()
        while not done():
            if (due := self._loop.next_wake()) > give_up:
                raise Failure("the programs have stopped answering; is there temporary disk space for their state?")
            self.run(max(0.0, due - self.now))

    def _set_programs(self, programs: list[Program]) -> None:
        self._programs = programs
        self._loop = self._loop_of([node for program in programs for node in program.nodes])

    def _loop_of(self, nodes: Sequence[Node]) -> Loop:
        return Loop(nodes, lambda: self.now, strict=True)
