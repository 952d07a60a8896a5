"""TLS, logins and the ACL of deploy/mosquitto, on a real broker."""

import re
import ssl
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from aggregator.config import load
from hb_lab.site import LEAVES
from hb_runtime.errors import BadInput
from hb_runtime.mqtt.broker import Tls, locate
from hb_runtime.mqtt.link import Link
from tests.support.brokers import Mosquitto
from tests.support.client import Client
from tests.support.programs import DESK, OFFICE
from tests.support.waiting import wait_until

DEPLOY = Path(__file__).parents[2] / "deploy/mosquitto"
USERS = ("gateway", "teacher", "sensors", "desk", "hall")
SENT = ("answer", "trigger", "set")
PUBLIC = [leaf for leaf in LEAVES if leaf not in SENT]
OWN_SENSOR = DESK.replace("room/desk", "sensors/desk/air")


def password(user):
    return f"s3cret of {user}"


def shipped_config(folder, tls=False):
    """As it is shipped, but for the folder, and for the listener, which the fixture puts on loopback."""
    (folder / "acl").write_text((DEPLOY / "acl").read_text())
    (folder / "passwords").write_text("".join(f"{user}:{password(user)}\n" for user in USERS))
    subprocess.run(["mosquitto_passwd", "-U", folder / "passwords"], check=True)
    config = (DEPLOY / "mosquitto.conf").read_text().replace("/mosquitto/config", str(folder))
    return re.sub(r"(?m)^listener.*", "", re.sub(r"(?m)^#(?=\w)", "", config) if tls else config)


def login(programs, user):
    programs.write(f"{user}.password", password(user) + "\n")
    return f'login = {{ username = "{user}", password_file = "{user}.password" }}'


@pytest.fixture
def guarded(mosquitto):
    """Gives a function that logs a plain client in."""
    mosquitto.start(shipped_config(mosquitto.folder))
    with ExitStack() as clients:
        yield lambda user: clients.enter_context(
            closing(Client(mosquitto, prepare=lambda mqtt: mqtt.username_pw_set(user, password(user))))
        )


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A broker that wants a certificate from a private CA, and has one for "localhost"."""
    folder = tmp_path_factory.mktemp("tls")

    def certificate(name, *more):
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run([*new.split(), *files, *more], cwd=folder, check=True, capture_output=True)

    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    for name in ("ca", "stranger"):
        certificate(name, "-addext", "keyUsage=critical,keyCertSign")
    certificate("broker", *signed, "-addext", "subjectAltName=DNS:localhost")
    for name in ("gateway", "desk"):
        certificate(name, *signed)
    with closing(Mosquitto(folder)) as broker:
        broker.url = f"mqtts://localhost:{broker.port}"
        yield broker.start(shipped_config(folder, tls=True))


def why_not(broker):
    with closing(Link(broker, quiet=True)) as link:
        return wait_until(lambda: link.poll(0.05) is None or link.problem or link.up)


def test_the_whole_job_works_under_the_shipped_acl_and_no_secret_shows(mosquitto, guarded, programs, monkeypatch):
    monkeypatch.setenv("DESK_PASSWORD", password("desk"))
    monkeypatch.setenv("HB_DEBUG", "1")
    teacher = guarded("teacher")
    gateway = programs.gateway(mosquitto, top=f"web = false\nhome_assistant = true\n{login(programs, 'gateway')}")
    agent = programs.agent(mosquitto, OWN_SENSOR, top='login = { username = "desk", password_env = "DESK_PASSWORD" }')
    programs.wait_until_online("desk")
    guarded("sensors").publish("sensors/desk/air", {"co2": 500})
    decision = wait_until(lambda: (each := teacher.trigger())["votes"] and each)
    assert teacher.answer({"round": decision["round"], "class": "empty"})["ok"]
    wait_until(lambda: programs.peek()["agents"]["desk"]["labels_applied"] == 1)
    assert any(topic.startswith("homeassistant/") for topic, _ in teacher.heard)

    outputs = [programs.run("hb-aggregator", *command) for command in (["check"], ["status", "--json"])]
    assert (agent.stop(), gateway.stop()) == (0, 0)
    said = gateway.log + agent.log + "".join(done.stdout + done.stderr for done in outputs)
    assert "s3cret" not in said and "denied" not in said
    assert not [path for path in programs.folder.glob("state/**/*.*") if b"s3cret" in path.read_bytes()]


@pytest.mark.parametrize(
    ("user", "may_write", "may_read"),
    [
        ("desk", ["from/desk", "availability/desk"], ["all", "to/desk", "availability/desk"]),
        ("teacher", [*SENT], [*PUBLIC, "all", "availability"]),
    ],
)
def test_under_the_acl_an_agent_speaks_only_as_itself_and_cannot_answer_or_decide(guarded, user, may_write, may_read):
    leaves = [*SENT, *PUBLIC, "all", "gateway"]
    leaves += [
        "availability",
        *(f"{way}/{name}" for way in ("from", "to", "availability") for name in ("desk", "hall")),
    ]
    gateway, other = guarded("gateway"), guarded(user)

    def passing(sender, hearer, last):
        """One connection keeps its order, so whatever passes is there before the last message."""
        for leaf in leaves:
            sender.publish(f"hb/office/{leaf}", f"to {last}")
        sender.publish(f"hb/last/{last}")
        hearer.wait_for(f"hb/last/{last}")
        return [leaf for leaf in leaves if f"to {last}" in hearer.all(f"hb/office/{leaf}")]

    assert passing(other, gateway, may_write[0]) == may_write
    assert passing(gateway, other, may_read[0]) == may_read


def test_a_denied_publish_and_a_refused_login_are_reported_as_such(mosquitto, guarded, programs):
    programs.write("wrong", "s3cret but wrong")
    impostor = programs.agent(mosquitto, top=login(programs, "hall"))
    wrong = 'web = false\nlogin = { username = "gateway", password_file = "wrong" }'
    gateway = programs.gateway(mosquitto, top=wrong)
    gateway.wait_for_log("it refused the login")
    said = programs.run("hb-aggregator", "check", code=1).stdout
    assert "it refused the login" in said and "s3cret" not in said + gateway.log
    impostor.wait_for_log("the broker denied publishing to hb/office/from/desk")

    programs.write("gateway.toml", f'broker = "{mosquitto.url}"\nweb = false', login(programs, "desk"), OFFICE)
    assert "the broker denied publishing to hb/office/" in programs.run("hb-aggregator", "check", code=1).stdout
    assert "refused the login" in why_not(locate(mosquitto.url))


def test_agent_and_gateway_meet_over_tls_with_a_private_ca_and_client_certificates(secure, programs):
    def tls(name):
        files = {"ca": "ca.crt", "certificate": f"{name}.crt", "key": f"{name}.key"}
        return "".join(f"tls.{key} = '{secure.folder / file}'\n" for key, file in files.items())

    programs.write("level", "7")
    programs.gateway(secure, OFFICE + 'every = "100ms"', top="web = false\n" + tls("gateway"))
    programs.agent(secure, '[agent.desk]\ntask = "office"\nsensor.level = { file = "level" }', top=tls("desk"))
    wait_until(lambda: (programs.peek()["decision"] or {}).get("votes"))


@pytest.mark.parametrize(
    ("host", "ca", "name", "words"),
    [
        ("127.0.0.1", "ca.crt", "desk", "its certificate was not accepted (IP address mismatch"),
        ("localhost", "stranger.crt", "desk", "its certificate was not accepted"),
        ("localhost", None, "desk", "its certificate was not accepted"),
        ("localhost", "ca.crt", "stranger", "a client certificate"),
        ("localhost", "ca.crt", None, "a client certificate"),
    ],
)
def test_a_bad_certificate_is_reported_as_such(secure, host, ca, name, words):
    tls = Tls(ca, name and f"{name}.crt", name and f"{name}.key")
    assert words in why_not(locate(f"mqtts://{host}:{secure.port}", tls=tls, folder=secure.folder))


def test_the_stricter_check_of_a_ca_in_newer_pythons_is_explained(secure):
    new = "openssl req -x509 -key ca.key -subj /CN=ca -days 2 -out old.crt"  # as mosquitto-tls(7) makes it
    subprocess.run(new.split(), cwd=secure.folder, check=True, capture_output=True)
    broker = locate(secure.url, tls=Tls("old.crt", "desk.crt", "desk.key"), folder=secure.folder)
    broker.tls.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13 on
    assert "-addext keyUsage=critical,keyCertSign" in why_not(broker)


def test_the_wrong_scheme_is_reported_as_such(secure, mosquitto):
    assert '"mqtts://"' in why_not(locate(secure.url.replace("mqtts", "mqtt")))
    assert "TLS failed" in why_not(locate(mosquitto.start().url.replace("mqtt", "mqtts")))


@pytest.mark.parametrize(
    "top",
    [
        'broker = "mqtt://desk:s3cret@localhost"',
        'login = { username = "desk", password = "s3cret" }',
        'login = { username = "desk", password_env = "s3cret" }',
        'login = { username = "desk", password_file = "s3cret" }',
        'login = "desk:s3cret"',
        'broker = "mqtts://localhost"\ntls = { certificate = "gateway.toml", key = "s3cret" }',
    ],
)
def test_a_secret_in_the_wrong_place_is_not_repeated(programs, top):
    with pytest.raises(BadInput) as refusal:
        load(programs.write("gateway.toml", top, OFFICE))
    assert "s3cret" not in refusal.value.message
