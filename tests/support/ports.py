"""Ports for servers that a test starts a moment later.

The system hands its own free ports to any program that asks meanwhile. These lie below them, and each of pytest's
workers has a thousand to itself.
"""

import os
import random
import socket
from contextlib import suppress
from itertools import cycle, islice

_FIRST = 20_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 12)
_PORTS = cycle(random.sample(range(_FIRST, _FIRST + 1000), 1000))


def free_port():
    for port in islice(_PORTS, 1000):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError(f"no port is free from {_FIRST} on")
