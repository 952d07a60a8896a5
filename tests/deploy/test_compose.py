"""The commands, configs and health checks of compose.yaml, run outside a container.

Only paths and addresses change: each service gets a folder in place of its root, and loopback for its network.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest
import yaml

from hb_runtime.mqtt.local_broker import find_mosquitto
from tests.support.client import Client
from tests.support.ports import free_port
from tests.support.waiting import wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


def secret(variable):
    return f"{variable.lower()} $'\"-é"


class Service:
    def __init__(self, name, root, ports):
        self._service, self._root, self._ports = SERVICES[name], root, ports
        (root / "config").mkdir(parents=True)
        for source, target, *_ in (volume.split(":") for volume in self._service["volumes"]):
            if source.startswith("./"):
                Path(f"{root}{target}").parent.mkdir(parents=True, exist_ok=True)
                Path(f"{root}{target}").write_text(self._local((DEPLOY / source).read_text()))
        path = os.pathsep.join([str(Path(sys.executable).parent), str(Path(find_mosquitto()).parent), os.defpath])
        env = {key: self._filled(value) for key, value in self._service["environment"].items()}
        self._how = {"cwd": root / "config", "env": env | {"PATH": path}}
        command = self._service.get("entrypoint", []) + self._service.get("command", [])
        self.process = subprocess.Popen([*map(self._local, command)], **self._how)

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def is_healthy(self):
        kind, *command = (self._local(word).replace("$$", "$") for word in self._service["healthcheck"]["test"])
        return self.run(*(["sh", "-c"] if kind == "CMD-SHELL" else []), *command).returncode == 0

    def run(self, *command):
        return subprocess.run(command, stdout=subprocess.PIPE, **self._how)

    def _filled(self, value):
        name, default = re.fullmatch(r"\$\{(\w+)(?::-(.*)|:\?.*)?\}", value).groups()
        return default or secret(name)

    def _local(self, text):
        text = re.sub(r'(?<![\w/+])/(mosquitto/|state")', rf"{self._root}/\1", text)
        text = text.replace("/opt/hedged-bandits", str(DEPLOY / "compose")).replace("0.0.0.0", "127.0.0.1")
        text = text.replace("//broker:", "//127.0.0.1:").replace("\nlistener 1883", "\nlistener 1883 127.0.0.1")
        return re.sub(r"\b(1883|8080)\b", lambda port: str(self._ports[port[0]]), text)


@pytest.fixture
def up():
    ports, services = {"1883": free_port(), "8080": free_port()}, {}
    with TemporaryDirectory() as folder:  # pytest's own is closed to the user that Mosquitto becomes
        Path(folder).chmod(0o755)
        try:
            for name in SERVICES:
                services[name] = Service(name, Path(folder, name), ports)
            yield services, SimpleNamespace(host="127.0.0.1", port=ports["1883"]), Path(folder)
        finally:
            for service in services.values():
                service.process.kill()
                service.process.wait()


def test_the_services_become_healthy_decide_and_keep_their_labels_in_their_volumes(up):
    services, broker, folder = up
    for name, service in services.items():
        wait_until(service.is_healthy, f"{name} to be healthy")

    def logged_in(user):
        return Client(broker, "hb/#", lambda mqtt: mqtt.username_pw_set(user, secret(f"{user}_PASSWORD")))

    sensors, teacher = logged_in("sensors"), logged_in("teacher")
    sensors.publish("sensors/desk/air", {"co2": 950})
    sensors.publish("sensors/hall/lux", 640)
    wait_until(lambda: teacher.trigger()["votes"].keys() == {"desk", "hall"})
    assert teacher.answer("occupied")["ok"]
    sensors.close()
    teacher.close()
    anonymous = subprocess.run(["mosquitto_pub", "-h", broker.host, "-p", str(broker.port), "-t", "x", "-n"])
    assert anonymous.returncode != 0

    services["desk"].process.kill()
    wait_until(lambda: not services["desk"].is_healthy())
    assert services["broker"].stop() == 0
    assert not services["broker"].is_healthy()
    wait_until(lambda: not services["gateway"].is_healthy())
    assert services["gateway"].stop() == 0
    status = services["gateway"].run("hb-aggregator", "status", "--json")
    assert json.loads(status.stdout)["tasks"]["office"]["labels"] == 1
    assert all(list((folder / name / "state").rglob("*.db")) for name in ("gateway", "desk", "hall"))
