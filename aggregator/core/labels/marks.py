"""Known stretches of a recording, as the answers that teach them while it is played."""

from collections.abc import Iterable
from datetime import UTC, datetime

from aggregator.core.settings import TaskSettings
from protocol.public import Answer

LONGEST = 7200.0  # seconds in one answer, since a span labels only a few of its rounds; an episode is given whole
MARGIN = 0.001  # seconds; a stretch does not include its end


def marks(stretches: Iterable[tuple[float, float, str]], settings: TaskSettings) -> list[tuple[float, Answer]]:
    """Each answer with the time to give it, earliest first. A stretch is a start, an end and a class."""
    whole = settings.teaching.keep_timed / 2
    longest, answers = whole if settings.learns_stretches else min(LONGEST, whole), []
    for start, end, name in sorted(stretches):
        while start < end - 2 * MARGIN:
            until = min(end, start + longest)
            first, last = (datetime.fromtimestamp(at, UTC) for at in (start, until - MARGIN))
            answers.append((until, Answer(name, start=first, end=last)))
            start = until
    return sorted(answers, key=lambda each: each[0])
