"""Where an agent's core gets its readings."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from protocol.votes import Event, Reading


class Sample(NamedTuple):
    """Holds the reading for one round, or the reason why there is none."""

    reading: Reading  # empty if no sensor has a fresh value
    reason: str = ""  # why it is empty; this goes to the gateway, so it names sensors and never their values
    pending: bool = False  # a measurement under the round's key has yet to arrive, and is worth waiting for
    events: Sequence[Event] = ()  # the changes since the round before, oldest first
    measured_ago: float | None = 0.0  # the age of the part's oldest measurement, or None if one is missing


class Source(Protocol):
    """Gives an agent its reading for each round."""

    def sample(self, key: str | None, now: float) -> Sample:
        """The reading for a round. It never blocks, and may be called again while `pending`."""
