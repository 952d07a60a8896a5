"""The `state` topic: the decision, steadied so that a light does not flap. And `change`, which tells of each once."""

from aggregator.core.context import Context
from protocol import public


class Debouncer:
    """Publishes `state`, which stands until no decision has backed it for `hold`. A new one needs `min_confidence`."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.state: str | None
        self._doubted_since: float | None
        self.state, self._doubted_since = context.store.get("steady") or (None, None)
        if self.state not in context.settings.classes:
            self.state = None
        self._last_class: str | None = context.store.get("last_class") or self.state  # it outlasts a spell of unknown

    def save(self) -> None:
        self._context.store.put("steady", [self.state, self._doubted_since])

    def update(self, decision: str | None, confidence: float, *, binding: bool = False) -> None:
        """A `binding` decision, like a class with a miss-rate limit, does not wait."""
        settings, now = self._context.settings, self._context.now
        urgent = binding or decision in settings.max_miss_rate
        backed = decision if urgent or confidence >= settings.output.min_confidence else None
        if backed == self.state:
            self._doubted_since = None
            return
        if self._doubted_since is None:
            self._doubted_since = now
        if urgent or self.state is None or now - self._doubted_since >= (settings.output.hold or 0):
            self.state, self._doubted_since = backed, None
            self._context.changes.state_since = now
            self.announce()
            if backed and backed != self._last_class:
                self._tell_of_change(backed)

    def announce(self) -> None:
        self._context.send(self._context.topics["state"], (self.state or public.UNKNOWN).encode(), qos=1, retain=True)

    def _tell_of_change(self, class_: str) -> None:
        change, self._last_class = public.Change(class_, self._last_class), class_
        self._context.store.put("last_class", class_)
        self._context.send(self._context.topics["change"], public.encode(change), qos=1)
