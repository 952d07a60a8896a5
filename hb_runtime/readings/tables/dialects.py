"""ARFF and LabVIEW files, which are a CSV table under a header of their own. Line numbers stay as they are."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

SetAside = Callable[[int, str], None]  # takes a line's number and the reason

TOP = 2000  # lines of comments that may come before an ARFF file's @relation

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'(.+?)'|"(.+?)"|([^\s{]+))""", re.I)


def as_csv(lines: Iterable[str], set_aside: SetAside) -> Iterator[str]:
    """Lines that are no part of the table come out empty. Raises ValueError."""
    lines, top = iter(lines), list[str]()
    for line in islice(lines, TOP):
        top.append(line)
        if line.strip() and not line.startswith("%"):
            break
    first, numbered = top[-1].lstrip().lower() if top else "", enumerate(chain(top, lines), 1)
    if first.startswith("@relation"):
        return _from_arff(numbered, set_aside)
    if first.startswith("labview measurement"):
        return _from_labview(numbered, set_aside)
    return chain(top, lines)


def _from_arff(lines: Iterable[tuple[int, str]], set_aside: SetAside) -> Iterator[str]:
    names, in_data = list[str](), False
    for number, line in lines:
        text = line.strip()
        if text.lower() == "@data":
            in_data = True
            yield _row(names)
        elif in_data and text.startswith("{"):
            raise ValueError(f"line {number}: this is sparse ARFF; save it with every value written out, or as CSV")
        elif in_data and not text.startswith("%"):
            quoted = "'" in text and '"' not in text
            yield (
                _row(next(csv.reader([text], quotechar="'", escapechar="\\", skipinitialspace=True)))
                if quoted
                else line
            )
        else:
            if attribute := _ATTRIBUTE.match(text):
                names.append(attribute[attribute.lastindex or 0])
            elif text:
                set_aside(number, "a comment" if text.startswith("%") else "above the header")
            yield "\n"


def _from_labview(lines: Iterable[tuple[int, str]], set_aside: SetAside) -> Iterator[str]:
    """The file has a header, and so has each of its segments."""
    in_header = True
    for number, line in lines:
        in_header |= line.startswith(("Channels", "Notes", "Test_", "UUT_", "***Start_Special"))
        if in_header:
            set_aside(number, "LabVIEW's header")
        yield "\n" if in_header else line
        in_header &= not line.startswith(("***End_of_Header", "***End_Special"))


def _row(cells: list[str]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue()
