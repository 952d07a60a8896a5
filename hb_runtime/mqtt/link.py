"""One MQTT connection that mends itself, driven by its owner's thread.

Each attempt gets a new paho client with a clean session, so nothing from before is sent again. Only the blocking
connect runs in a thread of its own. paho's callbacks do no more than note what happened.
"""

import logging
import math
import os
import selectors
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any, NamedTuple

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from ..errors import Failure
from .broker import Broker

log = logging.getLogger(__name__)

KEEPALIVE = 15  # seconds; the broker sends the will after one and a half of these
RETRY = (0.1, 2.0)  # seconds before the first new attempt, and at most
GREETING_WAIT = 2.0  # seconds for a broker to answer in MQTT 5; some that know only 3.1.1 stay silent
BACKLOG = 10_000  # messages that a broker may leave unread before the connection counts as lost
ONLINE, OFFLINE = b"online", b"offline"
_NOT_AUTHORIZED, _BAD_LOGIN, _OLD_BROKER = 135, 134, 132
_SILENT = "it does not answer; check the address, and that the broker runs"


class Received(NamedTuple):
    """A message from the broker."""

    topic: str
    payload: bytes
    retained: bool


class Change(Enum):
    """Tells that the connection came up or went down."""

    UP = "up"  # connected and subscribed
    DOWN = "down"


class Link:
    """Keeps one MQTT connection up, sends on it, and hands what arrives to the caller of `poll`."""

    def __init__(self, broker: Broker, *, availability: str | None = None, quiet: bool = False) -> None:
        """`availability` is a topic that says `online` for as long as this link lives. `quiet` logs nothing."""
        self.broker = broker
        self.filters: Sequence[str] = ()  # set before the first poll
        self.up = False
        self.was_readable = False  # whether the latest poll found anything, so that more may wait
        self.problem = ""  # why the last attempt failed, with the way out
        self.denied: set[str] = set()  # topics and filters that the broker has refused
        self._availability, self._quiet = availability, quiet
        self._id = f"hb-{os.urandom(8).hex()}"
        self._protocol = mqtt.MQTTv5
        self._client: mqtt.Client | None = None
        self._dialled: mqtt.Client | Exception | None = None
        self._dialling, self._accepted = False, False
        self._retry_at, self._retry_in = 0.0, RETRY[0]
        self._give_up_at = math.inf  # on the current connection, unless it is worked on before
        self._events: list[Received | Change] = []
        self._unconfirmed: dict[int, str] = {}
        self._backlog = 0
        self._refusal = ""
        self._subscribed: list[str] = []
        self._socket: Any = None
        self._selector = selectors.DefaultSelector()
        self._bell, self._bell_push = socket.socketpair()
        self._bell_push.setblocking(False)
        self._selector.register(self._bell, selectors.EVENT_READ)

    def send(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> None:
        """Dropped while the link is down. Only QoS 1 under MQTT 5 learns that the broker's ACL denied it."""
        if self.up and self._client:
            # With this callback set, paho builds a reason code and properties for each message at QoS 0 too.
            self._client.on_publish = self._on_publish if qos or self._unconfirmed else None
            sent = self._client.publish(topic, payload, qos, retain)
            if qos and sent.rc == mqtt.MQTT_ERR_SUCCESS:
                self._unconfirmed[sent.mid] = topic
            self._backlog = self._backlog + 1 if self._client.want_write() else 0

    @property
    def settled(self) -> bool:
        """Whether everything sent has left, and the broker has confirmed what it should."""
        return not (self._client and (self._unconfirmed or self._client.want_write()))

    def interrupt(self) -> None:
        """End the current `poll`. Safe from any thread and from a signal handler."""
        with suppress(OSError):
            self._bell_push.send(b"!")

    def poll(self, timeout: float) -> list[Received | Change]:
        """Wait for something to happen, at most `timeout` seconds, and say what did."""
        if self._client is None:
            timeout = min(timeout, self._connect())
        client = self._client
        decrypted = False
        if client and client.socket():
            wanted = selectors.EVENT_READ | (selectors.EVENT_WRITE if client.want_write() else 0)
            self._selector.modify(self._socket, wanted)
            timeout = min(timeout, self._give_up_at - time.monotonic())
            decrypted = isinstance(self._socket, ssl.SSLSocket) and self._socket.pending() > 0
        elif client:
            timeout = 0
        ready = self._selector.select(0 if decrypted else max(0.0, min(timeout, KEEPALIVE / 3)))
        self.was_readable = decrypted or bool(ready)
        if any(key.fileobj is self._bell for key, _ in ready):
            self._bell.recv(4096)
        if client and time.monotonic() >= self._give_up_at and (self._accepted or not ready):
            self._hang_up(silent=True)
        elif client:
            self._work(client, readable=self.was_readable)
        events, self._events = self._events, []
        return events

    def wait_until_up(self, patience: float, check: Callable[[], None] = lambda: None) -> None:
        """For a command that has no use without the broker. Raises Failure, as `check` may."""
        give_up = time.monotonic() + patience
        while not self.up:
            check()
            if time.monotonic() > give_up or self._refusal:
                raise Failure(f"no link to the broker at {self.broker}: {self._refusal or self.problem or _SILENT}")
            self.poll(0.05)

    def stay_online(self) -> None:
        """Have `close` leave the availability topic as it is, because another link is about to take over."""
        self._availability = None

    def close(self) -> None:
        if self._availability:
            self.send(self._availability, OFFLINE, qos=1, retain=True)
        self._availability, self._quiet = None, True
        give_up = time.monotonic() + 1
        while not self.settled and time.monotonic() < give_up:
            self.poll(0.05)
        if self._client:
            self._client.disconnect()
        self.up = False
        for closable in (self._selector, self._bell, self._bell_push):
            closable.close()

    def _connect(self) -> float:
        """Move the next attempt along. Returns how long there is nothing to do for it."""
        dialled = self._dialled
        if dialled is not None:
            self._dialled, self._dialling = None, False
            if isinstance(dialled, Exception):
                self._protocol = mqtt.MQTTv5
                self._failed(_explain(dialled, self.broker))
                return 0
            self._client, self._socket, self._accepted = dialled, dialled.socket(), False
            self._give_up_at = time.monotonic() + (GREETING_WAIT if self._protocol == mqtt.MQTTv5 else KEEPALIVE / 2)
            if self._socket:
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._selector.register(self._socket, selectors.EVENT_READ)
        elif not self._dialling:
            if (wait := self._retry_at - time.monotonic()) > 0:
                return wait
            self._dialling = True
            threading.Thread(target=self._dial, name="dial", daemon=True).start()
        return KEEPALIVE

    def _dial(self) -> None:
        client = mqtt.Client(CallbackAPIVersion.VERSION2, self._id, protocol=self._protocol, reconnect_on_failure=False)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message = self._on_message
        client.max_queued_messages_set(BACKLOG)
        try:
            if self.broker.username:
                client.username_pw_set(self.broker.username, self.broker.password)
            if self.broker.tls:
                client.tls_set_context(self.broker.tls)
            if self._availability:
                client.will_set(self._availability, OFFLINE, qos=1, retain=True)
            self._refusal = ""
            client.connect(self.broker.host, self.broker.port, KEEPALIVE)
            self._dialled = client
        except (OSError, ValueError) as error:
            self._dialled = error
        self.interrupt()

    def _work(self, client: mqtt.Client, *, readable: bool) -> None:
        try:
            if readable:
                client.loop_read()
                if hasattr(socket, "TCP_QUICKACK") and client.socket():
                    # A broker without TCP_NODELAY holds its next message until this one is acknowledged.
                    self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            if client.want_write():
                client.loop_write()
            client.loop_misc()
            lost = client.socket() is None or self._backlog > BACKLOG
        except Exception:  # paho raises all sorts on bytes that are not MQTT
            lost = True
        if lost:
            self._hang_up()
        elif self._accepted:  # after a longer stall the broker has given us up, and what waits in the socket is stale
            self._give_up_at = time.monotonic() + 1.5 * KEEPALIVE

    def _hang_up(self, *, silent: bool = False) -> None:
        if self._socket:
            self._selector.unregister(self._socket)
            self._socket.close()
        self._client, self._socket, self._backlog = None, None, 0
        self._unconfirmed.clear()
        if self.up:
            self.up = False
            self._events.append(Change.DOWN)
        if self._accepted or self._refusal:
            self._protocol = mqtt.MQTTv5
            self._failed(self._refusal or "the connection was lost")
        elif self._protocol == mqtt.MQTTv5:
            self._protocol = mqtt.MQTTv311  # an older broker hangs up, or says that it is older
        else:
            self._protocol = mqtt.MQTTv5
            advice = "a client certificate that it trusts, under [tls]" if self.broker.tls else '"mqtts://"'
            self._failed(_SILENT if silent else f"it hung up before the login; it may want {advice}")

    def _failed(self, problem: str) -> None:
        if problem != self.problem and not self._quiet:
            log.warning("no link to the broker at %s: %s. Trying again", self.broker, problem)
        self.problem = problem
        self._retry_at = time.monotonic() + self._retry_in
        self._retry_in = min(2 * self._retry_in, RETRY[1])

    def _on_connect(self, client: mqtt.Client, _data: object, _flags: object, code: ReasonCode, _more: object) -> None:
        if code.value in (_NOT_AUTHORIZED, _BAD_LOGIN):
            self._refusal = "it refused the login; check username and password under [login]"
        elif code.is_failure:
            self._refusal = "" if code.value == _OLD_BROKER else f"it refused the connection: {code}"
        else:
            self._accepted = True
            self._subscribed = list(dict.fromkeys(filter(None, [*self.filters, self._availability])))
            if self._subscribed:
                client.subscribe([(topic, 1) for topic in self._subscribed])
            else:
                self._on_subscribe(client, None, 0, [], None)

    def _on_subscribe(self, _client: object, _data: object, _mid: int, codes: list[ReasonCode], _more: object) -> None:
        for topic, code in zip(self._subscribed, codes, strict=False):
            if code.is_failure:
                self._deny("the broker denied the subscription to %s; allow it in the broker's ACL", topic)
        self.up, self.problem, self._retry_in = True, "", RETRY[0]
        if not self._quiet:
            log.info("connected to %s", self.broker)
        self._events.append(Change.UP)
        if self._availability:
            self.send(self._availability, ONLINE, qos=1, retain=True)

    def _on_message(self, _client: object, _data: object, message: mqtt.MQTTMessage) -> None:
        topic = message.topic
        if topic == self._availability and message.payload == OFFLINE and not message.retain:
            self.send(topic, ONLINE, qos=1, retain=True)  # the will of an earlier connection, or of a namesake
        self._events.append(Received(topic, bytes(message.payload), message.retain))

    def _on_publish(self, _client: object, _data: object, mid: int, code: ReasonCode, _more: object) -> None:
        topic = self._unconfirmed.pop(mid, None)
        if topic and code.value == _NOT_AUTHORIZED:
            self._deny("the broker denied publishing to %s; allow it in the broker's ACL", topic)

    def _deny(self, complaint: str, topic: str) -> None:
        self.denied.add(topic)
        if not self._quiet:
            log.error(complaint, topic)


def _explain(error: Exception, broker: Broker) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate was not accepted ({error.verify_message}); check tls.ca, the host name and the clock"
    if isinstance(error, ssl.SSLError | ConnectionResetError) and broker.tls:
        cause = getattr(error, "reason", None) or error.strerror
        return f"TLS failed ({cause}); check the port, and whether it wants a client certificate under [tls]"
    if isinstance(error, socket.gaierror):
        return "its host name is not known; check the address"
    return f"{getattr(error, 'strerror', None) or error}; check the address, and that the broker runs"
