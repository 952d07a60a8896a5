"""The lines of a saved table, whatever its compression, encoding and line ends."""

import codecs
import gzip
import io
import re
import stat
import unicodedata
import zlib
from collections.abc import Generator
from pathlib import Path

from ..errors import BadInput

LINE_LENGTH = 1 << 22  # characters; keeps a file that is no table from filling memory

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


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


codecs.register_error("as-windows-1252", _as_windows_1252)


def lines(path: Path) -> Generator[str]:
    """Raises BadInput."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise BadInput(f"{path}: not a regular file; it is read more than once, so name a saved file")
        with path.open("rb") as raw:
            data = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            with io.TextIOWrapper(data, *_encoding(path, data.peek(16))) as text:
                while line := text.readline(LINE_LENGTH):
                    if len(line) == LINE_LENGTH:
                        raise BadInput(f"{path}: a line has over {LINE_LENGTH:,} characters; is it a CSV file?")
                    if not line.isascii():
                        line = unicodedata.normalize("NFC", line.replace("\ufeff", ""))
                    for sign, wrapping in _WRAPPINGS:
                        if sign in line:
                            line = wrapping.sub(r"\1", line)
                    yield line.replace("\0", "").replace("\x1a", "")  # left by a power cut, and by DOS's `copy`
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise BadInput(f"{path}: the compressed file is damaged or cut short; copy it again") from error
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}; check the path") from error


def _encoding(path: Path, start: bytes) -> tuple[str, str]:
    """The codec, and what to do with bytes that it refuses."""
    for mark, what in _OTHER_FORMATS.items():
        if start.startswith(mark):
            raise BadInput(f"{path}: this is {what}; save the table as CSV")
    if start.startswith(codecs.BOM_UTF16_LE) or start[1:4:2] == b"\0\0":
        return "utf-16-le", "replace"
    if start.startswith(codecs.BOM_UTF16_BE) or start[0:3:2] == b"\0\0":
        return "utf-16-be", "replace"
    return "utf-8", "as-windows-1252"
