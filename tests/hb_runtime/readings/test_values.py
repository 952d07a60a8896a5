import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hb_runtime.readings.payloads import as_label, as_value
from hb_runtime.readings.values import ValueReader


def read(*texts):
    reader = ValueReader()
    return [reader.read(text) for text in texts]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(f"12.5{unit}", 12.5) for unit in ("W", " m³", "m3/h", " Watt", "*kWh", " µg/m³", " dB(A)", " deg C", "℃")],
        *[(f"12{unit}", 12) for unit in ("A", " mm/s²", " inH2O", " l/100km", " 1/min", " % RH", " kΩ", " pcs", "€")],
        ("001204.318*kWh", 1204.318),
        ("1,234.5", 1234.5),
        ("1.234,5 kWh", 1234.5),
        ("1,250 W", 1250),
        ("0,250 kW", 0.25),
        ("\u22125 °C", -5),
        ("1.5e3W", 1500),
        ("5W", 5),
        *[
            (text, text.lower())
            for text in ("3A", "5G", "2nd", "0xFF", "10:30", "1.2.3", "004N2.5", "1h30m", "5 Jan 2026")
        ],
    ],
)
def test_a_number_with_any_unit_is_a_number_and_a_code_is_not(text, value):
    assert read(text) == [as_value(text)] == [value]


@pytest.mark.parametrize(
    ("first", "then", "value"),
    [
        ("950 W", "1.1 kW", 1100),
        ("950 Watt", "1.2KW", 1200),
        ("1 kilowatt", "500 watts", 0.5),
        ("1 W", "500 mW", 0.5),
        ("1 W", "2 MW", 2e6),
        ("1 kWh", "800 Wh", 0.8),
        ("1 kWh", "7.2 MJ", 2),
        ("900 mA", "2A", 2000),
        ("20 °C", "212 °F", 100),
        ("20 C", "300 K", 26.85),
        ("1000 hPa", "1.2 bar", 1200),
        ("1000 mbar", "99 kPa", 990),
        ("1 l/min", "0.6 m³/h", 10),
        ("1 km/h", "10 m/s", 36),
        ("1 mm", "2 m", 2000),
        ("900 ms", "2 mins", 120_000),
        ("500 g", "1.5 kg", 1500),
        ("1 MiB", "2 GiB", 2048),
        ("1 Mbps", "500 kbit/s", 0.5),
        ("1 µg/m³", "2 mg/m3", 2000),
        ("900 Ω", "1.2 kOhm", 1200),
        ("1 piece", "2 Pieces", 2),
        ("950 W", "7", 7),
        ("0,5 kW", "1,250 kW", 1.25),
        ("950 W", "3 V", None),
        ("950 W", "3 kWh", None),
        ("1.5 m", "3 min", None),
        ("1 m³", "3 m³/h", None),
    ],
)
def test_a_sensor_keeps_its_first_unit(first, then, value):
    assert read(first, then)[1] == value


@pytest.mark.parametrize("stray", ["UNDEF", "ERR", "004N2.5", "41.2N", "404 Not Found", "---", "12:30"])
def test_stray_text_among_numbers_is_missing_however_long_it_lasts(stray):
    assert read("412", *[stray] * 50, "413", stray) == [412, *[None] * 50, 413, None]


def test_categories_outlast_a_number_among_them():
    assert read("low", "high", "off", "low", "3", "high") == ["low", "high", 0, "low", 3, "high"]
    assert read(*["1", "2", "auto"] * 5)[-3:] == [1, 2, "auto"]


def test_classes_that_start_with_one_number_stay_apart():
    assert [as_label(text) for text in ("30 Wool", "30 cotton", "30.0")] == ["30 wool", "30 cotton", 30]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text("0129.,-e kWm°C/*(³", max_size=7), max_size=5))
def test_any_texts_give_finite_numbers_or_categories(texts):
    assert all(as_value(value) == value for value in read(*texts) if not isinstance(value, str))


def test_a_plain_agent_loads_no_library_for_units_or_queries():
    code = """
import sys, edge_agent.run, edge_agent.inputs.mqtt, hb_runtime.readings.values
reader = hb_runtime.readings.values.ValueReader()
assert [reader.read(text) for text in ("1 W", "2 Watt")] == [1, 2]
assert not {"quantiphy", "jmespath"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
