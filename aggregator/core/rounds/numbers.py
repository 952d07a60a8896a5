"""Round numbers, none of them used twice.

They are reserved on disk in blocks. A store that has gone back in time learns so from any of three witnesses: its own
mark as a copy, the reservation that the broker retains, and the last round that each agent has seen.
"""

from contextlib import suppress

from aggregator.core.context import Context
from protocol import codec
from protocol.messages import Reserved

BLOCK = 1000  # rounds between syncs; a crash skips at most this many numbers
LEAP = 1_000_000  # numbers that a copy skips, with FASTEST more for each second of its age
FASTEST = 100  # rounds a second
CREDIBLE = 2**52  # half of all numbers; no witness can use up the rest


class RoundNumbers:
    """Hands out round numbers that only rise, also after a crash or a restore."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._below: int
        self._below, saved_at = context.store.get("numbers") or (1, 0.0)
        self._next = self._below
        if context.store.from_copy or context.store.fault:  # an earlier run may have gone further than it could store
            self.skip_to(self._below + LEAP + FASTEST * int(max(0, context.wall() - saved_at)))

    def take(self) -> int:
        if self._next >= self._below:
            self._reserve(self._next + BLOCK)
        self._next += 1
        return self._next - 1

    def is_future(self, number: int) -> bool:
        return number >= self._next

    def skip_to(self, number: int) -> None:
        if self._next < number < CREDIBLE:
            self._next = number
            if number > self._below:
                self._reserve(number + BLOCK)

    def witness(self, reserved: Reserved) -> None:
        if reserved.below > self._below:
            self.skip_to(reserved.below)

    def announce(self) -> None:
        self._context.send(self._context.topics["gateway"], codec.encode(Reserved(self._below)), qos=1, retain=True)

    def save(self) -> None:
        """Inside `durably`. A copy stays marked as one until its leap is stored."""
        self._context.store.put("numbers", [self._below, self._context.wall()])
        self._context.store.adopt()

    def release(self) -> None:
        """At a clean stop, so that the next start goes on without a gap."""
        self._reserve(self._next)

    def _reserve(self, below: int) -> None:
        self._below = below
        with suppress(OSError), self._context.store.durably():
            self.save()
        self.announce()
