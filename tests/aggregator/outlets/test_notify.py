"""Somebody is told of a machine's alarm, and takes its steps, with real programs."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.commands import command
from tests.support.machines import Plc
from tests.support.mqtt_discovery import MqttEntities
from tests.support.waiting import wait_until

SECRET = "s3cret-path"
TASKS = """
    [task.office]
    classes = ["empty", "occupied"]
    [task.pump]
    classes = ["ok", "fault"]
    preset = "machine"
    deadline = "30s"
"""
MOTOR = """
    [agent.motor]
    task = "pump"
    sensor.heat = { mqtt = "heat" }
    rule.hot = { when = "heat > 90", then = "fault", else = "ok", always = true }
"""


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        works = self.server.works
        self.server.messages += [body["message"]] * works
        self.send_response(200 if works else 500)
        self.end_headers()


@pytest.fixture
def webhook(programs):
    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as server:
        server.works, server.messages = False, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        programs.write("url", f"json://127.0.0.1:{server.server_port}/{SECRET}")
        yield server
        server.shutdown()


def overheat(programs, broker, client):
    programs.agent(broker, MOTOR)
    programs.wait_until_online("motor", task="pump")
    client.publish("heat", 95)
    assert client.trigger("pump")["class"] == "fault"


def test_a_message_that_fails_shows_in_health_and_outlasts_a_kill(programs, broker, client, webhook, monkeypatch):
    monkeypatch.setenv("HB_DEBUG", "1")
    top = 'web = false\nnotify_file = "url"'
    first = programs.gateway(broker, TASKS, top)
    overheat(programs, broker, client)
    wait_until(lambda: [each["kind"] for each in programs.peek("pump")["problems"]] == ["notify"])
    assert client.trigger("pump")["class"] == "fault"
    assert client.wait_for("hb/pump/availability") == "online"
    first.kill()
    client.wait_for("hb/pump/availability", lambda said: said == "offline")
    webhook.works = True
    second = programs.gateway(broker, TASKS, top)
    [message] = wait_until(lambda: webhook.messages)
    assert message.startswith("pump: ALARM: the rule hot of motor always holds")
    assert SECRET not in first.log + second.log + json.dumps(programs.peek("pump"))


def test_a_url_that_apprise_does_not_know_is_refused_and_not_shown(programs, broker):
    programs.write("url", f"pigeon://{SECRET}")
    programs.write("gateway.toml", f'broker = "{broker.url}"\nweb = false\nnotify_file = "url"', TASKS)
    said = programs.run("hb-aggregator", "run", code=2).stderr
    assert "not one Apprise URL" in said and SECRET not in said


def test_steps_by_command_and_from_home_assistant_reach_the_plc(programs, broker, client, keep, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "fitter")
    plc, entities = keep(Plc({100: [99, 99]})), keep(MqttEntities(broker))
    registers = f'    plc = {{ modbus = "{plc.url}", state = 100, alarm = 101 }}'
    programs.gateway(broker, TASKS + registers, "web = false\nhome_assistant = true")
    overheat(programs, broker, client)
    wait_until(lambda: plc.get(100, 2) == [2, 1])
    wait_until(lambda: (entities.get("sensor.pump_alarm") or {}).get("state") == "unacknowledged")
    entities.call("press", "button.pump_acknowledge")
    wait_until(lambda: plc.get(100, 2) == [2, 2])
    client.publish("heat", 60)
    assert command("alarm", "repaired", folder=programs.folder) == "pump: done.\n"
    wait_until(lambda: plc.get(100, 2) == [1, 0])
    command("alarm", "undo", folder=programs.folder)
    history = json.loads(command("alarm", "--json", folder=programs.folder))["tasks"]["pump"]["history"]
    assert [(each["event"], each["by"]) for each in reversed(history)] == [
        *[("raised", None), ("acknowledge", "Home Assistant")],
        *[("repaired", "fitter"), ("undone", "fitter"), ("raised", None)],
    ]
