"""What the benchmarks of live programs share: their processes, a client on their broker, and a room to sense."""

import json
import random
import urllib.request
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import psutil  # type: ignore[import-untyped]
from msgspec import to_builtins

from aggregator.config import load
from aggregator.queries import status_of
from hb_lab.live import LiveSite
from hb_runtime.errors import Failure
from hb_runtime.mqtt.broker import Broker
from hb_runtime.mqtt.link import Received
from hb_runtime.mqtt.local_broker import local_broker
from hb_runtime.processes import exit_on_signals

CLASSES = ("empty", "occupied")
FIELDS = ("co2", "light", "sound")
FULL_MEMORY = 600  # labels; more than the default learner keeps
MIB = 2**20

Listener = Callable[[str, bytes], object]


class Room:
    """Simulated. Its sensors are noisy enough that a learner's tree grows deep."""

    def __init__(self) -> None:
        self._random = random.Random(0)
        self.truth = CLASSES[0]

    def step(self) -> None:
        if self._random.random() < 0.2:
            self.truth = self._random.choice(CLASSES)

    def read(self) -> dict[str, float]:
        return {field: round(self._random.gauss(CLASSES.index(self.truth), 1), 3) for field in FIELDS}


def agent_table(task: str, topic: str) -> dict[str, Any]:
    return {"task": task, "sensor": {field: {"mqtt": f"room/{topic}", "field": field} for field in FIELDS}}


def fetch(url: str) -> bytes:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return bytes(reply.read())


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


class Rig(LiveSite):
    """Hears `hb/+/decision`, `question` and `receipt`, and the filters in `also`. A last level picks the listener."""

    patience = 120.0

    def __init__(self, broker: Broker, also: Iterable[str] = ()) -> None:
        super().__init__(broker, [*(f"hb/+/{leaf}" for leaf in ("decision", "question", "receipt")), *also])
        self.room = Room()
        self.listeners: dict[str, Listener] = {}

    def gateway(self, tasks: Mapping[str, Any], name: str = "gateway", web: str | bool = False) -> None:
        super().gateway({task: {"classes": CLASSES, **table} for task, table in tasks.items()}, name, web)

    def status(self, task: str, gateway: str = "gateway") -> dict[str, Any]:
        return to_builtins(status_of(load(self.folder / f"{gateway}.toml"), task))

    def cpu(self, name: str) -> float:
        """Seconds so far, in the program and in the kernel."""
        return float(sum(psutil.Process(self._children[name].pid).cpu_times()[:2]))

    def resident(self, name: str) -> float:
        """MiB."""
        return float(psutil.Process(self._children[name].pid).memory_info().rss / MIB)

    def written(self, name: str) -> int:
        """Bytes so far, for the disk."""
        return int(psutil.Process(self._children[name].pid).io_counters().write_bytes)

    def send(self, topic: str, payload: object = b"") -> None:
        self.publish(topic, payload if isinstance(payload, bytes) else json.dumps(payload).encode())

    def sense(self, topics: Iterable[str]) -> None:
        self.room.step()
        for topic in topics:
            self.send(f"room/{topic}", self.room.read())

    def trigger(self, task: str, key: str | None = None) -> dict[str, Any]:
        return self._request(f"hb/{task}/trigger", {"key": key} if key else b"", "decision")

    def answer(self, task: str, round: int) -> None:
        receipt = self._request(f"hb/{task}/answer", {"round": round, "class": self.room.truth}, "receipt")
        if not receipt["ok"]:
            raise Failure(f"the gateway refused an answer: {receipt['error']}")

    def gather(self, task: str, agents: int, gateway: str = "gateway") -> None:
        """Wait until the task is served, with that many agents in it."""

        def gathered() -> bool:
            self.idle(0.2)
            status = self.status(task, gateway)
            return bool(status["serving"]) and sum(each["online"] for each in status["agents"].values()) == agents

        self.wait(gathered)

    def teach(self, task: str, topics: Iterable[str], labels: int) -> None:
        for _ in range(labels):
            self.sense(topics)
            self.answer(task, self.trigger(task)["round"])

    def _request(self, topic: str, payload: object, leaf: str) -> dict[str, Any]:
        replies: list[bytes] = []
        self.listeners[leaf] = lambda _task, reply: replies.append(reply)
        self.send(topic, payload)
        self.wait(lambda: replies)
        del self.listeners[leaf]
        return dict(json.loads(replies[0]))

    def hear(self, message: Received) -> None:
        _, task, *_, leaf = message.topic.split("/")
        if (listener := self.listeners.get(leaf)) and not message.retained:
            listener(task, message.payload)


@contextmanager
def on_mosquitto(*also: str) -> Iterator[Rig]:
    exit_on_signals()
    with local_broker() as (broker, kind):
        if kind != "Mosquitto":
            raise Failure("the benchmarks need Mosquitto; install it")
        with closing(Rig(broker, also)) as rig:
            yield rig
