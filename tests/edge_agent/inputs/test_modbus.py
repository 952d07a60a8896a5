import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import chain, cycle, repeat

import pytest
from pymodbus import FramerType
from pymodbus.framer import FramerRTU

from edge_agent.inputs import parse_sensor
from hb_runtime.devices import DeviceDown
from hb_runtime.devices.modbus import Address, Connection
from tests.support.machines import Cable, Plc, Port
from tests.support.waiting import wait_until

# From 10: 21.3 with the high word first and then with the low word first, -2, 100000, a NaN, and 0b100.
HOLDING = {10: [0x41AA, 0x6666, 0x6666, 0x41AA, 0xFFFE, 0x0001, 0x86A0, 0x7FC0, 0x0000, 0b100], 24: [7], 300: [9]}


def at(url, **tables):
    return {name: {"modbus": url} | table for name, table in tables.items()}


def test_types_tables_and_units_share_a_connection_and_neighbours_a_request(keep, watch):
    plc = keep(Plc(HOLDING, units=(1, 5)))
    tables = at(
        plc.url,
        high={"register": 10, "type": "float32"},
        low={"register": 12, "type": "float32", "word_order": "low-first"},
        signed={"register": 14, "type": "int16", "scale": 0.5},
        plain={"register": 15, "count_from": 1},
        sentinel={"register": 14, "missing": 65534},
        wide={"register": 15, "type": "uint32"},
        nan={"register": 17, "type": "float32"},
        flag={"register": 19, "bit": 2},
        far={"register": 300},
        coil={"register": 0, "table": "coil"},
        discrete={"register": 0, "table": "discrete"},
        other={"register": 0, "table": "input", "unit_id": 5},
    )
    sensors = watch(**{name: table | {"every": "1h"} for name, table in tables.items()})
    wait_until(lambda: "other" in sensors.reading())
    expected = dict(high=21.3, low=21.3, signed=-1, plain=65534, wide=100_000, flag=1, far=9, coil=1, discrete=0)  # noqa: C408
    assert sensors.reading() == expected | {"other": 105}
    assert [(each.address, each.count) for each in plc.requests if each.function_code == 3] == [(10, 10), (300, 1)]
    assert plc.connections == 1


def test_a_hole_or_a_wrong_register_spoils_no_neighbour(keep, watch):
    plc = keep(Plc(HOLDING))
    sensors = watch(**at(plc.url, a={"register": 19}, wrong={"register": 21}, b={"register": 24}))
    assert sensors.settled() == {"a": 4, "b": 7}
    assert "no such register" in sensors.sensors["wrong"].problem


def test_a_device_that_goes_down_is_missing_with_one_line_and_comes_back(keep, watch, caplog, quick_retries):
    plc = keep(Plc(HOLDING))
    sensors = watch(**at(plc.url, a={"register": 24, "every": "20ms"}, b={"register": 300, "every": "500ms"}))
    assert sensors.settled() == {"a": 7, "b": 9}
    plc.stop()
    wait_until(lambda: not sensors.reading())
    plc.start()
    wait_until(lambda: sensors.reading() == {"a": 7, "b": 9})
    [line] = [record.getMessage() for record in caplog.records if record.levelname != "INFO"]
    assert line.startswith("sensor a, b: ") and plc.url in line


def test_a_whole_agent_logs_one_line_for_a_device_that_is_down(keep, site, caplog):
    plc = keep(Plc(HOLDING))
    sensors = [f'sensor.r{at} = {{ modbus = "{plc.url}", register = {at}, timeout = "1m" }}' for at in (10, 24)]
    site.gateway('[task.t]\nclasses = ["a", "b"]\nevery = "10s"')
    site.agent("\n".join(['[agent.a]\ntask = "t"', *sensors]))
    site.run(30)
    assert list(site.last("decision")["votes"]) == ["a"]
    plc.stop()
    site.run(600)
    assert list(site.last("decision")["abstained"]) == ["a"]
    assert [each.levelname for each in caplog.records if each.name.startswith("edge_agent")].count("WARNING") == 1


def test_a_silent_device_is_asked_ever_more_rarely(keep, watch, caplog):
    server = keep(socket.create_server(("127.0.0.1", 0)))
    url = f"tcp://127.0.0.1:{server.getsockname()[1]}"
    sensors, times = watch(**at(url, a={"register": 0, "every": "10ms", "timeout": "20ms"})), []
    for _ in range(5):  # each attempt connects twice
        keep(server.accept()[0])
        times.append(time.monotonic())
        assert sensors.reading() == {}
    assert times[4] - times[0] > 2
    assert [record.getMessage() for record in caplog.records] == [
        f"sensor a: unit 1 at {url} does not answer; check unit_id and the device"
    ]


def test_rtu_with_one_unit_of_the_bus_dead(tmp_path, keep, watch):
    ours, theirs = keep(Cable(tmp_path)).ends
    keep(Plc(HOLDING, units=(3,), serial=str(theirs.path)))
    alive = {"register": 10, "type": "float32", "unit_id": 3}
    sensors = watch(**at(f"rtu://{ours.path}", dead={"register": 10, "unit_id": 4}, alive=alive | {"baud": 19200}))
    assert sensors.settled() == {"alive": 21.3}
    assert "unit 4" in sensors.sensors["dead"].problem


@pytest.mark.parametrize("delays", [[0.3, 0.1], [0.3, 0.3], [0.7]])
def test_a_late_rtu_reply_is_not_taken_for_the_next(tmp_path, keep, delays):
    """The device answers each request in turn, with the register's own number, and is slow over the first ones."""

    def answer():
        with suppress(OSError):
            for delay in chain(delays, repeat(0.01)):
                reply = bytes([1, 3, 2]) + os.read(port.far, 8)[2:4]
                time.sleep(delay)
                port.send(reply + FramerRTU.compute_CRC(reply).to_bytes(2))

    port, found = keep(Port(tmp_path / "tty")), []
    threading.Thread(target=answer, daemon=True).start()
    connection, registers = keep(Connection(Address("rtu", str(port.path)), None, None, 0.2)), cycle([10, 300, 500])
    while len(found) < 4:
        with suppress(DeviceDown):
            found.append((register := next(registers), *connection.read(1, "holding", register, 1)))
    assert all(register == value for register, value in found)


def test_rtu_through_a_converter(keep, watch):
    plc = keep(Plc(HOLDING, framer=FramerType.RTU))
    assert watch(**at(f"rtu+{plc.url}", a={"register": 24})).settled() == {"a": 7}


def test_check_shows_a_register(keep, programs):
    plc = keep(Plc(HOLDING))
    sensor = f'sensor.x = {{ modbus = "{plc.url}", register = 10, type = "float32" }}'
    programs.write("agent.toml", '[agent.a]\ntask = "t"', sensor)
    report = json.loads(programs.run("edge-agent", "check", "--json", "--wait", "1m").stdout)
    assert report["agents"]["a"]["x"]["value"] == 21.3


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"modbus": "plc:502"}, "modbus: not an address"),
        ({"modbus": "tcp://plc:port"}, "modbus: not an address"),
        ({"modbus": "tcp://me:secret@plc"}, "modbus: not an address"),
        ({"type": "float"}, 'did you mean "float'),
        ({"register": 65535, "type": "float32"}, "register: is outside"),
        ({"count_from": 1}, "register: is outside"),
        ({"table": "coil", "type": "int16"}, "holds single bits"),
        ({"bit": 16}, "no such bit"),
        ({"baud": 9600}, "baud: is for a serial port"),
        ({"field": "x"}, "field: does not apply"),
        ({"key": "x"}, "key: needs messages"),
    ],
)
def test_a_mistake_is_named(tmp_path, table, message):
    with pytest.raises(ValueError, match=message):
        parse_sensor({"modbus": "tcp://plc", "register": 0} | table, tmp_path)


def test_sensors_on_one_line_must_agree_on_its_speed(tmp_path, watch):
    with pytest.raises(ValueError, match="baud: differs"):
        watch(**at(f"rtu://{tmp_path}/tty", a={"register": 0, "baud": 9600}, b={"register": 1, "baud": 19200}))


def test_a_library_is_needed_only_to_run_and_a_missing_one_names_its_extra(tmp_path):
    script = """if True:
        import sys, pathlib
        sys.modules.update(pymodbus=None, asyncua=None, serial=None)
        import aggregator.run
        from edge_agent.inputs import Inputs, parse_sensor
        tables = [
            {"modbus": "tcp://127.0.0.1", "register": 0},
            {"opcua": "opc.tcp://127.0.0.1", "node": "i=1"},
            {"serial": "x"},
        ]
        for sensor in [parse_sensor(table, pathlib.Path()) for table in tables]:
            try:
                Inputs(pathlib.Path(), None).add("x", sensor)
            except ValueError as error:
                print(error)
    """
    lines = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    for extra, line in zip(("modbus", "opcua", "serial"), lines.splitlines(), strict=True):
        assert f"pip install '.[{extra}]'" in line
