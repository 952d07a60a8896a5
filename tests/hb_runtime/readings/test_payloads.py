import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hb_runtime.readings.payloads import ABSENT, as_value, fields, pick, unit_beside
from protocol import limits
from protocol.documents import as_key, parse

seeded = settings(derandomize=True, max_examples=150, deadline=None)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=6)
OBJECTS = st.dictionaries(
    st.text("ab:0 ", min_size=1, max_size=3),
    st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("xy"), inner), max_leaves=5),
    max_size=3,
)


@pytest.mark.parametrize(
    ("payload", "field", "value"),
    [
        (b"18.6", None, 18.6),
        (b'"18.6"', None, 18.6),
        (b"\xef\xbb\xbf18,6\r\n\0", None, 18.6),
        ("-3.5 °C".encode(), None, -3.5),
        (b"45%", None, 45),
        (b"5G", None, "5g"),
        (b"1_000", None, "1_000"),
        (b"ON", None, 1),
        (b"off", None, 0),
        (b" Spin  Dry ", None, "spin dry"),
        (b'{"occupancy":false}', "occupancy", 0),
        (b'{"AM2301":{"Temperature":"7.9"}}', "AM2301.Temperature", 7.9),
        (b'{"params":{"switch:0":{"apower":41.7}}}', "params.switch:0.apower", 41.7),
        (b'{"air":{"PM2.5":12}}', "air.PM2.5", 12),
        (b'{"Power":[3,4]}', "Power.1", 4),
        (b'{"t":nan,"h":40,"s":"nan"}', "h", 40),
    ],
)
def test_values_as_devices_send_them(payload, field, value):
    assert as_value(pick(parse(payload), field)) == value


@pytest.mark.parametrize("text", ["", "nan", "NaN", "None", "null", "unavailable", "Unknown", "-inf", "1e999"])
def test_missing_is_never_zero(text):
    assert as_value(parse(text.encode())) is None


def test_a_null_field_differs_from_an_absent_one():
    document = parse(b'{"a":null,"b":[1]}')
    assert [pick(document, field) for field in ("a", "a.x", "c", "b.1")] == [None, None, ABSENT, ABSENT]


@pytest.mark.parametrize(
    "payload",
    [b'{"secret":', b"\xff\xfe", b"[" * 100_000, b"[" * 40 + b"]" * 40, b"1" * (limits.MESSAGE_BYTES + 1)],
    ids=len,
)
def test_a_broken_payload_is_refused_without_being_quoted(payload):
    with pytest.raises(ValueError, match=r"^the payload [\w -]+$") as refusal:
        parse(payload)
    assert "secret" not in str(refusal.value)


def test_one_id_is_one_key_however_it_is_written():
    assert {as_key(raw) for raw in (17, 17.0, "17", " 17 ", "17.0")} == {"17"}
    assert [as_key(raw) for raw in ("007", "Ab")] == ["007", "Ab"]
    assert {as_key(raw) for raw in (None, True, "", "null", math.nan, [1], "a\nb", "x" * 201)} == {None}


@seeded
@given(st.binary() | st.text('{}[]",:\\nanif-1e. ').map(str.encode))
def test_any_bytes_give_a_usable_value_or_a_refusal(payload):
    try:
        value = as_value(parse(payload))
    except ValueError as refusal:
        assert str(refusal).startswith("the payload")
    else:
        assert value is None or (value.isprintable() if isinstance(value, str) else math.isfinite(value))


@seeded
@given(OBJECTS)
def test_json_is_read_back_and_every_listed_field_can_be_picked(document):
    assert parse(json.dumps(document).encode()) == document
    for field in fields(document):
        found = pick(document, field)
        assert found is not ABSENT
        assert not isinstance(found, dict | list)


@seeded
@given(LEAVES)
def test_values_and_keys_are_stable(raw):
    assert as_value(as_value(raw)) == as_value(raw)
    assert as_key(as_key(raw)) == as_key(raw)


@pytest.mark.parametrize(
    ("document", "field", "unit"),
    [
        ({"value": 1.2, "unit": "kW", "rssi": -60}, "value", "kW"),
        ({"power": 1.2, "volts": 230, "power_unit": "kW"}, "power", "kW"),
        ({"AM2301": {"Temperature": 68, "Humidity": 40}, "TempUnit": "F"}, "AM2301.Temperature", "F"),
        ({"AM2301": {"Temperature": 68, "Humidity": 40}, "TempUnit": "F"}, "AM2301.Humidity", ""),
        ({"volts": 230, "power": 1.2, "unit": "kW"}, "volts", ""),
    ],
)
def test_a_unit_in_a_field_of_its_own_counts_only_for_its_number(document, field, unit):
    assert unit_beside(document, field) == unit
