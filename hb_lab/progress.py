"""A progress bar on stderr."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.progress import track

from hb_runtime.terminal import console

T = TypeVar("T")


def with_progress(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    """On a terminal it moves and then goes; in a log it is one line at the end."""
    stderr = console(stderr=True)
    yield from track(items, description, total, console=stderr, transient=stderr.is_terminal, refresh_per_second=4)
