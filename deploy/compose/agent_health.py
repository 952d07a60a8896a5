"""A container's health check: exit 0 if the broker holds the process that runs ./agent.toml to be online.

When its main loop hangs, the broker misses the keepalive and publishes the will, so this fails.
"""

import sys
import time
from contextlib import closing
from pathlib import Path

from edge_agent.config import load
from hb_runtime.mqtt.link import ONLINE, Link, Received

WAIT = 5.0  # seconds

config = load(Path("agent.toml"))
with closing(Link(config.broker, quiet=True)) as link:
    link.filters = [config.availability]
    give_up = time.monotonic() + WAIT
    while time.monotonic() < give_up:
        for event in link.poll(0.1):
            if isinstance(event, Received):
                sys.exit(0 if event.payload == ONLINE else "the agent is offline")
    sys.exit(link.problem or "the agent has not connected")
