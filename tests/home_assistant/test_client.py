import logging
import time

import pytest

from hb_runtime.home_assistant.client import Client
from hb_runtime.home_assistant.server import Server, ServerTable, Unavailable
from tests.support.waiting import wait_until


@pytest.fixture
def asking(home_assistant):
    with Client(Server(home_assistant.url, home_assistant.token)) as client:
        yield client


def test_entities_come_with_names_units_and_their_present_states(home_assistant, asking):
    home_assistant.set("sensor.kettle", 1800, friendly_name="Kettle <b>", unit_of_measurement="W", device_class="power")
    home_assistant.set("binary_sensor.lid", "on")
    found = {each.id: (each.name, each.state, each.unit, each.device_class) for each in asking.entities()}
    assert found["sensor.kettle"] == ("Kettle <b>", "1800", "W", "power")
    assert found["binary_sensor.lid"] == ("binary_sensor.lid", "on", None, None)


def test_history_has_each_change_in_order(home_assistant, asking):
    began = time.time()
    for state, mode in [(1, "a"), (1, "b"), ("unavailable", "b"), (3, "c")]:
        home_assistant.set("sensor.past", state, mode=mode)
    wait_until(lambda: [*asking.history("sensor.past", began - 86_400)][2:], "the recorder")
    times, states = zip(*asking.history("sensor.past", began - 86_400), strict=True)
    assert states == ("1", "unavailable", "3")
    assert [began, *times, now := time.time()] == sorted([began, *times, now])
    assert not [*asking.history("sensor.never", began)]


def test_phones_are_listed(home_assistant, asking):
    phone = home_assistant.add_phone("listed")
    assert phone in asking.phones()
    assert "persistent_notification" not in asking.phones()


def test_a_refusal_names_its_cause_and_no_log_has_the_token(home_assistant, asking, caplog):
    with pytest.raises(Unavailable, match="refused nonsense: Unknown command"):
        asking.call("nonsense")
    with pytest.raises(Unavailable, match=r"does not answer as Home Assistant does.*404"):
        Client(Server(f"{home_assistant.url}/lovelace", home_assistant.token))
    with caplog.at_level(logging.DEBUG), pytest.raises(Unavailable, match="refused the token") as refusal:
        Client(server := Server(home_assistant.url, "s3cret"))
    ours = [record.getMessage() for record in caplog.records if record.name != "websockets.server"]
    assert "s3cret" not in f"{refusal.value} {server!r} {ours}"


@pytest.mark.parametrize(
    ("url", "socket"),
    [
        ("http://ha.local:8123/ ", "ws://ha.local:8123/api/websocket"),
        ("HTTPS://[::1]/home", "wss://[::1]/home/api/websocket"),
        ("ws://supervisor/core/websocket", "ws://supervisor/core/websocket"),
    ],
)
def test_the_socket_is_found_from_the_address(tmp_path, url, socket):
    (tmp_path / "token").write_text("\ufeff abc \r\n")
    server = ServerTable(url, token_file="token").locate(tmp_path)
    assert (server.socket_url, server.token) == (socket, "abc")


@pytest.mark.parametrize(
    ("table", "error"),
    [
        ({"url": "ha.local:8123"}, "url: not an address"),
        ({"url": "http://me:s3cret@ha"}, "url: not an address"),
        ({"url": "http://ha:port"}, "url: not an address"),
        ({"url": "http://ha"}, "needs token_file or token_env"),
        ({"url": "http://ha", "token_file": "two-lines"}, "token_file: holds no token"),
        ({"url": "http://ha", "ca": "ca.pem"}, "ca: has no effect"),
        ({"url": "https://ha", "ca": "ca.pem"}, "ca: cannot be loaded"),
    ],
)
def test_a_bad_table_is_refused_without_quoting_it(tmp_path, table, error):
    (tmp_path / "two-lines").write_text("s3cret\nmore")
    with pytest.raises(ValueError, match=error) as refusal:
        ServerTable(**table).locate(tmp_path)
    assert "s3cret" not in str(refusal.value)
