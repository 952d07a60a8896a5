"""Opening a serial port, by pyserial."""

import errno
import re
from typing import Annotated, Any

from msgspec import Meta

from ..config_file import SettingError
from . import DeviceDown

BAUD, FRAMING = 9600, "8N1"

Baud = Annotated[int, Meta(ge=50, le=20_000_000)]

_WAY_OUT = {
    errno.ENOENT: "there is no such port; check the path, and that the device is plugged in",
    errno.EACCES: "permission denied; add this user to the port's group, which is usually dialout",
    errno.EAGAIN: "another program has the port; stop it first, also if it is a running agent",
}


def check_framing(framing: str | None) -> None:
    if framing is not None and not re.fullmatch(r"[5-8][NEO][12]", framing.upper()):
        raise SettingError("framing", 'expected data bits, parity (N, E or O) and stop bits, such as "8N1" or "8E1"')


def open_port(path: str, baud: int | None, framing: str | None, timeout: float) -> Any:
    """A `serial.Serial` that is locked, as two readers would each get a part of the bytes. Raises DeviceDown."""
    import serial

    bits, parity, stop = list((framing or FRAMING).upper())
    try:
        return serial.Serial(
            path, baud or BAUD, int(bits), parity, int(stop), timeout, write_timeout=timeout, exclusive=True
        )
    except Exception as error:  # termios has an error class of its own
        cause = _WAY_OUT.get(getattr(error, "errno", 0), f"{error}; check the path, baud and framing")
        raise DeviceDown(f"cannot open {path}: {cause}") from error
