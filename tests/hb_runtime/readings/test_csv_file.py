"""Tables of ids and results, such as a lab sends. Tables of readings are in tests/hb_lab/test_stream.py."""

import pytest

from hb_runtime.errors import BadInput
from hb_runtime.readings.tables.csv_file import open_table
from hb_runtime.readings.tables.form import Form


def results(tmp_path, text):
    path = tmp_path / "lab.csv"
    path.write_text(text, encoding="utf-8")
    table = open_table(path, having=["part_id", "result"])
    key, result = table.find("part_id"), table.find("result")
    return [(line, cells[key], cells[result]) for line, cells in table.rows()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("part_id,result\nA-1,OK\n", [(2, "A-1", "OK")]),
        ("Lab,North\nShift,Late\npart_id,result\nA-1,OK\nA-2,NOK\n", [(4, "A-1", "OK"), (5, "A-2", "NOK")]),
        ("Lab report;;\n;;\nPart ID;Result;By\nA-1;OK;kim\n\nA-2;NOK\n", [(4, "A-1", "OK"), (6, "A-2", "NOK")]),
        ("Lab,North\nPart ID,RESULT\nA-1,OK\nA-2,NOK\n", [(3, "A-1", "OK"), (4, "A-2", "NOK")]),
        ('part_id,result\n="007",OK\n#8,NOK\n', [(2, "007", "OK"), (3, "#8", "NOK")]),
        ('part_id,note,result\n1,"bent,\nscratched",NOK\n2,,OK\n', [(2, "1", "NOK"), (4, "2", "OK")]),
        ("part_id,result\nA-1,OK\nTotal,\nSigned by the lab\n", [(2, "A-1", "OK")]),
        ("Part ID,Result,\nA-1,OK,\nA-2,NOK,bent\n", [(2, "A-1", "OK"), (3, "A-2", "NOK")]),
        ("part_id,result\nmax,\nA-1,OK\n", [(2, "max", ""), (3, "A-1", "OK")]),
    ],
)
def test_rows_come_with_their_line_numbers(tmp_path, text, expected):
    assert results(tmp_path, text) == expected


def test_a_last_id_unlike_the_others_is_no_footer(tmp_path):
    text = "part_id,result,note\n" + "".join(f"{n},OK,\n" for n in range(9)) + "R17,NOK,\n"
    assert results(tmp_path, text)[-1] == (11, "R17", "NOK")


@pytest.mark.parametrize("key", ["STD-5", "std5", "Max", "Count", "#ffaa00"])
def test_a_last_row_with_a_result_is_data_whatever_its_id(tmp_path, key):
    assert results(tmp_path, f"part_id,result,note\nA-1,OK,\nA-2,OK,\n{key},NOK,\n")[-1] == (4, key, "NOK")


def test_every_line_that_is_set_aside_is_reported(tmp_path):
    rows = ["Line 3", "Tuesday", "n,mass,result,", ",g,,", "1,2.5,OK,", "# paused", "Logger restarted,,,", "2,2.6,OK,"]
    rows += ["n,mass,result,", "", "3,2.7,NOK,bent", *(f"{n},2.5,OK," for n in range(4, 20)), "#end", "Total,7.8,,"]
    (tmp_path / "lab.csv").write_text("\n".join(rows))
    table = open_table(tmp_path / "lab.csv")
    for _ in range(2):
        assert [row.line for row in table.rows()] == [5, 8, *range(11, 28)]
        assert list(table.notices()) == [
            "Set aside lines 1-2 (above the header).",
            "Set aside line 4 (units below the header).",
            "Set aside lines 6-7, 28 (a comment).",
            "Set aside line 9 (the header or a title again).",
            "Set aside line 11 (only the cells to the right of the table).",
            "Set aside line 29 (a total or a footer).",
        ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("before", [0, 5000])
def test_letters_beyond_ascii_are_read_wherever_they_start(tmp_path, encoding, before):
    words = ["OK"] * before + ["süß €", "Größe"] * 600
    text = "part_id,result\r\n" + "".join(f"{n},{word}\r\n" for n, word in enumerate(words))
    (tmp_path / "lab.csv").write_bytes(text.encode(encoding))
    assert list(open_table(tmp_path / "lab.csv").rows()) == [(n + 2, [str(n), word]) for n, word in enumerate(words)]


@pytest.mark.parametrize("words", [("✓", "✗"), ("да", "нет"), ("好", "坏"), ("👍", "é")])
def test_valid_utf8_is_taken_for_what_it_is(tmp_path, words):
    (tmp_path / "lab.csv").write_text("n,result\n" + "".join(f"1.5,{word}\n" for word in words * 150), "utf-8")
    assert {cells[1] for _, cells in open_table(tmp_path / "lab.csv").rows()} == set(words)


def test_a_file_that_leaves_its_named_encoding_is_refused(tmp_path):
    (tmp_path / "lab.csv").write_bytes(("part_id,result\n" + "1,süß\n" * 3000).encode() + "2,süß\n".encode("cp1252"))
    with pytest.raises(BadInput, match="not all of it is in one encoding"):
        list(open_table(tmp_path / "lab.csv", form=Form(encoding="utf-8")).rows())


def test_a_missing_column_is_named_with_the_nearest(tmp_path):
    with pytest.raises(BadInput, match=r'no column "result"; did you mean "results"\?'):
        results(tmp_path, "part_id,results\n1,OK\n")


@pytest.mark.parametrize(("name", "words"), [("absent.csv", "check the path"), (".", "not a regular file")])
def test_a_path_that_is_no_file_is_refused(tmp_path, name, words):
    with pytest.raises(BadInput, match=words):
        open_table(tmp_path / name)
