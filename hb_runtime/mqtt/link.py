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
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Any, NamedTuple

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from ..descriptors import sparing_low_descriptors
from ..errors import Failure
from .broker import Broker, explain
from .client import Client
from .subscriptions import Subscriptions

log = logging.getLogger(__name__)

KEEPALIVE = 15  # seconds; the broker sends the will after one and a half of these
RETRY = (0.1, 2.0)  # seconds before the first new attempt, and at most
STEADY = 5.0  # seconds; a broker that ends a connection sooner is taken to be turning us away
LONGEST_WAIT = 30.0  # seconds between attempts on such a broker
GREETING_WAIT = 2.0  # seconds for a broker to answer in MQTT 5; some that know only 3.1.1 stay silent
BACKLOG = 10_000  # messages that a broker may leave unread before the connection counts as lost
SUBSCRIBING = 2  # packets at a time; more would bring retained messages faster than Mosquitto passes them on
ONLINE, OFFLINE = b"online", b"offline"
_NOT_AUTHORIZED, _BAD_LOGIN, _OLD_BROKER = 135, 134, 132
_SILENT = "it does not answer; check the address, and that the broker runs"
_DOTS = "the broker delivers %s as %s, as RabbitMQ does; on it, give tasks and agents names without a dot"


class Received(NamedTuple):
    """A message from the broker."""

    topic: str
    payload: bytes
    retained: bool


class Change(Enum):
    """Tells that the connection came up or went down."""

    UP = "up"  # connected and subscribed
    DOWN = "down"


class State(Enum):
    """How far the current attempt at a connection has come."""

    WAITING = auto()  # for the next attempt
    DIALLING = auto()  # in a thread of its own
    GREETING = auto()  # the socket is open, and the broker has yet to accept
    SUBSCRIBING = auto()
    UP = auto()


_NEXT = {  # by state and event
    State.WAITING: {"due": State.DIALLING},
    State.DIALLING: {"opened": State.GREETING, "lost": State.WAITING},
    State.GREETING: {"accepted": State.SUBSCRIBING, "lost": State.WAITING},
    State.SUBSCRIBING: {"granted": State.UP, "lost": State.WAITING},
    State.UP: {"lost": State.WAITING},
}


class Link:
    """Keeps one MQTT connection up, sends on it, and hands what arrives to the caller of `poll`."""

    def __init__(self, broker: Broker, *, availability: str | None = None, quiet: bool = False) -> None:
        """`availability` is a topic that says `online` for as long as this link lives. `quiet` logs nothing."""
        self.broker = broker
        self.filters: Sequence[str] = ()  # set before the first poll
        self.state = State.WAITING
        self.was_readable = False  # whether the latest poll found anything, so that more may wait
        self.problem = ""  # why the last attempt failed, with the way out
        self.denied: set[str] = set()  # topics and filters that the broker has refused
        self._availability, self._quiet = availability, quiet
        # Two connections with one id throw each other off, so only a program's main link has the configured one.
        self._id = (availability and broker.client_id) or f"{broker.client_id or 'hb'}-{os.urandom(8).hex()}"
        self._protocol = mqtt.MQTTv5
        self._client: Client | None = None
        self._dialled: Client | Exception | None = None
        self._retry_at, self._retry_in = 0.0, RETRY[0]
        self._steady_at = math.inf
        self._short_lived = 0  # connections in a row that ended before they were steady
        self._keepalive: float = KEEPALIVE
        self._give_up_at = math.inf  # on the current connection, unless it is worked on before
        self._events: list[Received | Change] = []
        self._unconfirmed: dict[int, str] = {}
        self._backlog = 0
        self._refusal = self._farewell = self._logged = ""
        self._subscriptions = Subscriptions((), identifiers=False)
        self._to_subscribe: deque[tuple[list[str], int | None]] = deque()  # filters, and their identifier
        self._subscribing: dict[int | None, list[str]] = {}  # by packet id
        self._early: list[Received] = []  # came before the last subscription was granted
        self._told_of_dots = False
        self._socket: Any = None
        with sparing_low_descriptors():
            self._selector = selectors.DefaultSelector()
            self._bell, self._bell_push = socket.socketpair()
        self._bell_push.setblocking(False)
        self._selector.register(self._bell, selectors.EVENT_READ)

    @property
    def up(self) -> bool:
        return self.state is State.UP

    def send(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> None:
        """Dropped while the link is down. Only QoS 1 under MQTT 5 learns that the broker's ACL denied it."""
        if self.up and self._client:
            # With this callback set, paho builds a reason code and properties for each message at QoS 0 too.
            self._client.on_publish = self._on_publish if qos or self._unconfirmed else None
            sent = self._client.publish(topic, payload, qos, retain)
            if qos and sent.rc == mqtt.MQTT_ERR_SUCCESS:
                self._unconfirmed[sent.mid] = topic
            self._backlog = self._backlog + 1 if self._client.want_write() else 0

    def follow(self, filters: Sequence[str], again: Sequence[str]) -> None:
        """Change `filters` at any time. Those in `again` bring their retained messages once more."""
        self.filters, before = filters, self._subscriptions
        if self._client and self._accepted:
            self._plan(before, again, identifiers=before.has_identifiers)
            self._subscribe(self._client, math.inf)  # all at once, so that they come before what is sent next
            for each in before.filters.keys() - self._subscriptions.filters.keys():
                self._client.unsubscribe(each)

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
        if self._events:
            timeout = 0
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
        ready = self._selector.select(0 if decrypted else max(0.0, min(timeout, self._keepalive / 3)))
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
            self._events = [event for event in self.poll(0.05) if isinstance(event, Received)]  # for the next poll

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
            self._on("lost")
        for closable in (self._selector, self._bell, self._bell_push):
            closable.close()

    @property
    def _accepted(self) -> bool:
        return self.state in (State.SUBSCRIBING, State.UP)

    def _on(self, event: str) -> None:
        self.state = _NEXT[self.state].get(event, self.state)

    def _connect(self) -> float:
        """Move the next attempt along. Returns how long there is nothing to do for it."""
        dialled = self._dialled
        if dialled is not None:
            self._dialled = None
            if isinstance(dialled, Exception):
                self._on("lost")
                self._protocol = mqtt.MQTTv5
                self._failed(explain(dialled, self.broker))
                return 0
            self._on("opened")
            self._client, self._socket = dialled, dialled.socket()
            self._give_up_at = time.monotonic() + (GREETING_WAIT if self._protocol == mqtt.MQTTv5 else KEEPALIVE / 2)
            if self._socket:
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._selector.register(self._socket, selectors.EVENT_READ)
        elif self.state is State.WAITING:
            if (wait := self._retry_at - time.monotonic()) > 0:
                return wait
            self._on("due")
            threading.Thread(target=self._dial, name="dial", daemon=True).start()
        return KEEPALIVE

    def _dial(self) -> None:
        client = Client(CallbackAPIVersion.VERSION2, self._id, protocol=self._protocol, reconnect_on_failure=False)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.on_disconnect = self._on_message, self._on_disconnect
        client.max_queued_messages_set(BACKLOG)
        try:
            if self.broker.username:
                client.username_pw_set(self.broker.username, self.broker.password)
            if self.broker.tls:
                client.tls_set_context(self.broker.tls)
            if self._availability:
                client.will_set(self._availability, OFFLINE, qos=1, retain=True)
            self._refusal = self._farewell = ""
            client.dial(self.broker.host, self.broker.port, KEEPALIVE)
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
            self._give_up_at = (now := time.monotonic()) + 1.5 * self._keepalive
            if now >= self._steady_at:
                if self._short_lived:
                    self._say(logging.INFO, "connected to %s", self.broker)
                self._steady_at, self._short_lived, self._logged = math.inf, 0, ""

    def _hang_up(self, *, silent: bool = False) -> None:
        if self._socket:
            self._selector.unregister(self._socket)
            self._socket.close()
        self._client, self._socket, self._backlog = None, None, 0
        self._unconfirmed.clear()
        if self.up:
            self._events.append(Change.DOWN)
        was_accepted = self._accepted
        self._on("lost")
        if was_accepted or self._refusal:
            self._protocol, short_lived = mqtt.MQTTv5, was_accepted and self._steady_at < math.inf
            hint = "; does another program have the same client_id?" if short_lived and self.broker.client_id else ""
            self._failed(self._refusal or self._farewell or f"the connection was lost{hint}", short_lived=short_lived)
        elif self._protocol == mqtt.MQTTv5:
            self._protocol = mqtt.MQTTv311  # an older broker hangs up, or says that it is older
        else:
            self._protocol = mqtt.MQTTv5
            advice = "a client certificate that it trusts, under [tls]" if self.broker.tls else '"mqtts://"'
            self._failed(_SILENT if silent else f"it hung up before the login; it may want {advice}")

    def _failed(self, problem: str, *, short_lived: bool = False) -> None:
        if problem != self._logged:
            self._say(logging.WARNING, "no link to the broker at %s: %s. Trying again", self.broker, problem)
        self.problem = self._logged = problem
        wait = min(RETRY[0] * 2 ** min(self._short_lived, 20), LONGEST_WAIT) if short_lived else self._retry_in
        self._short_lived = self._short_lived + 1 if short_lived else 0
        self._retry_at = time.monotonic() + wait
        self._retry_in = min(2 * self._retry_in, RETRY[1])

    def _on_connect(self, client: Any, _data: object, _flags: object, code: ReasonCode, terms: object) -> None:
        if code.value in (_NOT_AUTHORIZED, _BAD_LOGIN):
            self._refusal = "it refused the login; check username and password under [login]"
        elif code.is_failure:
            self._refusal = "" if code.value == _OLD_BROKER else f"it refused the connection: {code}"
        else:
            self._on("accepted")
            self._steady_at = time.monotonic() + STEADY
            self._keepalive = min(KEEPALIVE, client.keepalive or KEEPALIVE)  # paho has taken the Server Keep Alive
            client.keep_to(terms)
            has_identifiers = self._protocol == mqtt.MQTTv5 and getattr(terms, "SubscriptionIdentifierAvailable", True)
            self._to_subscribe, self._subscribing, self._early = deque(), {}, []
            self._plan(None, (), identifiers=bool(has_identifiers))
            self._subscribe(client, SUBSCRIBING)

    def _on_disconnect(
        self, _client: object, _data: object, flags: mqtt.DisconnectFlags, code: ReasonCode, more: object
    ) -> None:
        if flags.is_disconnect_packet_from_server:
            words = f" ({text:.200})" if (text := getattr(more, "ReasonString", "")) else ""
            self._farewell = f"it ended the connection: {code}{words}"

    def _plan(self, before: Subscriptions | None, again: Sequence[str], *, identifiers: bool) -> None:
        self._subscriptions = Subscriptions(filter(None, [*self.filters, self._availability]), identifiers=identifiers)
        self._to_subscribe += self._subscriptions.packets(before, again)

    def _subscribe(self, client: Client, at_a_time: float) -> None:
        while self._to_subscribe and len(self._subscribing) < at_a_time:
            filters, identifier = self._to_subscribe.popleft()
            properties = None
            if identifier:
                properties = Properties(PacketTypes.SUBSCRIBE)  # type: ignore[no-untyped-call]
                properties.SubscriptionIdentifier = identifier
            self._subscribing[client.subscribe([(each, 1) for each in filters], properties=properties)[1]] = filters
        if not (self._subscribing or self.up):
            self._come_up()

    def _on_subscribe(self, client: Any, _data: object, mid: int, codes: list[ReasonCode], _more: object) -> None:
        for topic, code in zip(self._subscribing.pop(mid), codes, strict=False):
            if code.is_failure:
                self._subscriptions.denied(topic)
                self._deny("the broker denied the subscription to %s; allow it in the broker's ACL", topic)
        self._subscribe(client, SUBSCRIBING)

    def _come_up(self) -> None:
        self._on("granted")
        self.problem, self._retry_in = "", RETRY[0]
        if not self._short_lived:
            self._logged = ""
            self._say(logging.INFO, "connected to %s", self.broker)
        self._events += [Change.UP, *self._early]
        if self._availability:
            self.send(self._availability, ONLINE, qos=1, retain=True)

    def _on_message(self, _client: object, _data: object, message: mqtt.MQTTMessage) -> None:
        topic = self._subscriptions.as_published(heard := message.topic)
        if topic != heard and not self._told_of_dots:
            self._told_of_dots = True
            self._say(logging.WARNING, _DOTS, topic, heard)
        identifiers = getattr(message.properties, "SubscriptionIdentifier", None)
        if identifiers and not self._subscriptions.is_first_copy(topic, identifiers):
            return
        if topic == self._availability and message.payload == OFFLINE and not message.retain:
            self.send(topic, ONLINE, qos=1, retain=True)  # the will of an earlier connection, or of a namesake
        (self._events if self.up else self._early).append(Received(topic, bytes(message.payload), message.retain))

    def _on_publish(self, _client: object, _data: object, mid: int, code: ReasonCode, _more: object) -> None:
        topic = self._unconfirmed.pop(mid, None)
        if topic and code.value == _NOT_AUTHORIZED:
            self._deny("the broker denied publishing to %s; allow it in the broker's ACL", topic)

    def _deny(self, complaint: str, topic: str) -> None:
        self.denied.add(topic)
        self._say(logging.ERROR, complaint, topic)

    def _say(self, level: int, text: str, *values: object) -> None:
        if not self._quiet:
            log.log(level, text, *values, stacklevel=2)
