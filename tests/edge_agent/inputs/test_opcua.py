import json
import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from asyncua import Server, ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.crypto.validator import CertificateValidator
from asyncua.crypto.validator import CertificateValidatorOptions as CHECKS

from edge_agent.inputs import parse_sensor
from tests.support.machines import InThread
from tests.support.ports import free_port
from tests.support.waiting import wait_until

DOCS = Path(__file__).parents[3] / "docs" / "machines.md"
SECURITY = {"certificate": "agent.pem", "key": "agent.key", "server_certificate": "plc.pem"}
LOGIN = {"username": "hb", "password_file": "password"}


class Plant(InThread):
    """An OPC UA server. Anyone may read from it, but a user name needs the right password and an encrypted channel."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.url, self.logins = folder, f"opc.tcp://127.0.0.1:{free_port()}", []
        [command] = re.findall(r"```sh\n(openssl .*?)```", DOCS.read_text("utf-8"), re.S)
        subprocess.run(["sh", "-c", command], cwd=folder, check=True, capture_output=True)
        for name in "plc", "impostor":
            files = f"-keyout {name}.key -out {name}.pem -subj /CN={name} -addext subjectAltName=URI:urn:test:{name}"
            command = f"openssl req -x509 -newkey rsa:2048 -nodes {files}"
            subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        self.run(self._start())

    def get_user(self, _server, username=None, password=None, certificate=None):
        self.logins.append(username)
        return User(UserRole.User) if not username or (password == "secret" and certificate) else None

    def set(self, name, value, status=ua.StatusCodes.Good):
        data = ua.DataValue(ua.Variant(value), ua.StatusCode(status))
        self.run(self.server.write_attribute_value(ua.NodeId(name, 2), data))

    async def _start(self):
        server = self.server = Server(user_manager=self)
        await server.init()
        server.set_endpoint(self.url)
        await server.set_application_uri("urn:test:plc")
        await server.load_certificate(self.folder / "plc.pem")
        await server.load_private_key(self.folder / "plc.key", format="pem")
        server.set_security_policy(
            [ua.SecurityPolicyType.NoSecurity, ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt]
        )
        server.set_certificate_validator(CertificateValidator(CHECKS.EXT_VALIDATION | CHECKS.PEER_CLIENT))
        await server.register_namespace("urn:plant")
        for name, value in {"Speed": 1480.5, "On": True, "Mode": "Auto", "Flow": 1.0, "Wave": [1.0, -1.0] * 8}.items():
            await server.nodes.objects.add_variable(ua.NodeId(name, 2), name, value)
        await server.start()

    def close(self):
        self.run(self.server.stop())
        super().close()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with closing(Plant(tmp_path_factory.mktemp("plant"))) as plant:
        yield plant


@pytest.fixture
def plant(running, tmp_path):
    shutil.copytree(running.folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "password").write_text("secret\n")
    running.logins.clear()
    return running


def node(plant, name, **more):
    return {"opcua": plant.url, "node": f"ns=2;s={name}", "every": "50ms"} | more


def test_values_of_every_sort_come_in_one_session(plant, watch):
    sensors = watch(
        speed=node(plant, "Speed"),
        on=node(plant, "", node="nsu=urn:plant;s=On"),
        mode=node(plant, "Mode"),
        wave=node(plant, "Wave", waveform={}),
        typo=node(plant, "Sped"),
        elsewhere=node(plant, "", node="nsu=urn:other;s=On"),
    )
    wave = {f"wave.{name}": 1 for name in ("rms", "peak", "crest", "kurtosis")}
    assert sensors.settled() == {"speed": 1480.5, "on": 1, "mode": "auto"} | wave
    assert "BadNodeIdUnknown" in sensors.sensors["typo"].problem
    assert "urn:plant" in sensors.sensors["elsewhere"].problem
    assert plant.logins == [None]


@pytest.mark.parametrize("quality", ["BadSensorFailure", "UncertainLastUsableValue"])
def test_a_value_of_bad_quality_is_missing(plant, watch, quality):
    plant.set("Flow", 1.0)
    sensors = watch(flow=node(plant, "Flow", max_age="1h"))
    assert sensors.settled() == {"flow": 1}
    plant.set("Flow", 2.0, getattr(ua.StatusCodes, quality))
    wait_until(lambda: not sensors.reading())
    assert quality in sensors.sensors["flow"].problem
    plant.set("Flow", 3.0)
    wait_until(lambda: sensors.reading() == {"flow": 3})


def test_a_server_that_goes_down_is_missing_with_one_line_and_comes_back(plant, watch, caplog, quick_retries):
    sensors = watch(speed=node(plant, "Speed", max_age="1h"))
    assert sensors.settled() == {"speed": 1480.5}
    plant.run(plant.server.bserver.stop())
    wait_until(lambda: not sensors.reading())
    plant.run(plant.server.bserver.start())
    wait_until(lambda: sensors.reading() == {"speed": 1480.5})
    [line] = [record.getMessage() for record in caplog.records if record.levelname != "INFO"]
    assert plant.url in line


def test_check_logs_in_with_certificates(plant, programs):
    sensors = f"""
        [agent.a]
        task = "t"
        sensor.on = {{ opcua = "{plant.url}", node = "ns=2;s=On" }}
        [agent.a.sensor.speed]
        opcua = "{plant.url}"
        node = "ns=2;s=Speed"
        login = {{ username = "hb", password_file = "password" }}
        security = {{ certificate = "agent.pem", key = "agent.key", server_certificate = "plc.pem" }}
    """
    programs.write("agent.toml", sensors)
    done = programs.run("edge-agent", "check", "--json", "--wait", "1m")
    assert [each["value"] for each in json.loads(done.stdout)["agents"]["a"].values()] == [1, 1480.5]
    assert (plant.logins, done.stderr) == (["hb"], "")


def test_a_wrong_password_says_so(plant, watch, tmp_path):
    (tmp_path / "password").write_text("wrong")
    sensors = watch(speed=node(plant, "Speed", login=LOGIN, security=SECURITY))
    assert sensors.settled() == {}
    assert sensors.sensors["speed"].problem.endswith("check login")


def test_a_server_with_another_certificate_gets_no_password(plant, watch):
    security = SECURITY | {"server_certificate": "impostor.pem"}
    sensors = watch(speed=node(plant, "Speed", login=LOGIN, security=security, timeout="500ms"))
    assert (sensors.settled(), plant.logins) == ({}, [])
    assert "security" in sensors.sensors["speed"].problem


@pytest.mark.parametrize(("keys", "logins"), [({}, set()), ({"plain_password": True}, {"hb"})])
def test_a_password_travels_in_the_clear_only_if_the_config_allows_it(plant, watch, monkeypatch, keys, logins):
    for endpoint in plant.server.iserver.endpoints:
        for token in endpoint.UserIdentityTokens:
            monkeypatch.setattr(token, "SecurityPolicyUri", None)
    sensors = watch(speed=node(plant, "Speed", login=LOGIN, **keys))
    sensors.settled()
    assert set(plant.logins) == logins
    assert ("password was not sent" in sensors.sensors["speed"].problem) == (not logins)


def test_no_request_has_more_nodes_than_the_server_takes(plant, watch, monkeypatch):
    def read(parameters, *more, **keys):
        if len(parameters.NodesToRead) > 2:
            raise ServiceError(ua.StatusCodes.BadTooManyOperations)
        return read_any(parameters, *more, **keys)

    service = plant.server.iserver.attribute_service
    read_any, limit = service.read, ua.NodeId(ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead)
    plant.run(plant.server.write_attribute_value(limit, ua.DataValue(ua.Variant(2, ua.VariantType.UInt32))))
    monkeypatch.setattr(service, "read", read)
    sensors = watch(**{name: node(plant, name) for name in ("Speed", "On", "Mode")})
    assert sensors.settled() == {"Speed": 1480.5, "On": 1, "Mode": "auto"}


@pytest.mark.parametrize("url", ["opc.tcp://plc/x", "opc.tcp://plc:/x", "opc.tcp://plc:4840/x"])
def test_an_address_without_a_port_has_the_usual_one(tmp_path, url):
    assert parse_sensor({"opcua": url, "node": "i=1"}, tmp_path).options.url == "opc.tcp://plc:4840/x"


def test_a_mistake_is_named(plant, watch, tmp_path):
    for table, message in ({"node": "Speed"}, "not a node id"), ({"opcua": "opc.tcp://me:pw@plc"}, "not an address"):
        with pytest.raises(ValueError, match=message):
            parse_sensor(node(plant, "Speed") | table, tmp_path)
    with pytest.raises(ValueError, match=r"security\.key: cannot be loaded"):
        watch(speed=node(plant, "Speed", security=SECURITY | {"key": "agent.pem"}))
