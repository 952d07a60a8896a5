"""Promise 3: every round is decided on time. Promise 4: no backlog grows, or is played as if it were fresh."""

import signal
import socket
import time
from contextlib import closing

from hb_runtime.mqtt import link as links
from hb_runtime.mqtt.broker import Broker
from hb_runtime.mqtt.link import Change, Link, Received
from protocol import codec
from protocol.messages import Reply
from tests.support.client import Client
from tests.support.fake_agent import FakeAgent
from tests.support.programs import DESK, OFFICE
from tests.support.rooms import TRIGGERED
from tests.support.waiting import wait_until


def test_a_silent_agent_costs_three_deadlines_and_is_then_not_waited_for(site):
    site.gateway(TRIGGERED + 'deadline = "2s"'), site.agent(DESK)
    mute, waits = FakeAgent(site, "mute"), []
    site.world.listen("hb/office/decision", lambda _: waits.append(site.world.now - opened))
    site.publish("room/desk", {"co2": 500})
    for turn in range(7):
        opened = site.world.now
        site.publish("hb/office/trigger")
        if turn == 5:
            assert not site.status()["agents"]["mute"]["online"]
            mute.vote((0.5, 0.5))
        site.world.run(5)
    assert [round(wait, 2) for wait in waits] == [2, 2, 2, 0, 0, 0, 2]
    assert all(list(decision["votes"]) == ["desk"] for decision in site.all("decision"))
    assert site.last("decision")["abstained"] == {"mute": "no reply by the deadline"}


def test_votes_that_came_while_the_gateway_was_held_up_are_counted(site):
    site.gateway(TRIGGERED)
    first, second, _mute = (FakeAgent(site, name) for name in ("first", "second", "mute"))
    site.trigger("a"), site.trigger("b")
    site.world.now += 4  # in which the votes reach its socket
    for agent in (first, second):
        for round in (1, 2):
            agent.vote((0.2, 0.8), round)
            site.run(0.01)
    site.run(0.5)
    assert [list(decision["votes"]) for decision in site.all("decision")] == [["first", "second"]] * 2


def test_a_gateway_that_is_always_late_still_decides(site):
    site.gateway(TRIGGERED)
    FakeAgent(site, "mute")
    for _ in range(3):
        site.trigger()
        site.world.now += 4
        site.run(0)
    assert len(site.all("decision")) == 2


def test_a_suspended_agent_is_left_behind_and_does_not_vote_on_its_backlog(broker, client, programs):
    programs.gateway(broker, OFFICE.replace('"30s"', '"400ms"'))
    agent = programs.agent(broker)
    programs.wait_until_online("desk")
    client.publish("room/desk", {"co2": 500})
    wait_until(lambda: client.trigger()["votes"])
    agent.send_signal(signal.SIGSTOP)
    missed = [client.trigger() for _ in range(4)]
    assert [list(decision["abstained"]) for decision in missed] == [["desk"]] * 3 + [[]]
    agent.send_signal(signal.SIGCONT)
    wait_until(lambda: client.trigger()["votes"])

    said = [codec.from_agent(payload) for topic, payload in client.heard if topic == "hb/office/from/desk"]
    assert not {each.round for each in said if isinstance(each, Reply)} & {each["round"] for each in missed[:2]}
    assert "after its deadline" in agent.log


def test_an_agent_that_stalls_while_it_waits_for_a_measurement_does_not_vote_long_after_the_deadline(site):
    site.gateway(TRIGGERED + 'deadline = "1s"')
    site.agent('[agent.scale]\ntask = "office"\nsensor.grams = { mqtt = "scale", field = "grams", key = "id" }')
    said = []
    site.world.listen("hb/office/from/scale", lambda payload: said.append(codec.from_agent(payload)))
    for part, stall in (("a", 15), ("b", 0.5)):
        site.trigger(part)
        site.world.now += stall
        site.publish("scale", {"id": part, "grams": 500})
        site.run(5)
    assert [each.round for each in said if isinstance(each, Reply)] == [2]


def test_retained_answers_and_triggers_are_not_played(site):
    gateway = site.gateway(TRIGGERED)
    site.trigger()
    site.world.stop(gateway)
    site.publish("hb/office/trigger", {"key": "old"}, retain=True)
    site.publish("hb/office/answer", "empty", retain=True)
    site.gateway(TRIGGERED)
    status = site.status()
    assert (status["rounds"], status["labels"], status["dropped"]) == (1, 0, {"retained": 2})


def test_what_is_sent_while_the_link_is_down_is_dropped(mosquitto):
    with closing(Link(Broker(mosquitto.host, mosquitto.port))) as link:
        mosquitto.start()
        link.wait_until_up(60)
        mosquitto.close()
        wait_until(lambda: Change.DOWN in link.poll(0.05))
        for _ in range(1000):
            link.send("said", b"old", qos=1)
        with closing(Client(mosquitto.start())) as client:
            link.wait_until_up(60)
            link.send("said", b"new", qos=1)
            assert client.wait_for("said") == "new"


def test_a_broker_that_stops_reading_is_given_up(mosquitto):
    with closing(Link(Broker(mosquitto.start().host, mosquitto.port))) as link:
        link.wait_until_up(60)
        mosquitto.process.send_signal(signal.SIGSTOP)
        for _ in range(5 * links.BACKLOG):
            link.send("said", bytes(1000))
            if Change.DOWN in link.poll(0):
                break
        assert not link.up


def test_after_a_long_stall_what_waits_in_the_socket_is_not_read(broker, client, monkeypatch):
    with closing(Link(Broker(broker.host, broker.port))) as link:
        link.filters = ["said"]
        link.wait_until_up(60)
        client.publish("said", "old")
        client.wait_for("said")
        with monkeypatch.context() as patch:
            patch.setattr(time, "monotonic", lambda clock=time.monotonic: clock() + 60)
            events = link.poll(0)
        assert events == [Change.DOWN]
        assert not [event for event in link.poll(0.05) if isinstance(event, Received)]


def test_a_broker_that_ignores_mqtt_5_is_tried_in_3_1_1(monkeypatch):
    monkeypatch.setattr(links, "GREETING_WAIT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as server, closing(Link(Broker(*server.getsockname()))) as link:
        server.setblocking(False)
        callers = []

        def called_twice():
            link.poll(0.01)
            try:
                callers.append(server.accept()[0])
            except BlockingIOError:
                return False
            return len(callers) == 2

        wait_until(called_twice)
        assert [caller.recv(100).partition(b"MQTT")[2][0] for caller in callers] == [5, 4]
        for caller in callers:
            caller.close()
