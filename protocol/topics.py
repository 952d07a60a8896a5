"""Every topic, and the names that may become part of one."""

import re
from dataclasses import dataclass
from typing import Literal, Protocol

from . import limits

DEFAULT_PREFIX = "hb"
LEVELS = 128  # of a topic; EMQX takes no more, and Mosquitto 200
UNFIT_IN_NAME = re.compile(r"[/\\+#]|^[_$. ]| $")

Leaf = Literal[
    "decision",
    "state",
    "change",
    "question",
    "questions",
    "answer",
    "receipt",
    "health",
    "alarm",
    "episode",
    "cycle",
    "reminder",
    "trust",
    "trigger",
    "set",
    "asking",
    "all",
    "gateway",
]


class Send(Protocol):
    """Publish a message, or drop it if the link is down."""

    def __call__(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> None: ...


def check_name(name: str) -> str:
    """A task's or an agent's name becomes one level of a topic."""
    if not 0 < len(name) <= limits.NAME_LENGTH or not name.isprintable() or UNFIT_IN_NAME.search(name):
        raise ValueError(
            f"{name[: limits.NAME_LENGTH]!r} cannot be a name; use 1 to {limits.NAME_LENGTH} characters "
            "without / \\ + or #, starting with a letter or a digit"
        )
    return name


def check_prefix(prefix: str) -> None:
    for level in prefix.split("/"):
        check_name(level)


def check_filter(topic: str) -> None:
    """A topic of some other device's, which may hold wildcards."""
    if not topic or not topic.isprintable() or len(topic.encode()) > 65_535:
        raise ValueError(f'{topic!r:.60} is not a topic; write one such as "zigbee2mqtt/desk"')
    if "://" in topic:
        raise ValueError('expected a topic, such as "zigbee2mqtt/desk"; the address belongs in "broker"')
    levels = topic.split("/")
    if len(levels) > LEVELS:
        raise ValueError(f"{topic!r:.60} has over {LEVELS} levels, and brokers hang up on such a topic")
    if "#" in levels[:-1] or any(len(level) > 1 and ("+" in level or "#" in level) for level in levels):
        raise ValueError(f'in "{topic}", + and # must each fill a level, and # come last, as in "a/+/b/#"')


@dataclass(frozen=True)
class Topics:
    """The topics of one task."""

    prefix: str
    task: str

    def __getitem__(self, leaf: Leaf) -> str:
        return f"{self.prefix}/{self.task}/{leaf}"

    def to_agent(self, agent: str) -> str:
        return f"{self.prefix}/{self.task}/to/{agent}"

    def from_agent(self, agent: str) -> str:
        return f"{self.prefix}/{self.task}/from/{agent}"

    def availability(self, agent: str | None = None) -> str:
        """Of the process whose first agent this is; without one, of the gateway whose first task this is."""
        return f"{self.prefix}/{self.task}/availability" + (f"/{agent}" if agent else "")
