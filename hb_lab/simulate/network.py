"""Machines, their clocks and a broker between them, all on virtual time."""

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from random import Random

from hb_runtime.environment import Environment
from hb_runtime.loop import Node, Router
from hb_runtime.mqtt.link import OFFLINE
from hb_runtime.virtual_time import LONG_AGO
from protocol.errors import Displaced

from .disk import Crash, Disk, InMemory

LATENCY = 0.002  # seconds, of a message that nothing holds up
ENDS = ("stops", "is killed", "loses power")
GOING_BACK = ("is wiped", "is restored")  # how those events begin


@dataclass(frozen=True)
class Weather:
    """The chance that a message meets each fate. Delays reorder."""

    loss: float = 0.0
    duplication: float = 0.0
    delay: float = 0.0


@dataclass(eq=False)
class Host:
    """A machine with one program."""

    name: str
    disk: Disk
    assemble: Callable[[Environment], Node]
    will: str
    node: Node | None = None  # while the program runs
    router: Router = field(default_factory=lambda: Router([]))
    linked: bool = False  # as far as the program knows
    cut_off: bool = False
    backlog: list[Callable[[], None]] | None = None  # what awaits it, while it is suspended
    booted: float = 0.0
    skew: float = 0.0  # of its wall clock
    displaced: bool = False
    due: float = math.inf
    worked: float = 0.0  # seconds that the present step has taken; its program sees them pass, and nobody else does
    stalls_for: float = 0.0  # seconds, just after it next opens a round
    hung_rules: list[Callable[[], None]] | None = None  # the calls that wait, while its Python rule hangs

    @property
    def reachable(self) -> bool:
        return self.linked and not self.cut_off


class Observer:
    """Hears of everything that happens."""

    def published(self, host: Host, topic: str, payload: bytes) -> None: ...
    def arrived(self, host: Host, topic: str, payload: bytes) -> None:
        """It is in the program's socket, which a suspended program reads later."""

    def received(self, host: Host, topic: str, payload: bytes) -> None:
        """The program has taken it in, and lives."""

    def stepped(self, host: Host) -> None: ...
    def befell(self, host: Host | None, event: str) -> None:
        """None is the broker."""


class Network:
    """Runs the simulated machines, and carries the messages between them."""

    def __init__(self, random: Random) -> None:
        self.now, self.random, self.weather = 0.0, random, Weather()
        self.hosts: list[Host] = []
        self.observers: list[Observer] = []
        self.listeners: dict[str, Callable[[bytes], None]] = {}
        self.tally: Counter[str] = Counter()
        self.story: list[str] = []
        self.broker_up = True
        self._retained: dict[str, bytes] = {}
        self._agenda: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._agenda, (self.now + seconds, next(self._order), action))

    def run(self, seconds: float) -> None:
        end = self.now + seconds
        while True:
            host = min(self.hosts, key=lambda each: each.due)
            due = min(host.due, self._agenda[0][0] if self._agenda else math.inf)
            if due > end:
                break
            self.now = max(self.now, due)
            if host.due == due and host.node:
                self._step(host, host.node.wake)
            else:
                heapq.heappop(self._agenda)[2]()
        self.now = end

    def note(self, host: Host | None, event: str, detail: str = "") -> None:
        self.story.append(f"{self.now:9.3f} s  {host.name if host else 'broker'} {event} {detail}".rstrip())
        for observer in self.observers:
            observer.befell(host, event)

    def start(self, host: Host) -> None:
        if host.node is None:
            host.booted = self.now - self.random.uniform(0, 1000)
            env = Environment(
                partial(self._send, host),
                lambda: self.now - host.booted + host.worked,
                lambda: LONG_AGO + self.now + host.skew,
                partial(self.random.getrandbits, 48),
                partial(InMemory, host.disk),
            )
            self.note(host, "starts")
            self._step(host, lambda _now: self._boot(host, env))
            self.connect(host)

    def stop(self, host: Host) -> None:
        if host.node and host.backlog is None:
            self._step(host, host.node.stop)
            if host.node:
                host.disk.synced = host.disk.written
                self._end(host, "stops")

    def crash(self, host: Host, where: str = "") -> None:
        power_cut = self.random.random() < 0.6
        if power_cut:
            host.disk.written = host.disk.synced
        self.tally["power cuts" if power_cut else "kills"] += 1
        self._end(host, "loses power" if power_cut else "is killed", where)

    def connect(self, host: Host) -> None:
        if host.node and self.broker_up and not (host.linked or host.cut_off) and host.backlog is None:
            host.linked = True
            self.note(host, "connects")
            self._step(host, host.node.connected)
            for topic, payload in self._retained.items():
                self._hand(host, topic, payload, retained=True)

    def disconnect(self, host: Host) -> None:
        if host.linked:
            self._drop(host)
            self.note(host, "loses its link")
            if host.backlog is not None:
                host.backlog.append(partial(self._notice, host))
            else:
                self._notice(host)

    def suspend(self, host: Host) -> None:
        if host.node and host.backlog is None:
            host.backlog, host.due = [], math.inf
            self.note(host, "is suspended")

    def resume(self, host: Host) -> None:
        backlog, host.backlog = host.backlog, None
        if backlog is not None:
            self.note(host, "resumes")
            # The live loop reads for a moment, and then wakes what is overdue, though more may wait.
            wake: Callable[[], None] = partial(self._wake, host)
            for action in [*backlog[:1], wake, *backlog[1:], wake]:
                action()
            self.connect(host)

    def kill_broker(self) -> None:
        self.broker_up = False
        self._retained.clear()
        self.note(None, "loses its database")
        for host in self.hosts:
            self.disconnect(host)

    def start_broker(self) -> None:
        self.broker_up = True
        for host in self.hosts:
            self.later(self.random.uniform(0, 2), partial(self.connect, host))

    def publish(self, topic: str, payload: bytes) -> None:
        chance, weather = self.random.random, self.weather
        for _ in range(self.broker_up * (1 + self._meets(weather.duplication, "messages doubled"))):
            held_up = 60 ** (2 * chance() - 1) if self._meets(weather.delay, "messages delayed") else 0.0
            self.later(LATENCY + held_up, partial(self._deliver, topic, payload))

    def _meets(self, chance: float, fate: str) -> bool:
        met = self.random.random() < chance
        self.tally[fate] += met
        return met

    def _boot(self, host: Host, env: Environment) -> None:
        host.node = host.assemble(env)
        host.router = Router([host.node])

    def _send(self, host: Host, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> None:
        if host.reachable:
            for observer in self.observers:
                observer.published(host, topic, payload)
            if retain:
                self._retained[topic] = payload
            self.publish(topic, payload)
            if host.stalls_for and topic.endswith("/all"):
                self.later(LATENCY / 2, partial(self.suspend, host))
                self.later(host.stalls_for, partial(self.resume, host))
                host.stalls_for = 0.0
        host.disk.reach("after a send")

    def _deliver(self, topic: str, payload: bytes) -> None:
        if topic in self.listeners and self.broker_up and not self._meets(self.weather.loss, "messages lost"):
            self.listeners[topic](payload)
        for host in self.hosts:
            if host.reachable and host.router.match(topic) and not self._meets(self.weather.loss, "messages lost"):
                for observer in self.observers:
                    observer.arrived(host, topic, payload)
                if host.backlog is None:
                    self._hand(host, topic, payload)
                else:
                    host.backlog.append(partial(self._hand, host, topic, payload))

    def _hand(self, host: Host, topic: str, payload: bytes, *, retained: bool = False) -> None:
        for _, handler in host.router.match(topic):
            if host.node:
                self._step(host, partial(handler, topic, payload, retained), (topic, payload))

    def _wake(self, host: Host) -> None:
        if host.node:
            self._step(host, host.node.wake)

    def _notice(self, host: Host) -> None:
        if host.node:
            self._step(host, host.node.disconnected)

    def _step(self, host: Host, action: Callable[[float], None], message: tuple[str, bytes] | None = None) -> None:
        self.tally["steps"] += 1
        host.worked = 0.0
        try:
            action(self.now - host.booted)
        except Crash as crash:
            self.crash(host, str(crash))
        except Displaced:
            host.displaced = True
            self._end(host, "yields")
        else:
            host.due = host.node.next_wake() + host.booted + 1e-9 if host.node else math.inf
            for observer in self.observers:
                if message:
                    observer.received(host, *message)
                observer.stepped(host)

    def _end(self, host: Host, event: str, detail: str = "") -> None:
        self._drop(host)
        host.node, host.backlog, host.due, host.disk.fuse, host.hung_rules = None, None, math.inf, None, None
        self.note(host, event, detail)

    def _drop(self, host: Host) -> None:
        if host.linked:
            self.publish(host.will, OFFLINE)
        host.linked = False
