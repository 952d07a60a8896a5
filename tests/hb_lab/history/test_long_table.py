import textwrap
import time

import pytest

from hb_lab.history.long_table import open_history
from hb_runtime.errors import BadInput

AT = 1772438400.0  # 2026-03-02 08:00 UTC


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def read(tmp_path):
    def read(text, label=None, **options):
        (tmp_path / "log.csv").write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
        history = open_history(tmp_path / "log.csv", label, **options)
        return history and {name: [(at - AT, state) for at, state in each] for name, each in history.states.items()}

    return read


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("entity_id,state,last_changed", "{name},{value},2026-03-02T08:0{minute}:00.000Z"),
        ("entity_id,state,last_updated_ts", "{name},{value},{epoch}.0"),
        ("entity_id,state,last_changed,Remarks", "{name},{value},2026-03-02T08:0{minute}:00Z,look"),
        ("time,sensor,value", "2026-03-02 09:0{minute}:00+01:00,{name},{value}"),
        ("DateTime;TagName;Value;Quality", "02.03.2026 08:0{minute}:00;{name};{value};Good"),
        ("Date,Time,Parameter,Reading", "2026-03-02,08:0{minute}:00,{name},{value}"),
        ("id,ts,topic,payload", "{epoch:.3}{minute},{epoch}000,{name},{value}"),
        ("value,metric,timestamp", "{value},{name},{epoch}000000000"),
        ("quand,combien,quoi", "2026/03/02 8:0{minute} AM,{value},{name}"),
    ],
)
@pytest.mark.parametrize("newest_first", [False, True])
def test_a_long_table_is_a_history_whatever_its_columns_are_called(read, header, row, newest_first):
    said = [("flow", "1.5", 0), ("pump", "on", 0), ("flow", "2.5", 1), ("pump", "off", 1)]
    rows = [row.format(name=name, value=value, minute=at, epoch=f"{AT + 60 * at:.0f}") for name, value, at in said]
    assert read("\n".join([header, *(rows[::-1] if newest_first else rows), ""])) == {
        "flow": [(0, "1.5"), (60, "2.5")],
        "pump": [(0, "on"), (60, "off")],
    }


@pytest.mark.parametrize(
    ("header", "row", "label"),
    [
        ("time,power,status", "2026-03-02 08:0{n},{n}.5,{word}", None),
        ("time,power,status", "2026-03-02 08:00,{n}.5,{word}", None),
        ("timestamp,entity_id,temp,state", "2026-03-02 08:0{n},pump-1,{n}.5,{word}", None),
        ("time,value,name", "2026-03-02 08:0{n},{n}.5,{word}", "name"),
        ("time,sensor_id,value,label", "2026-03-02 08:00,s{n},{n}.5,{word}", None),
    ],
)
def test_a_table_with_a_row_for_each_round_is_no_history(read, header, row, label):
    rows = [row.format(n=n, word=("ok", "bad")[n % 2]) for n in range(8)]
    assert read("\n".join([header, *rows, ""]), label) is None


def test_a_label_beside_the_values_becomes_an_entity(read):
    states = read("""
        time,device,sensor,value,unit,quality,label
        2026-03-02 08:00,p1,flow,1.5,l/s,good,ok
        2026-03-02 08:00,p2,flow,1.7,l/s,good,ok
        2026-03-02 08:01,p1,flow,0,l/s,Bad_Timeout,dry
        2026-03-02 08:01,p2,flow,0.1,l/s,good,dry
    """)
    assert states["p1.flow"] == [(0, "1.5 l/s"), (60, "")]
    assert dict(states["label"]) == {0: "ok", 60: "dry"}


def test_influx_tables_with_other_tags_and_orders_keep_their_series_apart(read):
    assert read("""
        #group,false,false,false,false,true,true
        #datatype,string,long,dateTime:RFC3339,double,string,string
        #default,_result,,,,,
        ,result,table,_time,_value,_field,_measurement
        ,,0,2026-03-02T08:00:00.000000001Z,30.5,temp,pump
        ,,0,2026-03-02T08:01:00Z,31.5,temp,pump

        #group,false,false,false,false,true,true,true
        #datatype,string,long,dateTime:RFC3339,boolean,string,string,string
        #default,_result,,,,,,
        ,result,table,_value,_time,_field,_measurement,line
        ,,1,true,2026-03-02T08:00:00Z,running,plc,a
        ,,2,false,2026-03-02T08:00:00Z,running,plc,b
    """) == {"pump.temp": [(0, "30.5"), (60, "31.5")], "plc.a.running": [(0, "true")], "plc.b.running": [(0, "false")]}


def test_a_thermostats_attributes_become_entities(read):
    assert read("""
        entity_id,state,last_changed,current_temperature,hvac_action
        climate.hall,heat,2026-03-02T08:00:00.000Z,19.5,idle
        sensor.co2,unavailable,2026-03-02T08:00:00.000Z
    """) == {
        "climate.hall": [(0, "heat")],
        "climate.hall.current_temperature": [(0, "19.5")],
        "climate.hall.hvac_action": [(0, "idle")],
        "sensor.co2": [(0, "unavailable")],
    }


def test_each_column_of_a_wide_table_can_be_an_entity(read):
    text = "Date,Time,flow,pump\n2026-03-02,08:00,1.5,on\n2026-03-02,08:01,,off\n"
    assert read(text, wide_too=True) == {"flow": [(0, "1.5")], "pump": [(0, "on"), (60, "off")]}


@pytest.mark.parametrize("cell", ["2 Mar 2026 08:00", '"March 2, 2026 8:00:00 AM"', "46083.3333333", "20260302T0800Z"])
def test_other_ways_to_write_a_time(read, cell):
    assert read(f"time,sensor,value\n{cell},flow,1\n{cell},pump,0\n") == {"flow": [(0, "1")], "pump": [(0, "0")]}


def test_one_date_settles_whether_the_day_or_the_month_comes_first(read):
    rows = "time,sensor,value\n03/02/2026 08:00,flow,1\n"
    assert read(rows + "03/14/2026 08:00,flow,2\n") == {"flow": [(0, "1"), (12 * 86_400, "2")]}
    with pytest.raises(BadInput, match=r'line 2, column "time".*the day or the month first'):
        read(rows + "03/04/2026 08:00,flow,2\n")


def test_a_time_that_cannot_be_read_is_refused_with_its_line(read):
    with pytest.raises(BadInput, match=r"line 3, column \"last_changed\": 'noon' is not a time"):
        read("entity_id,state,last_changed\nsensor.a,1,2026-03-02T08:00:00Z\nsensor.a,2,noon\nsensor.a,3,2026-03-03\n")
