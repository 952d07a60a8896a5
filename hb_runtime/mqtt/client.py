"""paho's client, with the limits that it lacks."""

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

LONGEST_PACKET = 2**20  # bytes; well over any message that a program takes, so one that was cut is still too long
MOST_IN_FLIGHT = 65_535  # all that MQTT allows


class Client(mqtt.Client):
    """Reads a huge message to its end, and keeps only its start."""

    def dial(self, host: str, port: int, keepalive: int) -> None:
        terms = None
        if self.protocol == mqtt.MQTTv5:  # Mosquitto would send 20 at a time, queue 1,000 more, and drop the rest
            terms = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            terms.ReceiveMaximum = MOST_IN_FLIGHT
        self.connect(host, port, keepalive, properties=terms)

    def keep_to(self, terms: object) -> None:
        """paho ignores the broker's Receive Maximum, and its setter refuses once the socket is open."""
        self._max_inflight_messages = min(self.max_inflight_messages, getattr(terms, "ReceiveMaximum", MOST_IN_FLIGHT))

    def _sock_recv(self, bufsize: int) -> bytes:
        del self._in_packet["packet"][LONGEST_PACKET:]
        return super()._sock_recv(min(bufsize, LONGEST_PACKET))
