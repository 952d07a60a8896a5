"""MQTT sensors, from a config's table to a round's reading."""

import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agent.inputs import parse_sensor
from hb_runtime.environment import Environment
from hb_runtime.store.plain import pack, unpack
from tests.support.sensors import open_sensors


class Bench:
    """The sensors in some lines of TOML, all on the topic `t`."""

    def __init__(self, toml):
        self._toml = toml
        self._open(toml, 0, 1e9)

    def restart(self, stopped, started, wall_passed, toml=None):
        """`stopped` and `started` are on the clocks of the two processes."""
        past = unpack(pack(self.readings.dump(stopped, 1e9, stopping=True)))
        self._open(toml or self._toml, started, 1e9 + wall_passed, past)

    def _open(self, toml, now, wall, past=None):
        self._now, tables = now, {name: {"mqtt": "t"} | each for name, each in tomllib.loads(toml).items()}
        env = Environment(None, lambda: self._now, lambda: wall)
        self.readings, self._loop = open_sensors(tables, Path(), env, past)
        self.link(True, now)

    def link(self, up, now):
        self._now = now
        self._loop.set_connected(up)

    def send(self, now, message, retained=False):
        self._now, payload = now, message if isinstance(message, str | bytes) else json.dumps(message)
        self._loop.deliver("t", payload.encode() if isinstance(payload, str) else payload, retained)

    def at(self, now, key=None):
        return self.readings.sample(key, now).reading


def test_a_partial_update_leaves_other_fields_and_null_clears_its_own():
    bench = Bench('a = { field = "a", scale = 0.5 }\nb = { field = "x.b" }')
    bench.send(1, {"a": "8", "x": {"b": "ON"}})
    bench.send(2, {"a": 6})
    assert bench.at(10**7) == {"a": 3, "b": 1}
    bench.send(10**7, {"a": None})
    assert bench.at(10**7) == {"b": 1}
    bench.send(10**7, "unavailable")
    assert bench.at(10**7) == {}


def test_a_broken_message_leaves_the_value():
    bench = Bench('a = { field = "a" }')
    bench.send(1, {"a": 1})
    bench.send(2, '{"a": 2')
    assert bench.at(3) == {"a": 1}


AMPS = """query = "values[?id=='amps'].v | [0]" """


@pytest.mark.parametrize(
    ("keys", "messages", "value"),
    [
        ("scale = 2", ["950 W", "1.2 kW"], 2400),
        (AMPS, [{"values": [{"id": "rpm", "v": 1480}, {"id": "amps", "v": 6.8}]}], 6.8),
        (AMPS, [{"values": [{"id": "amps", "v": 4.2}]}, {"values": [{"id": "rpm", "v": 1480}]}], 4.2),
        (AMPS, [{"values": [{"id": "amps", "v": 4.2}]}, {"values": [{"id": "amps", "v": None}]}], None),
        (AMPS, [{"values": [{"id": "amps", "v": 4.2}]}, "unavailable"], None),
        (AMPS + ", when_absent = 0", [{"values": [{"id": "amps", "v": 4.2}]}, {"values": []}], 0),
        ('field = "body", query = "[?on].w"', [{"body": '[{"on": false, "w": 1}, {"on": true, "w": 2}]'}], 2),
        ("pattern = ':([0-9.]+)'", ["1767000000.250:41.5\0"], 41.5),
        ("pattern = 't=(.+)'", ["[boot] t=3 kW", "[warn] low battery"], 3),
        ("field = 's', pattern = ';([^;]+)'", [{"s": "19.4;58;1"}, {"other": "1;2"}], 58),
        ("field = 't', pattern = 'data: (.*)'", ['data: {"t": 7}'], 7),
        ('field = "inner.co2"', [{"inner": '{"co2": 640}'}], 640),
        ("missing = [-127], scale = 10", ["21.4", "-127.00"], None),
        ('missing = ["Fault", 85]', ["fault"], None),
        ("missing = -999.9", ["1", "-999.9000244"], None),
        ('field = "a.0.snr", when_absent = 0', [{"a": [{"snr": 6.5}]}, {"a": [{}]}], 0),
        ('field = "a", when_absent = 0', [{"a": 1}, '{"b": '], 1),
        ('field = "a", when_absent = 0', [{"a": 1}, "offline"], 1),
        ('field = "a", when_absent = 0, match = { id = 1 }', [{"id": 1, "a": 1}, {"id": 2}], 1),
        ('field = "w"', ['{"w": 1800, "room": "Küche"}'.encode("latin-1")], 1800),
        ("", ["20 °C", "21.5 °C".encode("latin-1")], 21.5),
        ('field = "t"', ['{"t": 21.5, "h": ovf, "s": "a,}",}'], 21.5),
    ],
)
def test_the_value_after_some_messages(keys, messages, value):
    bench = Bench(f"a = {{ {keys} }}")
    for message in messages:
        bench.send(1, message)
    assert bench.at(2).get("a") == value


def test_a_repeated_radio_message_counts_once():
    bench = Bench('a = { field = "motion", unique = "n", window = "1h", stats = ["count"] }')
    for now, n in [(1, 1), (1, 1), (2, 2), (2, 1), (50, 2), (60, 1)]:
        bench.send(now, {"n": n, "motion": 1})
    assert bench.at(61)["a.count"] == 3


def test_an_unreadable_message_is_noted_and_a_partial_update_is_not():
    bench = Bench('a = { field = "a" }')
    (sensor,) = bench.readings.sensors
    problems = []
    for message in ({"a": 1}, {"b": 1}, '{"a": 2', {"a": "ERR"}, {"a": 3}):
        bench.send(1, message)
        problems.append(sensor.problem)
    unreadable = "the payload starts like JSON but is not valid JSON"
    assert problems == ["", "", unreadable, "'ERR' stands among numbers, so it is missing", ""]


@pytest.mark.parametrize(
    ("line", "message", "value"),
    [
        ("a = {}", "1.2 kW", 1200),
        ("a = {}", "3 V", None),
        ("a = {}", "ERR", None),
        ("a = { scale = 1 }", "2 kW", 2000),
        ("a = { scale = 1 }", "3 V", 3),
    ],
)
def test_a_sensor_keeps_its_unit_over_a_restart(line, message, value):
    bench = Bench("a = {}")
    bench.send(1, "950 W")
    bench.restart(2, 2, 0, line)
    bench.send(3, message)
    assert bench.at(4).get("a") == value


def test_match_picks_one_device_from_a_shared_topic():
    bench = Bench('a = { field = "t", match = { id = 57, radio.on = true } }')
    bench.send(1, {"id": "57", "radio": {"on": True}, "t": 4.2})
    bench.send(2, {"id": 58, "radio": {"on": True}, "t": 30})
    bench.send(2, {"t": 31})
    assert bench.at(3) == {"a": 4.2}


def test_a_value_ends_at_max_age_and_the_reason_holds_no_value():
    bench = Bench('a = { max_age = "10s" }')
    bench.send(1, "731")
    assert bench.at(10.9) == {"a": 731}
    assert bench.readings.sample(None, 11)[:3] == ({}, "a: no value for 10 s", False)


def test_silence_has_a_value_but_not_while_the_broker_is_away():
    bench = Bench('a = { max_age = "10s", when_silent = 15 }')
    assert [bench.at(9), bench.at(10)] == [{}, {"a": 15}]
    bench.send(11, "2")
    assert [bench.at(20), bench.at(21)] == [{"a": 2}, {"a": 15}]
    bench.link(False, 22)
    assert bench.at(100) == {}
    bench.link(True, 100)
    bench.send(100, "2", retained=True)
    assert [bench.at(109), bench.at(110)] == [{}, {"a": 15}]


def test_a_brief_break_in_the_link_does_not_end_a_silence():
    bench = Bench('a = { max_age = "10s", when_silent = 15 }')
    bench.link(False, 20)
    bench.link(True, 21)
    assert bench.at(21) == {"a": 15}


def test_a_retained_copy_does_not_make_an_old_value_fresh():
    bench = Bench('a = { max_age = "10s" }')
    bench.send(0, "2", retained=True)
    assert bench.at(1) == {"a": 2}
    bench.send(9, "2", retained=True)
    assert bench.at(11) == {}


def test_a_window_weighs_by_time_and_not_by_message():
    bench = Bench('w = { window = "100s", stats = ["mean", "deviation", "min", "max", "slope", "count", "changes"] }')
    bench.send(0, "0")
    for now in range(190, 200):
        bench.send(now, "100")
    expected = {"": 100, ".mean": 10, ".deviation": 30, ".min": 0, ".max": 100, ".slope": 0.54, ".count": 10}
    assert bench.at(200) == pytest.approx({f"w{name}": value for name, value in expected.items()} | {"w.changes": 1})


def test_since_counts_from_when_the_condition_stopped_holding():
    bench = Bench('w = { since = "> 10" }')
    bench.send(0, "3")
    assert bench.at(5) == {"w": 3}
    bench.send(10, "500")
    assert bench.at(90)["w.since"] == 0
    bench.send(100, "1")
    bench.send(110, "2")
    assert bench.at(160)["w.since"] == 60


def test_a_keyed_measurement_is_used_for_its_own_part_in_any_order():
    bench = Bench('w = { field = "w", key = "id" }\nh = { field = "h", key = "id" }')
    assert bench.readings.sample("17", 0).pending
    bench.send(1, {"id": 17, "w": 1})
    bench.send(2, {"id": 18, "w": 2, "h": None})
    assert bench.readings.sample("17", 3)[:3] == ({"w": 1}, "", True)
    assert bench.readings.sample("18", 3)[:3] == ({"w": 2}, "", False)
    bench.send(4, {"id": "17", "h": 5})
    assert bench.readings.sample("17", 5)[:3] == ({"w": 1, "h": 5}, "", False)
    assert bench.at(5) == {}


def test_keyed_measurements_are_bounded_in_number_and_age():
    bench = Bench('w = { field = "w", key = "id", keep = 2, max_age = "1m" }')
    for part in (1, 2, 3):
        bench.send(part, {"id": part, "w": part})
    assert [bench.at(4, key) for key in "123"] == [{}, {"w": 2}, {"w": 3}]
    assert bench.at(63, "3") == {}


def test_a_round_gets_the_changes_since_the_round_before_in_order():
    bench = Bench('a = { field = "a" }\nb = { field = "b" }\nc = { field = "c", max_age = "5s", when_silent = 0 }')
    bench.send(0, {"a": 0}, retained=True)
    for now, message in [(1, {"c": 1}), (2, {"b": "x"}), (2, {"a": 1}), (3, {"a": 1}), (4, {"a": None}), (5, {"a": 1})]:
        bench.send(now, message)
    bench.send(8, {"b": "shut"})
    in_order = ("c", 1, 1), ("b", "x", 2), ("a", 1, 2), ("c", 0, 6), ("b", "shut", 8)
    assert bench.readings.sample(None, 9).events == in_order
    assert bench.readings.sample(None, 10).events == ()


def test_a_restless_sensor_does_not_crowd_out_the_changes_of_others():
    bench = Bench('door = { field = "door" }\nwatts = { field = "watts" }')
    bench.send(0, {"door": 1})
    for watts in range(1000):
        bench.send(1, {"watts": watts})
    events = bench.readings.sample(None, 2).events
    assert (events[0][:2], events[-1][:2], len(events)) == (("door", 1), ("watts", 999), 65)


def test_a_round_that_waits_for_a_measurement_keeps_its_changes():
    bench = Bench('door = { field = "door" }\nw = { field = "w", key = "id" }')
    bench.send(0, {"door": 1})
    assert bench.readings.sample("17", 1).pending
    assert bench.readings.sample("18", 1).events == ()
    bench.send(2, {"id": 17, "w": 5})
    assert bench.readings.sample("17", 2)[:4] == ({"door": 1, "w": 5}, "", False, (("door", 1, 0),))


ALL_SORTS = """
    lasting = { field = "w", window = "30s", since = "> 1" }
    ageing = { field = "w", max_age = "20s", window = "1m" }
    silent = { field = "w", max_age = "10s", when_silent = 9, since = "> 8" }
    keyed = { field = "w", key = "id", max_age = "20s" }
"""


@given(st.lists(st.tuples(st.integers(0, 15), st.sampled_from([0, 1, 2, None, "nothing", "restart"])), max_size=20))
def test_a_restart_changes_no_reading(steps):
    steady, restarted, now = Bench(ALL_SORTS), Bench(ALL_SORTS), 0
    for seconds, event in steps:
        now += seconds
        if event == "restart":
            restarted.restart(now, now, 0)
        elif event != "nothing":
            for bench in (steady, restarted):
                bench.send(now, {"id": 1, "w": event})
        assert restarted.at(now, "1") == pytest.approx(steady.at(now, "1"))


@pytest.mark.parametrize(
    ("started", "wall_passed", "since", "fresh"),
    [(1005, 5, 6, True), (4600, 3600, 3601, False), (30, 5, 1, False), (1005, -3e7, 1, False)],
    ids=["a quick restart", "an hour down", "a reboot", "a jump of the clock"],
)
def test_the_past_is_kept_and_a_value_is_fresh_only_if_the_downtime_is_known(started, wall_passed, since, fresh):
    bench = Bench(ALL_SORTS)
    bench.send(990, {"id": 1, "w": 2})
    bench.send(999, {"id": 1, "w": 1})
    bench.restart(1000, started, wall_passed)
    reading = bench.at(started, "1")
    assert (reading["lasting"], reading["lasting.since"]) == (1, since)
    assert [name in reading for name in ("ageing", "silent", "keyed")] == [fresh] * 3


def test_only_a_sensor_that_was_changed_starts_afresh():
    bench = Bench('a = { field = "a" }\nb = { field = "b" }\ngone = { field = "b" }')
    bench.send(1, {"a": 1, "b": 2})
    bench.restart(2, 2, 0, 'b = { range = [0, 9], field = "b" }\na = { field = "c" }')
    assert bench.at(3) == {"b": 2}


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('{ mqt = "t" }', 'did you mean "mqtt"'),
        ('{ mqtt = "t", feild = "a" }', 'did you mean "field"'),
        ('{ mqtt = "t", file = "f" }', "make it two"),
        ('{ mqtt = "a/#/b" }', "# come last"),
        ('{ mqtt = "mqtt://host" }', 'belongs in "broker"'),
        ('{ mqtt = "t", max_age = 10 }', "with a unit"),
        ('{ mqtt = "t", when_silent = 0 }', "add max_age"),
        ('{ mqtt = "t", stats = ["mean"] }', "needs a window"),
        ('{ mqtt = "t", window = "1m", stats = ["maen"] }', 'unknown choice "maen"'),
        ('{ mqtt = "t", since = "> warm" }', "not a condition"),
        ('{ mqtt = "t", scale = nan }', "other than 0"),
        ('{ mqtt = "t", range = [5, 1] }', "lowest value and then the highest"),
        ('{ mqtt = "t", query = "a[?" }', "write JMESPath"),
        ('{ mqtt = "t", when_absent = 0 }', "add field, query or pattern"),
        ('{ mqtt = "t", key = "id" }', "add field"),
        ('{ mqtt = "t", key = "id", field = "a", window = "1m" }', "remove one"),
        ('{ command = "ls | wc" }', "no shell"),
        ('{ file = "f", pattern = "(" }', "regular expression"),
        ('{ file = "f", every = "1m", max_age = "1s" }', 'longer than "every"'),
        ('{ python = "absent.py:read" }', "cannot load"),
        ('{ clock = "day" }', '"weekday"'),
    ],
)
def test_a_mistake_is_refused_with_the_way_out(table, words):
    with pytest.raises(ValueError, match=words):
        parse_sensor(tomllib.loads(f"sensor = {table}")["sensor"], Path())
