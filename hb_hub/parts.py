"""The nodes that the hub runs, in parts, so that a change starts again only those whose settings it has changed."""

import logging
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from edge_agent.config import AgentConfig
from hb_runtime.environment import Environment, Make
from hb_runtime.loop import Node

from .sensors import LISTENING

log = logging.getLogger(__name__)

Agents = dict[str, AgentConfig]


class _Part(NamedTuple):
    """Holds nodes that start and stop together."""

    settings: object
    nodes: Sequence[Node]
    env: Environment


class Parts:
    """Keeps each part running for as long as it is asked for with the same settings."""

    def __init__(self, soon: Callable[[Callable[[], None]], None]) -> None:
        self._soon = soon
        self._parts: dict[Hashable, _Part] = {}
        self.asked: set[Hashable] = set()

    @property
    def nodes(self) -> list[Node]:
        return [node for part in self._parts.values() for node in part.nodes]

    @property
    def names(self) -> set[Hashable]:
        return set(self._parts)

    def get(self, env: Environment, name: Hashable, settings: object, make: Make) -> Sequence[Node]:
        """This is `Environment.part` in the hub."""
        self.asked.add(name)
        if name in self._parts and self._parts[name].settings == settings:
            return self._parts[name].nodes
        self.stop(lambda each: each == name)
        ended: list[bool] = []

        def soon(action: Callable[[], None]) -> None:
            self._soon(lambda: None if ended else action())  # a stopped input's thread may linger

        with ExitStack() as cleanup:
            cleanup.callback(ended.append, True)
            own = replace(env, soon=soon, cleanup=ExitStack())
            cleanup.push(own.cleanup)
            made = make(own)
            inner = set(map(id, self.nodes))  # a part may be made of other parts, which outlast it
            nodes = [node for node in made if id(node) not in inner]
            self._parts[name] = _Part(settings, nodes, replace(own, cleanup=cleanup.pop_all()))
        return made

    def stop(self, chosen: Callable[[Hashable], bool]) -> None:
        for name in [*filter(chosen, reversed(self._parts))]:
            _, nodes, env = self._parts.pop(name)
            try:
                with env.cleanup:
                    for node in nodes:
                        node.stop(env.now())
            except Exception as error:
                log.error("internal error, going on: %r", error, exc_info=log.isEnabledFor(logging.DEBUG))

    def close(self) -> None:
        """Once the loop has stopped their nodes."""
        while self._parts:
            self._parts.popitem()[1].env.cleanup.close()


def grouped(agents: Mapping[str, AgentConfig]) -> list[Agents]:
    """Agents that share a port or a device must run as one part. One that copies another's state starts after it."""
    groups: list[tuple[set[Hashable], Agents]] = []
    for listed, agent in agents.items():
        sensors = agent.sensors.values()
        sources: set[Hashable] = {(each.kind, each.options.source) for each in sensors if each.kind not in LISTENING}
        members: Agents = {}
        for group in [group for group in groups if group[0] & sources]:
            groups.remove(group)
            sources, members = sources | group[0], members | group[1]
        groups.append((sources, members | {listed: agent}))
    return sorted((members for _, members in groups), key=lambda group: any(a.start_from for a in group.values()))
