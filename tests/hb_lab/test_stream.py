"""A file as people save it reads like the clean one."""

import csv
import gzip
import io
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hb_lab.stream import open_stream
from hb_runtime.errors import BadInput
from hb_runtime.readings.tables.form import Form

HEADER = "time,temp,co2,fan,state"
ROWS = [
    (
        f"2026-03-02 08:{n:02}:00",
        n / 4 - 2.25,
        900 + 17 * n,
        "low" if n % 3 else "höh",
        "busy" if n % 5 < 2 else "empty",
    )
    for n in range(30)
]
ROUNDS = [({"temp": float(temp), "co2": float(co2), "fan": fan}, state) for _, temp, co2, fan, state in ROWS]


def table(header=HEADER, row="{0},{1},{2},{3},{4}", after_tenth=""):
    lines = [row.format(*cells, n=n, square=n * n, unix=1_772_438_400 + 60 * n) for n, cells in enumerate(ROWS)]
    return "\n".join([header, *lines[:10], *filter(None, [after_tenth]), *lines[10:], ""])


CLEAN = table()
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": table(row='{0},"{1}",{2},{3},{4}').replace(".", ","),
    "thousands separators": table(row='{0},{1},"{2:,}",{3},{4}'),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "Python's csv on Windows": CLEAN.replace("\n", "\r\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "zeros after a power cut": CLEAN + "\0" * 100,
    "Excel's separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Office, second floor\nExported 2026-03-03; by admin\n\n" + CLEAN,
    "padded titles": "Device,TH-1,,,\nSerial,12345,,,\n,,,,\n" + CLEAN,
    "a title wider than the table": "Report,Office,Floor,2,By,Admin,Rev,3\n" + CLEAN,
    "a title as wide as the table": "Site,Office,Floor,Second,Draft\n\n" + CLEAN,
    "a row of types": table(HEADER + "\ndatetime,float,integer,string,category"),
    "a wide title, then a narrow one": "Site,Office,Floor,Second,Draft\nInterval,60\n" + CLEAN,
    "a row of groups": ",Sensors,,,Truth\n" + CLEAN,
    "a row of units": table(HEADER + "\n,°C,ppm,,"),
    "units in the cells": table(row="{0},{1} °C,{2} µg/m³,{3},{4}"),
    "a margin": table("," + HEADER, ",{0},{1},{2},{3},{4}"),
    "empty rows": table(after_tenth=",,,,\n\n  ") + ",,,,\n",
    "spaces": table(" time , temp,co2 ,fan, state ", "{0} , {1},{2} , {3} , {4} "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "a remark beside the table": CLEAN.replace("\n", ",,\n").replace("busy,,", "busy,,check this", 1),
    "a notes column": table(HEADER + ",Notes").replace("busy\n", "busy,door open\n", 2),
    "the time last": table("temp,co2,fan,state,time", "{1},{2},{3},{4},{0}"),
    "comments": "# logger 2\n" + table(after_tenth="#restart, ok") + "#end\n",
    "a logger's message": table(after_tenth="Logger restarted,,,,"),
    "two files joined": "Log,TH-1\n" + table(after_tenth="Log,TH-1\n" + HEADER.upper()),
    "a joined file with its columns in another order": "\n".join(
        [*CLEAN.splitlines()[:4], "state,co2,time,fan,temp", *table(row="{4},{2},{0},{3},{1}").splitlines()[4:], ""]
    ),
    "InfluxDB's pivoted table": table(",result,table,_" + HEADER, ",,{n},{0},{1},{2},{3},{4}"),
    "an empty column": table("time,spare,temp,co2,fan,state", "{0},n/a,{1},{2},{3},{4}"),
    "ARFF": table(
        "% by Weka\n@RELATION office\n@attribute time date\n@attribute 'temp' real\n@attribute co2 numeric\n"
        "@attribute fan{low,höh}\n@attribute state {busy, empty}\n\n@data",
        "'{0}', {1}, {2}, '{3}', {4}",
        after_tenth="% a pause",
    ),
    "LabVIEW": table(
        "LabVIEW Measurement,\nSeparator,Comma\n***End_of_Header***,\n,\n"
        f"Channels,4,,,,\nSamples,10,10,10,10,\n***End_of_Header***,,,,,\n{HEADER},Comment",
        after_tenth=f",\nChannels,4,,,,\nSamples,20,20,20,20,\n***End_of_Header***,,,,,\n{HEADER},Comment",
    ),
    "totals": CLEAN + "Min,-2.25,900,,\nStd Dev,1,2,,\nTotal,41.25,34395,30,30\n",
    "a footer": CLEAN + "\nExported by,Logger 3,,,\n(30 rows affected)\n",
    "pandas' index": table("," + HEADER, "{n},{0},{1},{2},{3},{4}"),
    "pandas' index, twice": table(",Unnamed: 0," + HEADER, "{n},{square},{0},{1},{2},{3},{4}"),
    "pandas' index, after a filter": table("index," + HEADER, "{square},{0},{1},{2},{3},{4}"),
    "pandas' empty column": table(HEADER + ",Unnamed: 5", "{0},{1},{2},{3},{4},"),
    "pandas' two header rows": table(",temp,co2,fan,state\n,mean,mean,first,first\ntime,,,,"),
    "R's row names": table(row='"{square}","{0}",{1},{2},"{3}","{4}"'),
    "Campbell's TOA5": table(
        '"TOA5","Shed","CR1000","1234","Std.32","CPU:x.CR1","555","Table1"\n"TIMESTAMP","RECORD","temp","co2","fan",'
        '"state"\n"TS","RN","Deg C","ppm","",""\n"","","Avg","Smp","Smp","Smp"',
        '"{0}",{n},{1},{2},"{3}","{4}"',
    ),
    "Unix times": table(row="{unix}000,{1},{2},{3},{4}"),
    "guarded cells": table(row="{0},'{1},=\"{2}\",'{3}',b'{4}'"),
    "a terminal's colours": table(row="{0},{1},{2},{3},\x1b[32m{4}\x1b[0m"),
    "a Markdown table": table("|time|temp|co2|fan|state|\n|-|-|-|-|-|", "| {0} | {1} | {2} | {3} | {4} |"),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("stream") / "saved.csv"

    def read(content, *arguments):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_stream(path, *arguments)

    return read


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_file_reads_like_the_clean_one(read, form):
    stream = read(SAVED[form])
    assert list(stream) == ROUNDS
    assert (stream.rows, stream.classes, stream.label, stream.spacing) == (30, ("busy", "empty"), "state", 60)


@pytest.mark.parametrize(
    ("content", "flag", "form"),
    [
        (CLEAN.encode("utf-16-be"), "--encoding utf-16-be", Form(encoding="utf-16-be")),
        ("Site,Office,Floor,Second,Draft\n" + CLEAN, "--header-line", Form(header_line=2)),
        (CLEAN.replace(",", "~"), "--separator", Form(separator="~")),
    ],
    ids=["encoding", "header", "separator"],
)
def test_a_refusal_names_the_flag_that_settles_it(read, content, flag, form):
    with pytest.raises(BadInput, match=flag):
        read(content)
    assert list(read(content, None, None, form)) == ROUNDS


def test_a_unit_in_a_column_of_its_own_is_followed(read):
    stream = read("power,power_unit,label\n950,W,on\n1.2,kW,on\n2,W,idle\n")
    assert [values for values, _ in stream] == [{"power": 950}, {"power": 1200}, {"power": 2}]


def test_times_and_ids_are_set_aside_but_a_rising_measurement_is_not(read):
    header = "UDI,Product ID,Date,t,Tool wear [min],cycle time,label"
    stream = read(header + "".join(f"\n{n},M{n}7,2026/3/2,{n / 2},{n},{n * 7 % 5},{n % 2}" for n in range(25)))
    assert stream.set_aside == {"UDI": "id", "Product ID": "id", "Date": "time", "t": "time"}
    assert list(stream.devices) == ["Tool wear [min]", "cycle time"]


def test_a_column_is_set_aside_only_if_it_is_empty_to_the_end(read):
    stream = read("never,late,x,label\n" + ",,1,a\n" * 30 + ",5,2,b\n")
    assert (stream.set_aside, list(stream.devices)) == ({"never": "empty"}, ["late", "x"])


def test_a_device_may_name_any_column_in_any_letter_case(read):
    stream = read("Row,Air Temp [K],Result,x\n1,298.1,a,0\n2,298.2,b,0\n", " RESULT", {"desk": ["air_temp_k", "row"]})
    assert list(stream) == [({"air_temp_k": 298.1, "row": 1}, "a"), ({"air_temp_k": 298.2, "row": 2}, "b")]
    assert stream.set_aside == {}


def test_spellings_of_a_label_are_one_class_and_a_row_without_one_is_played(read):
    stream = read("Label,x\nBad,1\n bad ,2\nbad,3\nOK,4\n,5\nNA,6\n")
    assert [label for _, label in stream] == ["bad", "bad", "bad", "OK", None, None]


def test_whole_classes_that_pandas_wrote_as_floats_are_the_same_classes(read):
    assert read("x,label\n1,10.0\n2,\n3,2\n4,2.0\n").classes == ("2", "10")


@pytest.mark.parametrize(
    "cell", ["", "NA", "n/a", "NaN", "null", "<NA>", "#N/A", "#DIV/0!", "-", "?", "inf", "unknown"]
)
def test_a_missing_cell_is_left_out_and_never_zero(read, cell):
    assert next(iter(read(f"a,b,label\n{cell},2,x\n1.5,3,y\n2.5,4,y\n"))) == ({"b": 2}, "x")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["900 W", "1.2 kW", "1,250 W", "5W"], [900, 1200, 1250, 5]),
        (["0.4 m³", "500 l", "12m3"], [0.4, 0.5, 12]),
        (["UNDEF", "ERR", "1.5", "2N5", "2.5"], [None, None, 1.5, None, 2.5]),
        (["900 W", "3 V", "20 W"], [900, None, 20]),
        (["12A", "12B", "14C", "3F"], ["12a", "12b", "14c", "3f"]),
        (["2", "4", "more"] * 5, [2, 4, "more"] * 5),
    ],
)
def test_a_column_is_read_by_the_rules_of_a_live_sensor(read, cells, values):
    stream = read(
        "a,b,label\n" + "".join(f'"{cell}",1,{"xy"[n % 2]}\n' for n, cell in enumerate(cells)), None, {"d": ["a"]}
    )
    assert [row.get("a") for row, _ in stream] == values
    assert bool(stream.notices) == (None in values)


def test_stray_text_is_reported_with_its_place(read):
    assert read("a,label\n1.5,x\nERR,y\n2.5,y\n").notices == [
        """Took 1 cell of "a" as missing, for not being a number; the first is 'ERR' in line 3."""
    ]


def test_numbers_with_a_glued_unit_are_no_ids(read):
    stream = read("power,code,label\n" + "".join(f"{n + 90}W,{n + 10}{chr(65 + n)}Q,{n % 2}\n" for n in range(25)))
    assert stream.set_aside == {"code": "id"}


def test_a_line_cut_short_makes_no_class(read):
    stream = read(CLEAN + "2026-03-02 08:30:00,5,900,low,emp")
    assert stream.classes == ("busy", "empty")
    assert stream.notices == ["Set aside line 32 (only the label, which is cut short)."]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('a,label\n1,x\n"1,234",y\n', 'line 3, column "a": "1,234" may have a decimal mark or a thousands separator'),
        ("a,b,label\n20,5,3,x\n20,7,4,y\n", "line 2, column 4: there are more cells than the header's 3 names"),
        ('a,label\n1,x\n2,"y\n3,x\n4,y\n', "line 3, column 2: a quote is left open"),
        ("a,a,label\n1,2,x\n3,4,y\n", 'columns 1 and 2 are both called "a"'),
        ("1,2,x\n3,4,y\n", "add a header row"),
        ("a,label\n1,x\n2,x\n", 'only the class "x"'),
        ("a,b\n" + "".join(f"1,{n}.5\n" for n in range(200)), 'line 102, column "b": there are over 100 classes'),
        ("a,b,label\n1,2,x\na,b,c,label\n3,4,5,y\n", 'line 3: another table starts here, with a column "c"'),
        ("@relation r\n@attribute a real\n@attribute b real\n@data\n{0 1}\n", "line 5: this is sparse ARFF"),
        ("a,label\n", "no rows below the header"),
        ("\n", "the file is empty"),
        (b"PK\x03\x04", "save the table as CSV"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "damaged or cut short"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_ambiguous_is_refused_with_its_place_and_cause(read, content, words):
    with pytest.raises(BadInput) as refusal:
        read(content)
    assert words in refusal.value.message
    assert "saved.csv" in refusal.value.message


def test_no_agent_may_see_the_label(read):
    with pytest.raises(BadInput, match="would see the label"):
        read(CLEAN, None, {"desk": ["temp", "state"]})


def test_memory_does_not_grow_with_the_rows_once_the_encoding_is_known(tmp_path):
    def peak(rows):
        path = tmp_path / "long.csv"
        path.write_text("id,x,label\n" + "".join(f"{n},{n / 7},{n % 2}\n" for n in range(rows)))
        tracemalloc.start()
        try:
            assert sum(1 for _ in open_stream(path, form=Form(encoding="utf-8"))) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak(1000)
    assert peak(12_000) < small + 50_000  # under five bytes a row


NUMBERS = st.integers(-(10**7), 10**7).map(lambda whole: whole / 100)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    rows=st.lists(st.tuples(NUMBERS, st.none() | NUMBERS), min_size=2, max_size=12),
    notation=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", ",,"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    titles=st.lists(st.sampled_from([[], ["Line 3, night; draft"], ["From:", "2026-03-02"]]), max_size=3),
    indexed=st.booleans(),
)
def test_any_mix_of_forms_reads_back(read, rows, notation, encoding, quoting, line_end, titles, indexed):
    text, (separator, mark), classes = io.StringIO(), notation, ["süß", 'a "b", c']
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_end)
    writer.writerows([*titles, [""] * indexed + ["Größe", "b", "result"]])
    for n, row in enumerate(rows):
        cells = ["" if value is None else str(value).replace(".", mark) for value in row]
        writer.writerow([n] * indexed + [*cells, classes[n % 2]])
    expected = [({"Größe": a} | ({} if b is None else {"b": b}), classes[n % 2]) for n, (a, b) in enumerate(rows)]
    assert list(read(text.getvalue().encode(encoding))) == expected


SCRAPS = [
    *',,,;\t"\n\n\n\r# .-',
    "label",
    "time",
    "id",
    "1",
    "2.5",
    "1,234",
    "1e999",
    "x",
    "y",
    "NA",
    "12:30",
    "²",
    "٣",
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.binary(max_size=40) | st.lists(st.sampled_from(SCRAPS), min_size=8, max_size=60).map("".join))
def test_any_file_is_read_whole_or_refused_in_one_line(read, content):
    try:
        stream = read(content)
    except BadInput as refusal:
        assert "\n" not in refusal.message
    else:
        labels = [label for _, label in stream]
        assert len(labels) == stream.rows
        assert set(labels) - {None} == set(stream.classes)
