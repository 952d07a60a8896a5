"""The stage of real processes on a real broker, which makes the same decisions as the one in memory."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from hb_runtime.errors import Failure
from hb_runtime.mqtt.broker import Broker
from hb_runtime.mqtt.link import Change, Link
from hb_runtime.processes import Processes
from protocol import public
from protocol.topics import DEFAULT_PREFIX, Topics
from protocol.votes import Reading

from .plan import ReplayPlan
from .stage import Stage

PROCESSES = 4  # of agents, at most
CONNECT_WAIT = 5.0  # seconds
PATIENCE = 50.0  # seconds for any one step; less than the deadline, so that no round closes without an agent


@contextmanager
def over_broker(plan: ReplayPlan, broker: Broker) -> Iterator[Stage]:
    topics = Topics(DEFAULT_PREFIX, f"replay-{os.urandom(4).hex()}")  # clear of live tasks on the same broker
    with closing(Link(broker, quiet=True)) as link:
        try:
            with closing(Processes()) as processes:
                yield _OverBroker(plan, topics, link, processes)
        finally:
            retained = [topics[leaf] for leaf in ("decision", "state", "questions", "gateway")]
            for topic in (*retained, *map(topics.availability, [None, *list(plan.devices)[:PROCESSES]])):
                link.send(topic, b"", qos=1, retain=True)


class _OverBroker(Stage):
    """Plays rows to real agent and gateway processes."""

    def __init__(self, plan: ReplayPlan, topics: Topics, link: Link, processes: Processes) -> None:
        super().__init__(plan, topics)
        self._link, self._processes = link, processes
        self._rows = {name: f"hb-lab/{topics.task}/{name}" for name in plan.devices}
        link.filters = list(self._listeners)
        link.wait_until_up(CONNECT_WAIT)
        top, names = {"broker": str(link.broker)}, list(plan.devices)
        if module := plan.settings.learner.rpartition(":")[0]:  # agents take it only from beside their config
            shutil.copy(f"{module}.py", processes.folder)
        processes.run("aggregator", "gateway", top | {"web": False, "task": {topics.task: plan.task}})
        for at in range(min(PROCESSES, len(names))):
            agents = {name: plan.agent(name, topics.task, self._rows[name]) for name in names[at::PROCESSES]}
            processes.run("edge_agent", f"agents-{at + 1}", top | {"agent": agents})
        self._wait(self._is_ready)

    def _show(self, key: str, values: Reading) -> None:
        for name, device in self._plan.devices.items():
            self._send(self._rows[name], public.encode({"key": key, "values": [*map(values.get, device.columns)]}))

    def _send(self, topic: str, payload: bytes) -> None:
        self._link.send(topic, payload)

    def _wait(self, done: Callable[[], bool]) -> None:
        give_up = time.monotonic() + PATIENCE
        while not done():
            for event in self._link.poll(0.2):
                if isinstance(event, Change):
                    raise Failure(f"the broker at {self._link.broker} went away; start the replay again")
                if listener := self._listeners.get(event.topic):
                    listener(event.payload)
            self._processes.check()
            if time.monotonic() > give_up:
                raise Failure(f"nothing came for {PATIENCE:.0f} s; does {self._link.broker} allow hb/# and hb-lab/#?")
