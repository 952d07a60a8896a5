"""Putting a request straight to a task's agents, and waiting for their replies."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from aggregator.config import Config
from hb_runtime.errors import Failure
from protocol import codec
from protocol.errors import BadMessage
from protocol.messages import Explain, Explanation, ShowTraces, Traces

from .broker import linked, replies

PATIENCE = 15.0  # seconds for the agents to reply; one on a small device may need a few
ASKED = 32  # agents at once, at most

T = TypeVar("T", Explanation, Traces)
Requests = Mapping[str, Explain | ShowTraces]  # by agent

Ask = Callable[[Config, str, Any], Mapping[str, Any]]
"""Puts each request to its agent in a task, and gives the replies that came. Raises Failure."""


def over_broker(config: Config, task: str, requests: Requests) -> dict[str, Explanation | Traces]:
    topics, found = config.topics(task), dict[str, Explanation | Traces]()
    agent_of = {topics.from_agent(agent): agent for agent in requests}
    with linked(config, agent_of) as link:
        for agent, request in requests.items():
            link.send(topics.to_agent(agent), codec.encode(request), qos=1)
        give_up = time.monotonic() + PATIENCE
        while len(found) < len(requests) and time.monotonic() < give_up:
            for message in replies(link, 0.1):
                with suppress(BadMessage):
                    agent, reply = agent_of[message.topic], codec.from_agent(message.payload)
                    if isinstance(reply, Explanation | Traces) and reply.nonce == requests[agent].nonce:
                        found[agent] = reply
    return found


def ask_agents(config: Config, task: str, requests: Requests, kind: type[T], ask: Ask = over_broker) -> dict[str, T]:
    """By agent. For one that gave no reply, there is an empty one whose note says why."""
    try:
        found, silence = ask(config, task, requests) if requests else {}, "it did not reply"
    except Failure as failure:
        found, silence = {}, str(failure)
    return {agent: found.get(agent, kind(request.nonce, note=silence)) for agent, request in requests.items()}
