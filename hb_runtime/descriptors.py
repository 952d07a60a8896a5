"""Keeping low file descriptors free. Each database and link takes several, and select() fails on one above 1,023.

pyserial and pymodbus call select(), and a user's own code may.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

KEPT_FREE = range(512, 1024)


@contextmanager
def sparing_low_descriptors() -> Iterator[None]:
    """What is opened inside gets a descriptor outside `KEPT_FREE`, if the system allows that many."""
    with ExitStack() as held:
        try:
            latest = KEPT_FREE.start
            while latest in KEPT_FREE:
                held.callback(os.close, latest := os.open(os.devnull, os.O_RDONLY))
        except OSError:
            held.close()
        yield
