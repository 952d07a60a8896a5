"""Messages that are sent more than once."""

from collections import deque

KEPT = 16  # messages; copies that come by two receivers may have others between them
SECONDS = 10.0  # for which an earlier message than the last is known; a short counter comes round again


class Repeats:
    """Recognises a copy of a recent message by its identity."""

    def __init__(self) -> None:
        self._recent: deque[tuple[object, float]] = deque(maxlen=KEPT)

    def is_repeat(self, identity: object, now: float) -> bool:
        if self._recent and self._recent[-1][0] == identity:
            return True
        if any(identity == earlier and now - heard < SECONDS for earlier, heard in self._recent):
            return True
        self._recent.append((identity, now))
        return False
