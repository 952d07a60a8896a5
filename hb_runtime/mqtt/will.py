"""A further availability topic. MQTT gives a connection one will, so each needs a connection of its own."""

import threading
from contextlib import closing
from dataclasses import replace
from zlib import crc32

from .broker import Broker
from .link import KEEPALIVE, Link


class Will:
    """Keeps a topic `online` from a thread of its own. The broker sets it to `offline` if this process dies."""

    def __init__(self, broker: Broker, topic: str) -> None:
        own_id = broker.client_id and f"{broker.client_id}-{crc32(topic.encode()):08x}"
        self._link = Link(replace(broker, client_id=own_id), availability=topic, quiet=True)
        self._closing = False
        self._thread = threading.Thread(target=self._keep_up, name="will", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        self._link.interrupt()
        self._thread.join()

    def _keep_up(self) -> None:
        with closing(self._link):
            while not self._closing:
                self._link.poll(KEEPALIVE)
