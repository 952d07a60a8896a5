"""A site of real processes on a real broker, with the methods that a World has on virtual time."""

import time
from collections.abc import Callable, Iterable, Mapping

from hb_runtime.errors import Failure
from hb_runtime.mqtt.broker import Broker
from hb_runtime.mqtt.link import Change, Link, Received
from hb_runtime.processes import Processes

CONNECT_WAIT = 5.0  # seconds


class LiveSite(Processes):
    """Starts gateways and agents as processes, and is a client of their broker that hears `filters`."""

    patience = 50.0  # seconds for any one step

    def __init__(self, broker: Broker, filters: Iterable[str] = ()) -> None:
        self._link = Link(broker, quiet=True)
        self._link.filters = list(filters)
        self._link.wait_until_up(CONNECT_WAIT)
        self._listeners: dict[str, Callable[[bytes], object]] = {}
        self.url, self.wall = str(broker), time.time
        super().__init__()

    def gateway(self, tasks: Mapping[str, object], name: str = "gateway", web: str | bool = False) -> None:
        self.run("aggregator", name, {"broker": self.url, "web": web, "task": tasks})

    def agents(self, name: str, tables: Mapping[str, object]) -> None:
        self.run("edge_agent", name, {"broker": self.url, "agent": tables})

    def listen(self, topic: str, listener: Callable[[bytes], object]) -> None:
        self._listeners[topic] = listener

    def publish(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> None:
        self._link.send(topic, payload, qos=qos, retain=retain)

    def idle(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._poll(left)

    def wait(self, done: Callable[[], object]) -> None:
        give_up = time.monotonic() + self.patience
        while not done():
            if not self._poll(0.2):
                self.check()
            if time.monotonic() > give_up:
                raise Failure(f"nothing came for {self.patience:.0f} s; does {self.url} allow hb/# and hb-lab/#?")

    def close(self) -> None:
        super().close()
        self._link.close()

    def hear(self, message: Received) -> None:
        if listener := self._listeners.get(message.topic):
            listener(message.payload)

    def _poll(self, timeout: float) -> bool:
        events = self._link.poll(timeout)
        for event in events:
            if isinstance(event, Change):
                raise Failure(f"the broker at {self.url} went away; start again")
            self.hear(event)
        return bool(events)
