"""Finding and reading the one file that a glob means."""

import glob
import os
from pathlib import Path

from protocol import limits

from .selection import NoValue


def find(pattern: str, folder: Path, device: str | None = None) -> Path:
    """Looked up at every read, since devices come, go and are renumbered. `device` is the text in a sibling `name`."""
    pattern = os.path.expanduser(pattern)  # noqa: PTH111 (Path raises on an unknown user)
    paths = [folder / name for name in sorted(glob.glob(pattern, root_dir=folder))]  # noqa: PTH207 (may be absolute)
    if not paths:
        raise NoValue(f"no file matches {folder / pattern}")
    fitting = [path for path in paths if device is None or _device(path) == device]
    if len(fitting) == 1:
        return fitting[0]
    listed = ", ".join(f"{path} ({name})" if (name := _device(path)) else str(path) for path in (fitting or paths)[:8])
    if not fitting:
        raise NoValue(f'no device is called "{device}" among {listed}')
    way_out = "narrow the path, or name one with device" if device is None and _device(paths[0]) else "narrow the path"
    raise NoValue(f"{len(fitting)} files match, so {way_out}: {listed}")


def read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limits.MESSAGE_BYTES + 1)
    except OSError as error:
        raise NoValue(f"{path}: {error.strerror}") from error


def _device(path: Path) -> str | None:
    try:
        return read(path.with_name("name")).decode(errors="replace").strip()
    except NoValue:
        return None
