"""Putting a request straight to a task's agents, and waiting for their replies."""

import time
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import TypeVar

from aggregator.config import Config
from hb_runtime.errors import Failure
from hb_runtime.mqtt.link import Link, Received
from protocol import codec
from protocol.errors import BadMessage
from protocol.messages import Explain, Explanation, ShowTraces, Traces

from .answering import CONNECT_WAIT

PATIENCE = 15.0  # seconds for the agents to reply; one on a small device may need a few
ASKED = 32  # agents at once, at most

T = TypeVar("T", Explanation, Traces)


def ask_agents(config: Config, task: str, requests: Mapping[str, Explain | ShowTraces], kind: type[T]) -> dict[str, T]:
    """The replies that came, by agent. Raises Failure."""
    topics = config.topics(task)
    replies: dict[str, T] = {}
    agent_of = {topics.from_agent(agent): agent for agent in requests}
    with closing(Link(config.broker, quiet=True)) as link:
        link.filters = list(agent_of)
        link.wait_until_up(CONNECT_WAIT)
        for agent, request in requests.items():
            link.send(topics.to_agent(agent), codec.encode(request), qos=1)
        give_up = time.monotonic() + PATIENCE
        while len(replies) < len(requests) and time.monotonic() < give_up:
            if link.denied:
                raise Failure(f"the broker denied the use of {min(link.denied)}; allow it in the broker's ACL")
            for event in link.poll(0.1):
                if isinstance(event, Received):
                    with suppress(BadMessage):
                        agent, reply = agent_of[event.topic], codec.from_agent(event.payload)
                        if isinstance(reply, kind) and reply.nonce == requests[agent].nonce:
                            replies[agent] = reply
    return replies
