"""Talking to machines: serial ports and Modbus. Their libraries are imported only when a config needs them."""

FIRST_RETRY, LAST_RETRY = 1.0, 30.0  # seconds between attempts to reach a device, doubling from one to the other


class DeviceDown(Exception):
    """Says why a device cannot be reached, with the way out."""


def back_off(failures: int) -> float:
    """The seconds to wait after so many failed attempts in a row."""
    return min(FIRST_RETRY * 2.0 ** min(failures - 1, 10), LAST_RETRY)
