"""The link on Mosquitto, and on a scripted broker for the limits that Mosquitto does not enforce."""

import logging
import os
import resource
import socket
import time
import tracemalloc
from contextlib import ExitStack, closing, suppress
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import paho.mqtt.client as mqtt
import pytest

from hb_runtime.mqtt import link as links
from hb_runtime.mqtt.broker import Broker
from hb_runtime.mqtt.link import Change, Link, Received
from protocol import limits
from tests.support.brokers import OPEN
from tests.support.client import Client
from tests.support.waiting import wait_until

CONNECT, PUBLISH, SUBSCRIBE, PING = 1, 3, 8, 12


class Scripted:
    """An MQTT 5 broker for one link. It accepts it on `terms`, grants what it subscribes to, and notes the rest."""

    def __init__(self, terms=b"", farewell=b""):
        self._server = socket.create_server(("127.0.0.1", 0))
        self._server.setblocking(False)
        self._terms, self.farewell, self._peers, self._buffer = terms, farewell, [], b""
        self.link, self.events, self.packets, self.calls = Link(Broker(*self._server.getsockname())), [], [], []

    def until(self, condition):
        return wait_until(lambda: self._step() or condition())

    def bodies(self, kind):
        return [body for each, body in self.packets if each == kind]

    def send(self, first, body):
        self._peers[-1].sendall(bytes([first, len(body)]) + body)

    def close(self):
        for each in (*self._peers, self._server, self.link):
            each.close()

    def _step(self):
        self.events += self.link.poll(0.01)
        with suppress(BlockingIOError):
            self._peers.append(self._server.accept()[0])
            self.calls.append(time.monotonic())
            self._buffer = b""
        with suppress(BlockingIOError, ConnectionError, IndexError):
            self._buffer += self._peers[-1].recv(65_536, socket.MSG_DONTWAIT)
        while len(self._buffer) >= 2 and len(self._buffer) >= (end := 2 + self._buffer[1]):  # all are under 128 bytes
            kind, body, self._buffer = self._buffer[0] >> 4, self._buffer[2:end], self._buffer[end:]
            self.packets.append((kind, body))
            if kind == CONNECT:
                self.send(0x20, bytes([0, 0, len(self._terms)]) + self._terms)
                if self.farewell:
                    self.send(0xE0, self.farewell)
            elif kind == SUBSCRIBE:
                self.send(0x90, body[:2] + b"\0" + b"\1" * body.count(b"/"))
            elif kind == PING:
                self.send(0xD0, b"")


@pytest.mark.parametrize("protocol", [mqtt.MQTTv5, mqtt.MQTTv311])
@pytest.mark.parametrize("filters", [["cell/7/out", "cell/#"], ["cell/+/out", "cell/7/+"]])
def test_under_overlapping_filters_a_message_arrives_once(broker, client, keep, filters, protocol):
    client.publish("cell/7/out", "kept", retain=True)
    client.wait_for("cell/7/out")
    link, heard = keep(Link(Broker(broker.host, broker.port))), []
    link.filters, link._protocol = [*filters, "end"], protocol

    def hear(condition):
        wait_until(lambda: heard.extend(link.poll(0.05)) or condition())

    hear(lambda: link.up)
    for topic in ("cell/7/out", "cell/7/out", "end"):
        client.publish(topic, "new")
    hear(lambda: Received("end", b"new", False) in heard)
    assert heard[0] is Change.UP and [each.payload for each in heard[1:-1]] == [b"kept", b"new", b"new"]


def heard_by(link, count):
    heard, give_up = [], time.monotonic() + 30
    while len(heard) < count and time.monotonic() < give_up:
        heard += [each for each in link.poll(1) if each is not Change.UP]
    return heard


@pytest.mark.parametrize(("protocol", "wildcard"), [(mqtt.MQTTv5, True), (mqtt.MQTTv5, False), (mqtt.MQTTv311, False)])
def test_thousands_of_retained_messages_all_arrive(broker, keep, protocol, wildcard):
    topics = [f"kept/{number}" for number in range(2000)]
    sender, link = (keep(Link(Broker(broker.host, broker.port))) for _ in range(2))
    sender.wait_until_up(30)
    for topic in topics:
        sender.send(topic, b"on", qos=1, retain=True)
    while not sender.settled:
        sender.poll(1)
    link.filters, link._protocol = ["kept/#"] if wildcard else topics, protocol
    assert {each.topic for each in heard_by(link, len(topics))} == {*topics}


def test_a_huge_message_is_still_too_long_but_takes_little_memory(mosquitto, keep):
    mosquitto.start(OPEN + "max_packet_size 60000000")
    link = keep(Link(Broker(mosquitto.host, mosquitto.port)))
    link.filters, sender = ["big"], keep(Link(link.broker))
    link.wait_until_up(30)
    sender.wait_until_up(30)
    sender.send("big", bytes(50_000_000), qos=1), sender.send("big", b"next", qos=1)
    while not sender.settled:
        sender.poll(1)
    tracemalloc.start()
    keep(SimpleNamespace(close=tracemalloc.stop))
    huge, following = heard_by(link, 2)
    assert len(huge.payload) > limits.MESSAGE_BYTES and following.payload == b"next"
    assert tracemalloc.get_traced_memory()[1] < 20e6


def test_a_link_works_on_a_descriptor_that_select_refuses(broker, client):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as opened:
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, before[1]))
        opened.callback(resource.setrlimit, resource.RLIMIT_NOFILE, before)
        while opened.enter_context(Path(os.devnull).open()).fileno() < 1024:
            pass
        link = opened.enter_context(closing(Link(Broker(broker.host, broker.port))))
        link.filters = ["high"]
        link.wait_until_up(30)
        link.send("high", b"up", qos=1)
        assert heard_by(link, 1) == [Received("high", b"up", False)]


def test_a_subscribe_has_at_most_eight_filters_and_nothing_is_heard_before_the_last(keep):
    broker = keep(Scripted())
    broker.link.filters = [f"s/{number}" for number in range(20)]
    send = broker.send
    broker.send = lambda first, body: (send(first, body), first == 0x90 and send(0x31, b"\0\3s/0\0kept"))
    broker.until(lambda: len(broker.events) == 4)
    assert [body.count(b"/") for body in broker.bodies(SUBSCRIBE)] == [8, 8, 4]
    assert broker.events == [Change.UP, *[Received("s/0", b"kept", True)] * 3]


def test_no_more_is_in_flight_than_the_brokers_receive_maximum(keep):
    broker = keep(Scripted(terms=b"\x21\0\3"))
    broker.until(lambda: broker.link.up)
    for number in range(10):
        broker.link.send("t", bytes([number]), qos=1)
    for confirmed in range(10):
        broker.link.send("m", b"")  # all that may be sent comes before this
        broker.until(lambda marks=confirmed + 1: broker.bodies(PUBLISH).count(b"\0\1m\0") == marks)
        sent = [body for body in broker.bodies(PUBLISH) if body.startswith(b"\0\1t")]
        assert confirmed < len(sent) <= confirmed + 3
        broker.send(0x40, sent[confirmed][3:5])
    broker.until(lambda: broker.link.settled)
    assert [body[-1] for body in sent] == list(range(10))


def test_the_server_keep_alive_sets_the_pings_and_the_longest_sleep(keep, monkeypatch):
    broker, sleeps = keep(Scripted(terms=b"\x13\0\6")), []
    broker.until(lambda: broker.link.up)
    with monkeypatch.context() as patch:
        patch.setattr(broker.link._selector, "select", lambda timeout: sleeps.append(timeout) or [])
        broker.link.poll(60)
    assert sleeps[0] <= 2
    monkeypatch.setattr(mqtt, "time_func", lambda: time.monotonic() + 6)
    broker.link.poll(0)
    monkeypatch.setattr(broker.link, "poll", lambda _: [])
    broker.until(lambda: broker.bodies(PING))


def test_a_broker_that_accepts_and_then_disconnects_is_called_ever_less_often(keep, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(links, "STEADY", 100)
    broker = keep(Scripted(farewell=b"\x97\x0b\x1f\0\x08too many"))
    broker.until(lambda: len(broker.calls) == 5)
    assert all(later - earlier >= 0.1 * 2**n for n, (earlier, later) in enumerate(pairwise(broker.calls)))
    connected, lost = caplog.messages
    assert "it ended the connection: Quota exceeded (too many)" in lost
    broker.farewell = b""
    monkeypatch.setattr(links, "STEADY", 0)
    broker.until(lambda: caplog.messages == [connected, lost, connected])


def test_a_dot_that_the_broker_made_a_slash_is_put_back_and_mentioned_once(keep, caplog):
    broker = keep(Scripted())
    broker.link.filters = ["s/a.b"]
    broker.until(lambda: broker.link.up)
    for _ in range(2):
        broker.send(0x30, b"\0\5s/a/b\0on")
    broker.until(lambda: broker.events.count(Received("s/a.b", b"on", False)) == 2)
    assert caplog.text.count("as RabbitMQ does") == 1


def test_the_client_id_can_be_set_and_a_command_does_not_throw_the_gateway_off(mosquitto, programs, keep):
    client = keep(Client(mosquitto.start()))
    gateway = programs.gateway(mosquitto, top='web = false\nclient_id = "line-3"')
    programs.agent(mosquitto).wait_for_log("joined")
    client.publish("room/desk", {"co2": 500}), client.trigger()
    programs.run("hb-aggregator", "label", "empty")
    connections = (mosquitto.folder / "mosquitto.log").read_text()
    assert connections.count(" as line-3 ") == 1 and " as line-3-" in connections and "no link" not in gateway.log
