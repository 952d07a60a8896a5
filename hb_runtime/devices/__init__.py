"""Talking to machines: serial ports and Modbus. Their libraries are imported only when a config needs them."""

import pkgutil
from typing import Any

from ..errors import how_to_install

FIRST_RETRY, LAST_RETRY = 1.0, 30.0  # seconds between attempts to reach a device, doubling from one to the other


class DeviceDown(Exception):
    """Says why a device cannot be reached, with the way out."""


def back_off(failures: int) -> float:
    """The seconds to wait after so many failed attempts in a row."""
    return min(FIRST_RETRY * 2.0 ** min(failures - 1, 10), LAST_RETRY)


def require(name: str, extra: str) -> Any:
    """Import a `module:` or a `module:attribute` that needs one of the package's extras. Raises ValueError."""
    try:
        return pkgutil.resolve_name(name)
    except ImportError as error:
        raise ValueError(f"needs the extra {extra}; {how_to_install(extra)}") from error
