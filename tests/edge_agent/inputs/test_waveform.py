"""Waveforms, and the Python sensors that often give them."""

import numpy as np
import pytest

from edge_agent.config import parse_agent
from tests.support.waiting import wait_until

CHIP = """
import numpy as np

calls = []

def tones(*hertz, size=1.0):
    time = np.arange(2000) / 1000
    return 9.81 + sum(size * np.sin(2 * np.pi * each * time) for each in hertz)

def noise():
    return np.random.default_rng(0).normal(0, 2, 50_001)

def echo(value):
    return value

def both(bus):
    calls.append(bus)
    return {"a": calls.count(bus), "b": calls.count(bus), "bus": bus}
"""


@pytest.fixture(autouse=True)
def chip(tmp_path):
    (tmp_path / "chip.py").write_text(CHIP)


def test_a_sine_has_its_textbook_measures_whatever_its_offset(watch):
    waveform = {"rate": 1000, "bands": [[10, 100], [100, 500]]}
    reading = watch(v={"python": "chip.py:tones", "args": [50], "scale": 2, "waveform": waveform}).settled()
    expected = {"rms": 2**0.5, "peak": 2, "crest": 2**0.5, "kurtosis": 1.5, "band_10_100": 2, "band_100_500": 0}
    assert reading == pytest.approx({f"v.{name}": value for name, value in expected.items()}, abs=1e-6)


def test_the_default_bands_share_out_the_energy_of_noise(watch):
    reading = watch(v={"python": "chip.py:noise", "waveform": {"rate": 1600}}).settled()
    names = ["kurtosis", "band_0_100", "band_100_200", "band_200_400", "band_400_800"]
    assert [reading[f"v.{name}"] for name in names] == pytest.approx([3, 0.5, 0.5, 1, 2], rel=0.06)


def test_a_constant_has_no_shape(watch):
    sensors = watch(v={"python": "chip.py:echo", "args": [[0.1] * 30], "waveform": {}})
    wait_until(lambda: sensors.sensors["v.kurtosis"].latest(0).age is not None)
    assert sensors.reading() == {"v.rms": 0, "v.peak": 0}


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        ([1, 2], "this has 2"),
        ([[1, 2]] * 9, "one list"),
        (["a"] * 9, "one list"),
        (5, "one list"),
        ({"x": 1}, "one list"),
    ],
)
def test_what_is_no_waveform_is_explained(watch, value, problem):
    sensors = watch(v={"python": "chip.py:echo", "args": {"value": value}, "waveform": {}})
    assert sensors.settled() == {}
    assert problem in sensors.sensors["v.rms"].problem


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"waveform": {"bands": [[1, 2]]}}, "waveform.bands: needs to know"),
        ({"waveform": {"rate": 100, "bands": [[10, 60]]}}, "half the rate, 50"),
        ({"waveform": {}, "since": "> 1"}, "since: is about one value"),
    ],
)
def test_a_mistake_is_named(tmp_path, table, message):
    with pytest.raises(ValueError, match=message):
        parse_agent("a", {"task": "t", "sensor": {"v": {"mqtt": "v"} | table}}, tmp_path)


def test_an_array_in_a_payload_gives_features_that_a_rule_can_name(site):
    site.gateway('[task.pump]\nclasses = ["ok", "worn"]')
    site.agent("""
        [agent.bearing]
        task = "pump"
        sensor.v = { mqtt = "vib", field = "x", waveform = { rate = 1000 }, window = "1m", stats = ["max"] }
        rule.knocks = { when = "v.kurtosis > 5", then = "worn", always = true }
        rule.smooth = { when = "v.kurtosis <= 5", then = "ok", always = true }
    """)
    samples = np.sin(np.arange(512.0))
    for knock, state in (0, "ok"), (20, "worn"):
        samples[100] += knock
        site.publish("vib", {"x": samples.tolist()})
        assert site.trigger()["class"] == state


def test_a_function_is_called_once_for_all_the_fields_with_the_same_arguments(watch):
    read = {"python": "chip.py:both", "every": "1h"}
    sensors = watch(
        a=read | {"args": {"bus": 1}, "field": "a"},
        b=read | {"args": {"bus": 1}, "field": "b"},
        other=read | {"args": [2], "field": "bus"},
        wrong=read | {"args": {"buss": 1}, "field": "a"},
    )
    assert sensors.settled() == {"a": 1, "b": 1, "other": 2}
    assert "buss" in sensors.sensors["wrong"].problem


def test_a_function_can_measure_parts(watch):
    sensors = watch(mm={"python": "chip.py:echo", "args": [{"id": 17, "mm": 12.5}], "field": "mm", "key": "id"})
    wait_until(lambda: sensors.reading("17") == {"mm": 12.5})
    assert sensors.reading("18") == {}
