"""CSV files in which no text can become a spreadsheet formula."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hb_runtime.errors import BadInput

_FORMULA = re.compile(r"(?![+-]?\d*\.?\d+\Z)\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_INNER_FORMULA = re.compile(r"([;\t\r\n][\s\"]*)([=+\-@])")  # where a spreadsheet may split cells at ; or a tab


def as_text(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    cell = _INNER_FORMULA.sub(r"\1'\2", cell)
    return f"'{cell}" if _FORMULA.match(cell) else cell


@contextmanager
def writing(path: Path, header: Iterable[str]) -> Iterator[Callable[[Iterable[object]], None]]:
    """Gives a function that writes one row. A file is replaced only by a whole one."""
    is_device = path.is_symlink() or (path.exists() and not path.is_file())  # such as /dev/stdout
    partial = path if is_device else path.with_name(f"{path.name}.partial")
    try:
        file = partial.open("w", encoding="utf-8", newline="")
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}; name a file that can be written") from error
    writer = csv.writer(file, lineterminator="\n")
    try:
        with file:
            writer.writerow(map(as_text, header))
            yield lambda row: writer.writerow(map(as_text, row))
        if not is_device:
            partial.replace(path)
    finally:
        if not is_device:
            partial.unlink(missing_ok=True)
