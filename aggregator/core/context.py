"""What every part of a task's core shares."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from aggregator.asking.house import House
from protocol import codec
from protocol.errors import BadMessage
from protocol.messages import Message
from protocol.topics import Send, Topics

from .changes import Changes
from .records import Store
from .settings import TaskSettings

log = logging.getLogger(__name__)


@dataclass
class Context:
    """Holds what the parts of one task share: its settings, its store, a way to send, and the time."""

    settings: TaskSettings
    topics: Topics
    store: Store
    send: Send
    wall: Callable[[], float]  # only to show times and to read the ones that people give; it orders nothing
    run: int
    clock: Callable[[], float]  # monotonic, only to divide long work into slices
    notifies: bool = False  # whether notices are sent as messages
    now: float = 0.0  # the task's running time in seconds, which stands still while the gateway is stopped
    labels: int = 0  # in the label log
    house: House = field(default_factory=House)
    dropped: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.changes = Changes(self.settings.changes_every)

    @property
    def name(self) -> str:
        return self.topics.task

    def tell_all(self, message: Message) -> None:
        self.send(self.topics["all"], codec.encode(message))

    def tell(self, agent: str, message: Message) -> None:
        self.send(self.topics.to_agent(agent), codec.encode(message))

    def drop(self, topic: str, bad: BadMessage) -> None:
        self.dropped[bad.reason] += 1
        log.warning("%s: dropped a message on %s (%s so far): %s", self.name, topic, self.dropped.total(), bad)
