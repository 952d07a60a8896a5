"""What somebody should be told: each is a line in the log, and waits in the store until a message has gone out."""

import logging

from aggregator.core.context import Context
from hb_maths.model import Plain
from protocol.public import timestamp

log = logging.getLogger(__name__)

WAITING = 50  # notices that have not been sent; older ones are dropped


class Notices:
    """Keeps a task's notices for whoever sends them. Without `notify` in the config, they are only logged."""

    def __init__(self, context: Context) -> None:
        self._context = context
        stored: Plain = context.store.get("notices") or ([], {})
        self.unsent: list[str] = stored[0] if context.notifies else []
        self._quiet_until: dict[str, float] = stored[1]  # running time, by subject

    def add(self, text: str) -> None:
        log.warning("%s: %s", self._context.name, text)
        if self._context.notifies:
            self.unsent = [*self.unsent, f"{text} ({timestamp(self._context.wall())})"][-WAITING:]
        self._save()

    def add_once(self, subject: str, text: str, quiet: float) -> None:
        """Unless the subject has come up in the last `quiet` seconds, so that what lasts or flickers is told once."""
        now = self._context.now
        is_news = now >= self._quiet_until.get(subject, 0.0)
        self._quiet_until = {each: until for each, until in self._quiet_until.items() if until > now}
        self._quiet_until[subject] = now + quiet
        if is_news:
            self.add(text)
        else:
            self._save()

    def sent(self, text: str) -> None:
        self.unsent = [each for each in self.unsent if each != text]
        self._save()

    def _save(self) -> None:
        self._context.store.put("notices", [self.unsent, self._quiet_until])
