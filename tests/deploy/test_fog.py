"""deploy/fog on two real brokers, each with the shipped ACL."""

import select
import socket
import subprocess
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from tests.support.brokers import Mosquitto
from tests.support.client import Client
from tests.support.programs import OFFICE
from tests.support.waiting import wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"
PASSWORD = "change-me"
CAMPUS = '[task.campus]\nclasses = ["quiet", "busy"]\ndeadline = "30s"'
DESK = '[agent.desk]\ntask = "office"\nsensor.co2 = { mqtt = "sensors/desk/co2" }'


class Line:
    """A TCP relay to a broker, which can be cut."""

    def __init__(self, broker):
        self.cut = False
        self._server, self._broker = socket.create_server(("127.0.0.1", 0)), broker
        self.port = self._server.getsockname()[1]
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        self.cut = True
        self._server.close()

    def _serve(self):
        while self._server.fileno() >= 0:
            with suppress(OSError), self._server.accept()[0] as near:
                self._relay(near)

    def _relay(self, near):
        with socket.create_connection((self._broker.host, self._broker.port)) as far:
            while not self.cut:
                for end in select.select([near, far], [], [], 0.01)[0]:
                    if not (data := end.recv(65536)):
                        return
                    (far if end is near else near).sendall(data)


def shipped(name, changes=None):
    text = (DEPLOY / name).read_text()
    for old, new in (changes or {}).items():
        assert old in text
        text = text.replace(old, new)
    return text


def start_broker(folder, users, acl="", more=""):
    """The user `spy` sees and may say everything."""
    folder.mkdir()
    (folder / "acl").write_text(f"{shipped('mosquitto/acl')}\n{acl}\nuser spy\ntopic readwrite #\n")
    (folder / "passwords").write_text("".join(f"{user}:{PASSWORD}\n" for user in [*users, "gateway", "spy"]))
    subprocess.run(["mosquitto_passwd", "-U", folder / "passwords"], check=True, capture_output=True)
    return Mosquitto(folder).start(f"password_file {folder}/passwords\nacl_file {folder}/acl\n{more}")


def login(user):
    return f'login = {{ username = "{user}", password_file = "offices.password" }}\n'


@pytest.fixture
def tiers(tmp_path, programs):
    with ExitStack() as stack:

        def kept(thing):
            return stack.enter_context(closing(thing))

        fog = kept(start_broker(tmp_path / "fog", ["north", "offices"], acl=shipped("fog/acl")))
        line = kept(Line(fog))
        plain = {"fog.example.org:8883": f"127.0.0.1:{line.port}", "bridge_cafile": "#", "timeout 1 30": "timeout 1"}
        site = kept(start_broker(tmp_path / "site", ["desk"], more=shipped("fog/bridge.conf", plain)))
        programs.write("offices.password", PASSWORD)
        programs.gateway(site, OFFICE + 'every = "100ms"', top=login("gateway") + "web = false")
        programs.agent(site, DESK, top=login("desk"))
        programs.gateway(fog, CAMPUS, top=login("gateway") + "web = false", name="campus.toml")
        offices = shipped("fog/agent.toml", {"mqtt://localhost": fog.url, '"1m"': '"2s"'})
        programs.start("edge-agent", "run", programs.write("offices.toml", offices))
        programs.wait_until_online("desk")
        programs.wait_until_online("offices", task="campus", config="campus.toml")
        spies = [Client(each, prepare=lambda mqtt: mqtt.username_pw_set("spy", PASSWORD)) for each in (site, fog)]
        yield *map(kept, spies), line


def teach(site, fog=None):
    """Label a round of an empty office and one of an occupied office, at the site and perhaps one level up."""
    for co2, here, above in ((420, "empty", "quiet"), (950, "occupied", "busy")):
        site.publish("sensors/desk/co2", co2)
        assert site.answer({"round": wait_until(lambda: voted(lambda: own_round(site)))["round"], "class": here})["ok"]
        if fog:
            fog.wait_for("sites/north/office/decision", lambda each, here=here: each["class"] == here, len(fog.heard))
            decision = wait_until(lambda: voted(lambda: fog.trigger("campus")))
            assert fog.answer({"round": decision["round"], "class": above}, "campus")["ok"]


def own_round(site):
    """The next decision could be that of a timed round, which opened before the latest reading."""
    key = f"after {len(site.heard)}"
    site.trigger(key=key)
    return site.wait_for("hb/office/decision", lambda each: each.get("key") == key)


def voted(trigger):
    decision = trigger()
    return decision["votes"] and decision


def test_a_site_is_a_sensor_one_level_up_and_goes_on_alone_when_the_bridge_is_cut(tiers, programs):
    site, fog, line = tiers
    site.publish("sensors/desk/co2", 420)
    site.wait_for("hb/office/decision", lambda each: each["votes"])
    for _ in range(4):
        teach(site)
    for _ in range(4):
        teach(site, fog)
    wait_until(lambda: fog.trigger("campus")["class"] == "busy")

    line.cut = True
    wait_until(lambda: "offices" in fog.trigger("campus")["abstained"], "the site's decision to grow too old")
    labels, heard = programs.peek()["labels"], len(fog.heard)
    teach(site)
    wait_until(lambda: programs.peek()["agents"]["desk"]["labels_applied"] == labels + 2)
    site.publish("sensors/desk/co2", 420)
    alone = site.wait_for("hb/office/decision", lambda each: each["class"] == "empty", len(site.heard))
    assert not fog.all("sites/north/office/decision", heard)

    line.cut = False
    wait_until(lambda: fog.trigger("campus")["class"] == "quiet")
    assert fog.all("sites/north/office/decision", heard)[0]["round"] >= alone["round"]
    assert {topic for topic, _ in fog.heard if not topic.startswith("hb/campus/")} == {"sites/north/office/decision"}
    assert not [topic for topic, _ in site.heard if "campus" in topic]
