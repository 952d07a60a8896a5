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
        ("1 inHg", "25.4 mmHg", 1),
        ("1 kn", "1.852 km/h", 1),
        ("1 gal/min", "3.785411784 L/min", 1),
        ("1 CCF", "200 ft³", 2),
        ("1 ac", "4046.8564224 m²", 1),
        ("1 kcal", "4.184 kJ", 1),
        ("1 mS/cm", "500 μS/cm", 0.5),
        ("1 ppm", "500 ppb", 0.5),
        ("1 m/s", "4 Beaufort", 6.688),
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


@pytest.mark.parametrize(
    ("kind", "first", "then", "value"),
    [
        ("blood_glucose_concentration", "mg/dL", "mmol/L", 90.08),
        ("carbon_monoxide", "mg/m³", "ppm", 5.822),
        ("energy_distance", "kWh/100km", "km/kWh", 20),
        ("temperature_delta", "°F", "°C", 9),
    ],
)
def test_home_assistants_device_class_says_how_to_convert(kind, first, then, value):
    reader = ValueReader()
    assert [reader.read("5", unit, kind) for unit in (first, then)] == [5, pytest.approx(value, rel=1e-3)]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (("1,250", "950", "1,250"), [None, 950, None]),
        (("0,5", "1,250", "1,234.5", "1,250"), [0.5, 1.25, 1234.5, None]),
        (("12.5", "1,250", "0,5", "1,250", "1.250"), [12.5, 1250, 0.5, None, 1.25]),
        (("1,250 W", "0,5 W", "1,250 W"), [1250, 0.5, None]),
    ],
)
def test_a_doubtful_number_has_one_meaning_or_none(texts, values):
    assert read(*texts) == values


def test_the_key_that_a_doubt_names_settles_it():
    reader = ValueReader()
    assert reader.read("1,250") is None and "decimal" in reader.note
    assert [ValueReader(decimal=mark).read("1,250") for mark in ",."] == [1.25, 1250]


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


def test_a_plain_agent_loads_no_library_for_encodings_or_queries():
    code = """
import sys, edge_agent.run, edge_agent.inputs.mqtt, hb_runtime.readings.values
reader = hb_runtime.readings.values.ValueReader()
assert [reader.read(text) for text in ("1 W", "2 Watt")] == [1, 2]
assert not {"charset_normalizer", "jmespath"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
