"""A real gateway that writes to a real Modbus server."""

import json
import socket
import struct
import tomllib
from pathlib import Path

import pytest

from aggregator import config
from hb_runtime.errors import BadInput
from tests.support.machines import Cable, Plc
from tests.support.waiting import wait_until

TASK = """
    [task.part]
    classes = ["ok", "bad"]
    deadline = "1m"
    budget = "none"
"""
GAUGE = """
    [agent.gauge]
    task = "part"
    sensor.mm = { mqtt = "gauge" }
    rule.wide = { when = "mm > 12", then = "bad", always = true }
    rule.fits = { when = "mm <= 12", then = "ok", always = true }
"""
OK, BAD = 1, 2


@pytest.fixture
def plc(keep):
    return keep(Plc({100: [99] * 20}))


@pytest.fixture
def line(programs, broker):
    def start(url, keys, agent=GAUGE):
        gateway = programs.gateway(broker, f'{TASK}\n    plc = {{ modbus = "{url}", {keys} }}')
        programs.agent(broker, agent)
        programs.wait_until_online("gauge", task="part")
        return gateway

    return start


def measure(client, mm, key=None):
    """The broker delivers the measurement before the round that follows it."""
    client.publish("gauge", mm)
    return client.trigger("part", key)["class"]


def test_each_part_gets_its_own_result_in_one_request_with_its_key(plc, line, client):
    gateway = line(plc.url, 'state = 100, key = { register = 101, type = "uint32" }, heartbeat = 103')
    parts = {70_000 + number: 13 if number % 3 else 11 for number in range(12)}
    for key, mm in parts.items():
        measure(client, mm, str(key))
    wait_until(lambda: plc.get(101, 2) == [1, 70_011 - 65_536])
    assert {(first, len(words)) for first, words in plc.writes()} == {(100, 4)}
    results = {(high << 16 | low, state) for _, (state, high, low, _) in plc.writes()}
    assert results - {(0, 0)} == {(key, BAD if mm > 12 else OK) for key, mm in parts.items()}

    for misfit in "P-1", "P-2":
        assert measure(client, 11, misfit) == "ok"
    wait_until(lambda: plc.get(100, 3) == [0, 0, 0])
    assert gateway.stop() == 0
    assert gateway.log.count("is no uint32") == 1


def test_a_guess_is_written_as_unknown(plc, line, client):
    line(plc.url, 'state = 100, key = { register = 101, type = "uint16" }', GAUGE.partition("rule.")[0])
    assert measure(client, 11, "5") is None
    wait_until(lambda: plc.get(101) == [5])
    assert plc.get(100) == [0]


def test_a_key_apart_from_the_state_is_written_after_it(plc, line, client):
    keys = 'state = 111, key = { register = 101, type = "text", length = 5 }, codes = { ok = 7, bad = 9 }'
    line(plc.url, f"{keys}, count_from = 1")
    measure(client, 13, "P-17")
    key = (100, list(struct.unpack(">3H", b"P-17\0\0")))
    wait_until(lambda: key in plc.writes())
    assert plc.writes()[plc.writes().index(key) - 1] == (110, [9])


def test_a_plc_that_restarts_is_a_problem_costs_one_line_and_gets_the_present_state(plc, line, client, programs):
    gateway = line(plc.url, "state = 100, heartbeat = 110")
    measure(client, 11)
    wait_until(lambda: plc.get(100) == [OK])
    plc.stop()
    gateway.wait_for_log("cannot write to the PLC")
    assert measure(client, 13) == "bad"
    client.wait_for("hb/part/health", lambda health: [each["kind"] for each in health["problems"]] == ["plc"])
    assert "PROBLEM   the result cannot be written to the PLC: " in programs.run("hb-aggregator", "status").stdout
    plc.start()
    wait_until(lambda: not programs.peek("part")["problems"])
    wait_until(lambda: plc.get(100) == [BAD] and plc.get(110) != [99])
    beat = plc.get(110)
    wait_until(lambda: plc.get(110) > beat)
    assert gateway.log.count("WARNING") == 1


def test_a_silent_plc_delays_no_decision(keep, line, client):
    server = keep(socket.create_server(("127.0.0.1", 0)))
    gateway = line(f"tcp://127.0.0.1:{server.getsockname()[1]}", 'state = 0, timeout = "1h"')
    keep(server.accept()[0])
    assert [measure(client, mm) for mm in (11, 13)] == ["ok", "bad"]
    assert gateway.stop() == 0


def test_the_heartbeat_stands_still_while_there_is_no_broker(plc, programs, mosquitto, broker):
    """Another gateway, whose broker stays up, beats in register 111 to show that time passes."""
    other = f'{TASK}\n    plc = {{ modbus = "{plc.url}", state = 110, heartbeat = 111 }}'
    plc.set(101, [0] * 11)
    programs.gateway(broker, other, name="other/gateway.toml")
    mosquitto.start()
    programs.gateway(mosquitto, f'{TASK}\n    plc = {{ modbus = "{plc.url}", state = 100, heartbeat = 101 }}')
    wait_until(lambda: plc.get(101)[0] and plc.get(111)[0])
    mosquitto.close()
    wait_until(lambda: not programs.peek("part")["serving"])
    [beat], [clock] = plc.get(101), plc.get(111)
    wait_until(lambda: plc.get(111)[0] > clock + 3)
    assert plc.get(101)[0] <= beat + 1  # one may have been on its way
    mosquitto.start()
    wait_until(lambda: plc.get(101)[0] > beat + 1)


def test_a_serial_line_takes_the_state_too(tmp_path, keep, line, client):
    ours, theirs = keep(Cable(tmp_path)).ends
    plc = keep(Plc({100: [99]}, units=(3,), serial=str(theirs.path)))
    line(f"rtu://{ours.path}", "state = 100, unit_id = 3, baud = 19200")
    measure(client, 13)
    wait_until(lambda: plc.get(100) == [BAD])


def test_check_tries_the_registers_and_writes_none(plc, programs, broker):
    for heartbeat, code in (101, 0), (500, 1):
        table = f'    plc = {{ modbus = "{plc.url}", state = 100, heartbeat = {heartbeat} }}'
        programs.write("gateway.toml", f'broker = "{broker.url}"\nweb = false', f"{TASK}\n{table}")
        checks = json.loads(programs.run("hb-aggregator", "check", "--json", code=code).stdout)["checks"]
    [failed] = [each["detail"] for each in checks if not each["ok"]]
    assert "task.part.plc.heartbeat" in failed and "no such register" in failed
    assert plc.writes() == []


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("heartbeat = 1", 'plc: the key "state" is missing'),
        ("state = 0, count_from = 1", "plc.state: is outside"),
        ('state = 1, key = { register = 0, type = "int32" }', "plc.key: register 1 is taken by task.part.plc.state"),
        ('state = 0, key = { register = 1, type = "text" }', "plc.key.length: goes with"),
        ("state = 0, codes = { ok = 1 }", 'no number for "bad"'),
        ("state = 0, codes = { ok = 1, bda = 2 }", 'did you mean "bad"'),
        ("state = 0, baud = 9600", "is for a serial port"),
    ],
)
def test_a_mistake_is_named(keys, message):
    table = tomllib.loads(f'{TASK}\nplc = {{ modbus = "tcp://127.0.0.1", {keys} }}')
    with pytest.raises(BadInput, match=message):
        config.parse(table, Path("gateway.toml"))


def test_like_machines_on_one_plc_need_registers_of_their_own():
    text = """
        [task."{name}"]
        each = [{ name = "a", at = 10 }, { name = "b", at = AT }]
        classes = ["ok", "worn"]
        plc = { modbus = "tcp://127.0.0.1", state = "{at}" }
    """
    plcs = config.parse(tomllib.loads(text.replace("AT", "11")), Path("gateway.toml")).plcs
    assert {name: plc.state for name, plc in plcs.items()} == {"a": 10, "b": 11}
    with pytest.raises(BadInput, match=r"task\.b\.plc\.state: register 10 is taken by task\.a"):
        config.parse(tomllib.loads(text.replace("AT", "10")), Path("gateway.toml"))
