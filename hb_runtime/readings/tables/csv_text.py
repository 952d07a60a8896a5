"""The lines of a saved table, whatever its compression, encoding and line ends."""

import gzip
import io
import re
import stat
import unicodedata
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from hb_runtime.errors import BadInput
from hb_runtime.readings.text import decode

from .dialects import SetAside, as_csv

LINE_LENGTH = 1 << 22  # characters; keeps a file that is no table from filling memory
WHOLE = 1 << 28  # bytes; a file is read whole to find its encoding

_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook",
    b"PAR1": "a Parquet file",
    b"SQLite format": "a database",
}
_START, _STOP = r"(?<![^,;\t])", r"(?![^,;\t\n])"  # of a cell
# What writers put around a value: a sign to look for, and a pattern whose group is kept.
_WRAPPINGS = (
    ('="', re.compile(rf'{_START}=("[^"]*")')),  # ="007" keeps Excel from dropping the zeros
    ("'", re.compile(rf"""{_START}b?'([^'",;\t]*)'{_STOP}""")),  # Python's own quotes
    ("'", re.compile(rf"{_START}'([-+]?\d)")),  # '-5 keeps a spreadsheet from seeing a formula
    ("\x1b", re.compile(r"\x1b\[[\d;]*m()")),  # a terminal's colours
)


def encoding_of(path: Path) -> str:
    """Raises BadInput."""
    with _opened(path) as file:
        data = b"".join(islice(iter(lambda: file.read(1 << 20), b""), 1 + (WHOLE >> 20)))
        for mark, what in _OTHER_FORMATS.items():
            if data.startswith(mark):
                raise ValueError(f"this is {what}; save the table as CSV")
        if len(data) > WHOLE:
            raise ValueError(f"it is over {WHOLE >> 20} MiB; name its encoding, such as --encoding utf-8")
        if b"\0" in data[:2]:
            raise ValueError(f"it may be UTF-16 with no BOM; add --encoding utf-16-{'le' if data[0] else 'be'}")
        return decode(data)[1]


def lines(path: Path, encoding: str, set_aside: SetAside = lambda line, reason: None) -> Generator[str]:
    """The lines as CSV. `set_aside` is told of those that another format has around its table. Raises BadInput."""
    with _opened(path) as data, io.TextIOWrapper(data, encoding) as text:
        for line in as_csv(_bounded_lines(text), set_aside):
            for sign, wrapping in _WRAPPINGS:
                if sign in line:
                    line = wrapping.sub(r"\1", line)
            yield line.replace("\0", "").replace("\x1a", "")  # left by a power cut, and by DOS's `copy`


def _bounded_lines(text: io.TextIOBase) -> Iterator[str]:
    while line := text.readline(LINE_LENGTH):
        if len(line) == LINE_LENGTH:
            raise ValueError(f"a line has over {LINE_LENGTH:,} characters; is it a CSV file?")
        yield line if line.isascii() else unicodedata.normalize("NFC", line.replace("\ufeff", ""))


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise ValueError("not a regular file; it is read more than once, so name a saved file")
        with path.open("rb") as raw:
            yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
    except UnicodeError as error:
        raise BadInput(f"{path}: not all of it is in one encoding; check --encoding, or save it as UTF-8") from error
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise BadInput(f"{path}: the compressed file is damaged or cut short; copy it again") from error
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}; check the path") from error
