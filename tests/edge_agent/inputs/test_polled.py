"""The kinds that read this machine: files, 1-wire, commands, Python and the clock."""

import sys
import time
from datetime import datetime

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_agent.inputs import onewire
from edge_agent.inputs.selection import NoValue
from hb_runtime.environment import Environment
from tests.support.sensors import open_sensors
from tests.support.waiting import wait_until

W1 = "57 01 4b 46 7f ff 09 10 c7 : crc=c7 {}\n57 01 4b 46 7f ff 09 10 c7 t={}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def shown(sensor):
    """Its value, or why it has none; nothing while the first read goes on."""
    return sensor.status(None, time.monotonic()).values.get("", sensor.problem)


@pytest.fixture
def env():
    env = Environment(send=None)
    with env.cleanup:
        yield env


@pytest.fixture
def start(tmp_path, env):
    def start(**table):
        readings, _ = open_sensors({"x": table}, tmp_path, env)
        return readings.sensors[0]

    return start


@pytest.fixture
def first(start):
    def first(**table):
        sensor = start(**table)
        return wait_until(lambda: shown(sensor))

    return first


HWMON = {
    "hwmon0/name": "nvme\n",
    "hwmon0/temp1_input": "30000\n",
    "hwmon1/name": "cpu\n",
    "hwmon1/temp1_input": "45500\n",
}
IIO = {"iio/in_voltage0_raw": "100\n", "iio/in_voltage0_offset": "-20\n", "iio/in_voltage_scale": "0.5\n"}


@pytest.mark.parametrize(
    ("files", "table", "value"),
    [
        (HWMON, {"file": "hwmon*/temp1_input", "device": "cpu", "scale": 0.001}, 45.5),
        (IIO, {"file": "iio/in_voltage0_raw"}, 40),
        ({"28-a/temperature": "21437\n"}, {"file": "28-*/temperature", "scale": 0.001}, 21.437),
        ({"28-a/w1_slave": W1.format("YES", -1250)}, {"file": "28-*/w1_slave", "scale": 0.001}, -1.25),
        ({"f": '{"a": {"b": 3}}'}, {"file": "f", "field": "a.b"}, 3),
        ({"f": "Total: 9 kB\nFree: 4 kB\n"}, {"file": "f", "pattern": r"^Free: (\d+)"}, 4),
    ],
)
def test_a_file(tmp_path, first, files, table, value):
    write(tmp_path, files)
    assert first(**table) == pytest.approx(value)


@pytest.mark.parametrize(
    ("files", "pattern", "words"),
    [
        ({}, "28-*/temperature", "no file matches"),
        (HWMON, "hwmon*/temp1_input", "2 files match, so narrow the path, or name one with device"),
        ({"f": ""}, "f", "nothing to read"),
        ({"f": "1\n2\n"}, "f", "pick the value with pattern"),
        ({"28-a/w1_slave": W1.format("NO", 21437)}, "28-*/w1_slave", "the checksum failed"),
        ({"28-a/w1_slave": "00 " * 9 + ": crc=00 YES\n" + "00 " * 9 + "t=0\n"}, "28-*/w1_slave", "only zeros"),
        ({"28-a/temperature": "85000\n"}, "28-*/temperature", "power-on"),
        ({"28-a/temperature": "127937\n"}, "28-*/temperature", "outside the probe's range"),
        ({"28-a/temperature": ""}, "28-*/temperature", "no temperature"),
    ],
)
def test_a_file_without_a_value_says_why(tmp_path, first, files, pattern, words):
    write(tmp_path, files)
    assert words in first(file=pattern)


def test_a_device_that_goes_is_missing_in_time_and_is_found_under_its_new_number(tmp_path, start):
    write(tmp_path, {"hwmon0/temp": "1"})
    sensor = start(file="hwmon*/temp", every="10ms", max_age="500ms")
    wait_until(lambda: shown(sensor) == 1)
    (tmp_path / "hwmon0/temp").unlink()
    wait_until(lambda: "no file matches" in str(shown(sensor)))
    write(tmp_path, {"hwmon3/temp": "2"})
    wait_until(lambda: shown(sensor) == 2)


def test_onewire_gives_degrees_and_believes_85_when_it_was_nearly_that_hot(tmp_path, start, monkeypatch):
    monkeypatch.setattr(onewire, "DEVICES", tmp_path)
    write(tmp_path, {"28-a/w1_slave": W1.format("YES", 84500)})
    sensor = start(onewire="28-*", every="10ms")
    wait_until(lambda: shown(sensor) == 84.5)
    write(tmp_path, {"28-a/w1_slave": W1.format("YES", 85000)})
    wait_until(lambda: shown(sensor) == 85)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(-200_000, 200_000), st.sampled_from(["YES", "NO"]), st.just(0) | st.integers(1, 60))
def test_a_probe_gives_its_own_plausible_number_or_nothing(tmp_path_factory, value, check, lost):
    path = tmp_path_factory.getbasetemp() / "w1_slave"
    path.write_text(W1.format(check, value)[lost:])
    try:
        read = onewire.Thermometer().thousandths(path)
    except NoValue:
        assert check == "NO" or lost or value == 85_000 or not -55_000 <= value <= 125_000
    else:
        assert (read, check) == (value, "YES")
        assert -55_000 <= read <= 125_000


def test_a_command_gets_its_arguments_with_no_shell_between(first):
    assert first(command=["echo", "$HOME; *"]) == "$home; *"
    assert first(command=["echo", "temp=45.2'C"], pattern="=([0-9.]+)") == 45.2


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["./absent"], "cannot run ./absent"),
        (["sh", "-c", "echo 5; echo no bus >&2; exit 3"], "sh ended with status 3: no bus"),
        (["yes"], "printed over 256 KiB"),
    ],
)
def test_a_command_that_fails_says_why(first, command, words):
    assert words in first(command=command, timeout="30s")


def test_a_slow_command_is_given_up(first):
    assert "did not finish in 0.05 s" in first(command=["sleep", "60"], timeout="50ms")


def test_stopping_ends_a_command_and_its_children(tmp_path, start, env):
    start(command=["sh", "-c", "sleep 60 & echo $! > new; mv new pid; wait"], timeout="1m")
    wait_until((tmp_path / "pid").exists)
    pid = int((tmp_path / "pid").read_text())
    env.cleanup.close()

    def has_ended():
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended)


def test_a_python_function_may_give_fields_fail_or_hang(tmp_path, start, first):
    code = "import sys, time\ndef read(): return {'t': 21}\ndef fail(): sys.exit('no chip')\ndef hang(): time.sleep(60)"
    write(tmp_path, {"chip.py": code})
    hung = start(python="chip.py:hang")
    assert first(python="chip:read", field="t") == 21
    assert first(python="chip.py:fail") == "SystemExit: no chip"
    wait_until(lambda: "a read has not returned" in hung.explain(time.monotonic()))
    assert str(tmp_path) not in sys.path


def test_a_polled_sensor_goes_on_from_its_past(tmp_path, env):
    write(tmp_path, {"f": "20"})
    tables = {"x": {"file": "f", "window": "1h"}}
    earlier, _ = open_sensors(tables, tmp_path, env)
    wait_until(lambda: shown(earlier.sensors[0]) == 20)
    past = earlier.dump(env.now(), env.wall(), stopping=True)
    write(tmp_path, {"f": "3"})
    later, _ = open_sensors(tables, tmp_path, env, past)
    wait_until(lambda: shown(later.sensors[0]) == 3)
    assert later.sample(None, env.now()).reading["x.max"] == 20


def test_the_clock_is_local(start):
    before = datetime.now()
    hour, weekday = shown(start(clock="hour")), shown(start(clock="weekday"))
    assert int(hour) in (before.hour, datetime.now().hour)
    assert weekday in (before.weekday(), datetime.now().weekday())
