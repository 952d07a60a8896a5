"""The lines of a saved table, whatever its compression, encoding and line ends."""

import gzip
import io
import re
import stat
import unicodedata
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import filterfalse
from math import inf
from pathlib import Path

from charset_normalizer import from_bytes

from hb_runtime.errors import BadInput

from .dialects import SetAside, as_csv

LINE_LENGTH = 1 << 22  # characters; keeps a file that is no table from filling memory
BLOCK = 1 << 13  # bytes

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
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
    """Judged from the first block of the file and its first other block that is not ASCII. Raises BadInput."""
    with _opened(path) as data:
        blocks = iter(lambda: _block(data), b"")
        sample = next(blocks, b"") + next(filterfalse(bytes.isascii, blocks), b"")
    for mark, what in _OTHER_FORMATS.items():
        if sample.startswith(mark):
            raise BadInput(f"{path}: this is {what}; save the table as CSV")
    # The library expects prose. A table needs many short samples, and no limit on how odd they may look.
    match = from_bytes(sample, cp_isolation=_ENCODINGS, steps=16, chunk_size=16, threshold=inf).best()
    if match is None:
        raise BadInput(f"{path}: not a text file; save the table as CSV in UTF-8")
    return match.encoding


def lines(path: Path, encoding: str, set_aside: SetAside = lambda line, reason: None) -> Generator[str]:
    """The lines as CSV. `set_aside` is told of those that another format has around its table. Raises BadInput."""
    with _opened(path) as data, io.TextIOWrapper(data, encoding) as text:
        for line in as_csv(_bounded_lines(text, path), set_aside):
            for sign, wrapping in _WRAPPINGS:
                if sign in line:
                    line = wrapping.sub(r"\1", line)
            yield line.replace("\0", "").replace("\x1a", "")  # left by a power cut, and by DOS's `copy`


def _bounded_lines(text: io.TextIOBase, path: Path) -> Iterator[str]:
    while line := text.readline(LINE_LENGTH):
        if len(line) == LINE_LENGTH:
            raise BadInput(f"{path}: a line has over {LINE_LENGTH:,} characters; is it a CSV file?")
        yield line if line.isascii() else unicodedata.normalize("NFC", line.replace("\ufeff", ""))


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise BadInput(f"{path}: not a regular file; it is read more than once, so name a saved file")
        with path.open("rb") as raw:
            yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
    except UnicodeError as error:
        raise BadInput(f"{path}: not all of it is in one encoding; save it again as UTF-8") from error
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise BadInput(f"{path}: the compressed file is damaged or cut short; copy it again") from error
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}; check the path") from error


def _block(data: io.BufferedIOBase) -> bytes:
    """About BLOCK bytes. They end in two ASCII bytes at an even offset, so that no character is cut in two."""
    block = bytearray(data.read(BLOCK))
    while not block[-2:].isascii() and len(block) < LINE_LENGTH and (more := data.read(2)):
        block += more
    return bytes(block)
