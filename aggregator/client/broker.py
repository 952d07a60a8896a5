"""A link to the gateway's broker, for as long as one request takes."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from aggregator.config import Config
from hb_runtime.errors import Failure
from hb_runtime.mqtt.link import Link, Received

CONNECT_WAIT = 3.0  # seconds


@contextmanager
def linked(config: Config, filters: Iterable[str] = ()) -> Iterator[Link]:
    """It is up, and has subscribed. Raises Failure."""
    with closing(Link(config.broker, quiet=True)) as link:
        link.filters = list(filters)
        link.wait_until_up(CONNECT_WAIT)
        yield link


def replies(link: Link, timeout: float) -> list[Received]:
    """The next messages. Raises Failure if none can come, as the broker has denied a topic."""
    if link.denied:
        raise Failure(f"the broker denied the use of {min(link.denied)}; allow it in the broker's ACL")
    return [event for event in link.poll(timeout) if isinstance(event, Received)]
