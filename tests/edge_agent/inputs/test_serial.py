import json

import pytest

from edge_agent.inputs.serial import Lines
from hb_runtime.environment import Environment
from tests.support.machines import Port
from tests.support.waiting import wait_until
from tests.support.watched import Watched


@pytest.fixture
def port(tmp_path, keep):
    return keep(Port(tmp_path / "tty"))


def print_until(port, text, condition):
    """As a device does, which does not know when somebody begins to listen."""
    wait_until(lambda: condition() or port.send(text))


@pytest.mark.parametrize(
    ("chunks", "lines"),
    [
        ([b"3.5\r\n12", b"4.5\r", b"\n"], [b"124.5"]),
        ([b"", b"123.5\n"], [b"123.5"]),
        ([b"3.", b"", b"5\n1\r2\r"], [b"1", b"2"]),
        ([b"", b"\x021 kg\x03"], [b"1 kg"]),
        ([b"", b"1" * 300_000, b"", b"1\n2\n"], [b"2"]),
    ],
)
def test_only_whole_lines_count(chunks, lines):
    cutter = Lines()
    assert [line for chunk in chunks for line in cutter.take(chunk)] == lines


def test_fields_and_patterns_share_a_port_and_pass_over_other_lines(port, watch):
    sensors = watch(
        temp={"serial": "tty", "field": "t", "baud": 115200},
        mass={"serial": "tty", "pattern": r"GS,\s*(.+)"},
        typo={"serial": "tty", "field": "T"},
    )
    text = b'booting\r\n\xff\xfe\r\nST,GS, 1.25 kg\r\n{"t": 21.5}\r\n'
    print_until(port, text, lambda: sensors.reading() == {"temp": 21.5, "mass": 1.25})
    wait_until(lambda: "the fields are t" in sensors.sensors["typo"].problem)


def test_a_port_that_is_pulled_is_missing_with_one_line_and_comes_back(port, watch, caplog, quick_retries):
    sensors = watch(mass={"serial": "tty"})
    print_until(port, b"1\n", sensors.reading)
    port.close()
    wait_until(lambda: "no such port" in sensors.sensors["mass"].problem)
    assert sensors.reading() == {}
    port.plug_in()
    print_until(port, b"2\n", lambda: sensors.reading() == {"mass": 2})
    assert len(caplog.records) == 1


def test_a_port_is_free_as_soon_as_its_agent_has_stopped(port, tmp_path):
    for _ in range(2):
        env = Environment(send=None)
        with env.cleanup:
            mass = Watched({"mass": {"serial": "tty"}}, tmp_path, env)
            print_until(port, b"1\n", lambda mass=mass: mass.reading() or mass.sensors["mass"].problem)
            assert mass.reading() == {"mass": 1}


def test_check_shows_a_line_and_leaves_a_port_that_is_in_use(port, watch, programs):
    programs.write("agent.toml", '[agent.a]\ntask = "t"\nsensor.x = { serial = "tty", pattern = "x=(.*)" }')
    check = programs.start("edge-agent", "check", "--json", "--wait", "1m")
    print_until(port, b"x=7\n", lambda: check.poll() is not None)
    assert json.loads(check.log)["agents"]["a"]["x"]["value"] == 7
    print_until(port, b"1\n", watch(x={"serial": "tty"}).reading)
    assert "another program has the port" in programs.run("edge-agent", "check", "--wait", "2s", code=1).stdout


def test_a_measurement_wakes_the_round_that_waits_for_it(port, programs, broker, client):
    programs.gateway(broker, '[task.part]\nclasses = ["ok", "bad"]\ndeadline = "10m"')
    gauge = """
        [agent.gauge]
        task = "part"
        sensor.bore = { serial = "tty", pattern = ';(.+)', key = '(.+);' }
    """
    programs.agent(broker, gauge)
    programs.wait_until_online("gauge", task="part")
    client.publish("hb/part/trigger", {"key": "P-1"})
    wait_until(lambda: any(topic == "hb/part/all" and b"P-1" in payload for topic, payload in list(client.heard)))
    print_until(port, b"P-0;12.1\r\nP-1;12.004\r\n", lambda: client.all("hb/part/decision"))
    decision = client.wait_for("hb/part/decision", lambda decision: decision["key"] == "P-1")
    assert list(decision["votes"]) == ["gauge"]
