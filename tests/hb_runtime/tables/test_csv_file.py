"""Tables of ids and results, such as a lab sends. Tables of readings are in tests/hb_lab/test_stream.py."""

import pytest

from hb_runtime.errors import BadInput
from hb_runtime.tables.csv_file import open_table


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


def test_a_missing_column_is_named_with_the_nearest(tmp_path):
    with pytest.raises(BadInput, match=r'no column "result"; did you mean "results"\?'):
        results(tmp_path, "part_id,results\n1,OK\n")


@pytest.mark.parametrize(("name", "words"), [("absent.csv", "check the path"), (".", "not a regular file")])
def test_a_path_that_is_no_file_is_refused(tmp_path, name, words):
    with pytest.raises(BadInput, match=words):
        open_table(tmp_path / name)
