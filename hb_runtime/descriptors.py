"""Keeping low file descriptors free. Each database and link takes several, and select() fails on one above 1,023.

pyserial and pymodbus call select(), and a user's own code may.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

KEPT_FREE = range(512, 1024)


@contextmanager
def sparing_low_descriptors() -> Iterator[None]:
    """What is opened inside gets a descriptor outside `KEPT_FREE`, if the system allows that many."""
    held: list[int] = []
    try:
        while not held or held[-1] in KEPT_FREE:
            held.append(os.open(os.devnull, os.O_RDONLY))
    except OSError:
        _release(held)
    try:
        yield
    finally:
        _release(held)


def _release(held: list[int]) -> None:
    while held:
        os.close(held.pop())
