"""Whether a task can be trusted to run an automation, from the announced episodes that someone has checked.

An episode is checked if its first ten minutes have labels, and it was right if most of those name its class. Of the
latest `RECENT` checked ones, from the first that was right, each right one counts 1 and each wrong one -`WRONG`. The
task is ready at `READY`.
"""

import operator
import statistics
from collections.abc import Sequence
from itertools import dropwhile

from aggregator.core.context import Context
from protocol import public
from protocol.public import Trust

from .log import Announced, Stored

OPENING = 600.0  # seconds
RECENT, WRONG, READY = 12, 5, 5
LABELS = 8  # of an episode, that are looked at


def opening_of(episode: Announced) -> tuple[float, float]:
    return episode.start, min(episode.start + OPENING, episode.end or float("inf"))


class TrustRecord:
    """Publishes `trust`. It is worked out from the labels as they stand, so a correction changes it too."""

    def __init__(self, context: Context, log: Stored) -> None:
        self._context, self._log = context, log
        self._as_of: tuple[int, int] | None = None
        self._next = 0.0
        self.verdicts: list[bool | None] = []  # of each announced episode that is kept
        self.trust = self._judge()

    def update(self) -> None:
        """A device that teaches gives a label in every round, so the labels are read once a minute at most."""
        context = self._context
        if (context.labels, self._log.count) != self._as_of and context.now >= self._next:
            self._next = context.now + 60 * bool(context.settings.teaching.answers_from)
            if (trust := self._judge()) != self.trust:
                self.trust = trust
                self.announce()

    def announce(self) -> None:
        self._context.send(self._context.topics["trust"], public.encode(self.trust), qos=1, retain=True)

    def _judge(self) -> Trust:
        log, name = self._log, self._context.settings.classes[-1]
        self._as_of, self.verdicts = (self._context.labels, log.count), [*map(self._verdict, log.announced)]
        checked = [each for each in self.verdicts if each is not None][-RECENT:]
        right, lates = sum(checked), [each.late for each in log.announced if each.late is not None]
        late = round(statistics.median(lates) / 60, 1) if lates else None
        text = f'"{name}" was announced {log.count} time{"s" * (log.count != 1)}'
        if checked:
            were = "all were" if right == len(checked) > 1 else f"{right} {'was' if right == 1 else 'were'}"
            text += f"; you checked {len(checked)}, and {were} right"
        if late and (minutes := round(late)):
            text += f"; about {minutes} minute{'s' * (minutes != 1)} late"
        return Trust(*_standing(checked), text, log.count, len(checked), right, late)

    def _verdict(self, episode: Announced) -> bool | None:
        store = self._context.store
        found = (store.label_of(round.number) for round in store.labelled_between(*opening_of(episode), LABELS))
        agree = [each[0].truth == self._context.settings.classes[-1] for each in found if each]
        return 2 * sum(agree) > len(agree) if agree else None


def _standing(checked: Sequence[bool]) -> tuple[public.Standing, str]:
    missing = READY - sum(1 if right else -WRONG for right in dropwhile(operator.not_, checked))
    if missing <= 0:
        return "ready", "You can use it in automations."
    if len(checked) >= READY and checked[-6:].count(False) >= 2:
        return (
            "needs-attention",
            "Mark the stretches that it got wrong. If that does not help, it needs another sensor.",
        )
    return "learning", f"Answer its questions. It is ready once {READY} or more checked episodes in a row were right."
