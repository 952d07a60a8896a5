import json
import signal
import sys

import pytest
from click.testing import CliRunner

from aggregator.cli import main
from tests.support.brokers import OPEN
from tests.support.commands import command
from tests.support.programs import OFFICE


def failures(programs, broker, top=""):
    config = programs.write("gateway.toml", f'broker = "{broker.url}"', top or "web = false", OFFICE)
    result = CliRunner().invoke(main, ["check", str(config), "--json"])
    failed = {each["check"]: each["detail"] for each in json.loads(result.stdout)["checks"] if not each["ok"]}
    assert result.exit_code == bool(failed)
    return failed


def test_it_passes_and_leaves_a_running_gateway_alone(broker, client, programs):
    assert failures(programs, broker) == {}
    assert not (programs.folder / "state").exists()
    gateway = programs.gateway(broker)
    programs.wait_until_online()
    since = len(client.heard)
    assert "a gateway is running" in command("check", folder=programs.folder)
    gateway.send_signal(signal.SIGSTOP)  # too busy to answer
    assert "a gateway is running" in command("check", folder=programs.folder)
    gateway.send_signal(signal.SIGCONT)
    assert client.trigger()["round"] == 1
    assert len(client.all("hb/office/decision", since)) == 1
    assert gateway.stop() == 0
    assert programs.peek()["dropped"] == {}


@pytest.mark.parametrize(
    ("acl", "words"),
    [
        ("topic read hb/#", "denied publishing to hb/office/all"),
        ("topic write hb/#", "a subscription to hb/office/answer"),
        ("topic readwrite hb/#\ntopic deny hb/office/decision", "denied publishing to hb/office/decision;"),
    ],
)
def test_a_missing_right_is_named(mosquitto, programs, acl, words):
    mosquitto.start(f"{OPEN}acl_file {programs.write('acl', acl)}")
    [(check, detail)] = failures(programs, mosquitto).items()
    assert check == "rights"
    assert words in detail
    assert '"topic readwrite hb/#"' in detail


def test_the_page_needs_every_one_of_its_libraries(programs, monkeypatch, broker):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    config = programs.write("gateway.toml", f'broker = "{broker.url}"', OFFICE)
    assert "no page without the extra web" in command("check", config)


def test_every_other_failure_has_its_fix(mosquitto, programs):
    mosquitto.start("allow_anonymous false")
    programs.write("file", "")
    failed = failures(programs, mosquitto, f'state_dir = "file/state"\nweb = "127.0.0.1:{mosquitto.port}"')
    assert "refused the login; check username and password" in failed["broker"]
    assert "set state_dir" in failed["state"]
    assert "set web to another address" in failed["web"]
